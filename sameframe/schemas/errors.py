"""Every error that sameframe raises on purpose."""

from collections.abc import Collection

from sameframe.schemas.causes import FailureCause
from sameframe.schemas.credentials import redacted


class SameframeError(Exception):
    """The root of the tree. The message is written for the person who ran the command."""

    def __str__(self) -> str:
        """It may quote an address, and may become a verdict's reason."""
        return redacted(super().__str__())


class InputError(SameframeError):
    """An upload, a source file or an option is malformed."""


class AmbiguousError(InputError):
    """A value could mean two things, such as 01/02/2024. The message names the option to give."""


class LibraryError(SameframeError):
    """The data folder cannot be used as asked."""


class BrokerError(SameframeError):
    """Kafka cannot be reached, or its topics cannot be used as asked."""


class MediaError(SameframeError):
    """A picture could not be had. In a pipeline it becomes a `failed` verdict, caused by `code`."""

    def __init__(self, message: str, *, code: FailureCause = "unknown") -> None:
        super().__init__(message)
        self.code: FailureCause = code


class FetchError(MediaError):
    """The bytes did not arrive. `transient` says that a later try might succeed."""

    def __init__(
        self, message: str, transient: bool = False, *, code: FailureCause = "unknown"
    ) -> None:
        super().__init__(message, code=code)
        self.transient = transient


class UnchangedError(SameframeError):
    """The server answered a conditional request with 304. Only one who sent validators gets it."""


class DecodeError(MediaError):
    """The bytes are not a whole picture within the limits."""

    def __init__(self, message: str, *, code: FailureCause = "undecodable") -> None:
        super().__init__(message, code=code)


class BusyError(SameframeError):
    """The server has as much of that work as it takes. Nothing was accepted; try again."""


def closest(word: str, known: Collection[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches  # seldom needed

    return next(iter(get_close_matches(word, known, 1, likeness)), None)


def did_you_mean(word: str, known: Collection[str]) -> str:
    """The end of a message about a name that is not known."""
    guess = closest(word.lower(), known)
    return f"did you mean {guess}?" if guess else f"there are {', '.join(sorted(known))}"
