"""discuss. It is defined in a public module, since it is also the program `mad`."""

from layered.cli.discuss import discuss

__all__ = ["discuss"]
