"""Makes a Python that starts in a worktree import that tree's code.

An editable install points at the user's checkout, and its environment may lie behind any shim or
wrapper. So each Python loads this file, from PYTHONPATH. It imports nothing of layered.
"""

import os
import sys


def _moved(path: str) -> str:
    """Where the worktree has a path of the checkout, if it has the folder above it."""
    checkout, tree = os.environ["LAYERED_CHECKOUT"], os.environ["LAYERED_TREE"]
    real = os.path.realpath(path)
    if not (real + "/").startswith(checkout + "/") or real.startswith(tree + "/"):
        return path
    counterpart = tree + real[len(checkout) :]
    return counterpart if os.path.isdir(os.path.dirname(counterpart)) else path


def _redirect(finder: "Any") -> None:
    """Some editable installs add a finder of modules in place of a path."""
    find_spec = finder.find_spec

    def find_moved(*arguments: "Any") -> "Any":
        spec = find_spec(*arguments)
        if not spec or not spec.origin or _moved(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, _moved(spec.origin))

    finder.find_spec = find_moved


def _load_the_one_that_this_hides() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from typing import Any

if __name__ == "sitecustomize":
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    if "LAYERED_CHECKOUT" in os.environ and "LAYERED_TREE" in os.environ:
        sys.path[:] = map(_moved, sys.path)
        for _finder in sys.meta_path:
            if "editable" in _finder.__module__:
                _redirect(_finder)
    _load_the_one_that_this_hides()
