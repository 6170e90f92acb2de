"""Mistakes that a person can correct. The command line turns them into a message and a code."""

from layered.messages import _


class LayeredError(Exception):
    """A wrong call or wrong settings."""

    exit_code = 2

    def __init__(self, problem: str, *, fix: str = "", where: str = "") -> None:
        prefix = f"{where}: " if where else ""
        super().__init__(
            _("{prefix}error: {problem}", prefix=prefix, problem=problem)
            + (_("\n  fix: {fix}", fix=fix) if fix else "")
        )
        self.problem = problem
        self.fix = fix
        self.where = where


class InvalidError(LayeredError):
    """A document, or a step, that is not valid."""

    exit_code = 1


class StoreError(LayeredError):
    """A write failed. What was stored before is intact."""

    exit_code = 1


class NeedsGuardian(LayeredError):
    """Stopped for a decision, or for the budget."""

    exit_code = 3


def closest(word: str, known: list[str]) -> str | None:
    """The known word that `word` is probably a typing mistake for."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, known, n=1, cutoff=0.75)), None)


def out_of_resources(error: BaseException) -> LayeredError | None:
    """The error to show if `error` only means that the system has no memory or thread to give."""
    # Python has no error code for a thread that cannot start, or a library that cannot be mapped.
    said = str(error)
    has_no_thread = isinstance(error, RuntimeError) and "can't start new thread" in said
    has_no_room = isinstance(error, ImportError) and "failed to map segment" in said
    if not (has_no_thread or has_no_room or isinstance(error, MemoryError)):
        return None
    fix = _("raise the limits that `ulimit -v` and `ulimit -u` show, or use fewer --jobs")
    return InvalidError(_("the system has no more memory or threads to give"), fix=fix)


class SetupError(LayeredError):
    """A worktree could not be made fit to work in."""

    exit_code = 1
