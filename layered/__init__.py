"""Run long work with coding agents as small, checked tasks."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from layered.client.api import Client
    from layered.contracts.models import Diagnostic, Result, State, Task
    from layered.contracts.reader import parse
    from layered.contracts.writer import render
    from layered.errors import LayeredError

__version__ = "0.1.0"
__all__ = ["Client", "Diagnostic", "LayeredError", "Result", "State", "Task", "parse", "render"]

_HOMES = {
    "Client": "client.api",
    "parse": "contracts.reader",
    "render": "contracts.writer",
    "LayeredError": "errors",
}


def __getattr__(name: str) -> object:
    """Load the public names on first use, so that `layered --help` pays for none of them."""
    if name not in __all__:
        raise AttributeError(f"module 'layered' has no attribute {name!r}")
    return getattr(import_module(f"layered.{_HOMES.get(name, 'contracts.models')}"), name)
