"""Mistakes that a person can correct. The command line turns them into a message and a code."""


class LayeredError(Exception):
    """A wrong call or wrong settings."""

    exit_code = 2

    def __init__(self, problem: str, *, fix: str = "", where: str = "") -> None:
        prefix = f"{where}: " if where else ""
        super().__init__(f"{prefix}error: {problem}" + (f"\n  fix: {fix}" if fix else ""))
        self.problem = problem
        self.fix = fix
        self.where = where


class InvalidError(LayeredError):
    """A document, or a step, that is not valid."""

    exit_code = 1


class NeedsGuardian(LayeredError):
    """Stopped for a decision, or for the budget."""

    exit_code = 3


def closest(word: str, known: list[str]) -> str | None:
    """The known word that `word` is probably a typing mistake for."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, known, n=1, cutoff=0.75)), None)
