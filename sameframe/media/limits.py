"""How much is read, and how long it may take."""

from dataclasses import dataclass

MAX_PICTURE_BYTES = 100 * 1024 * 1024
TOO_LARGE = f"the file is larger than {MAX_PICTURE_BYTES >> 20} MB"


@dataclass(frozen=True, kw_only=True)
class FetchLimits:
    per_host: int = 32  # 1,280 requests a second to a host 25 ms away
    overall: int = 256  # well under the usual limit of 1,024 open files
    silence_s: float = 10  # a CDN that is silent for this long is not coming back
    attempt_s: float = 30  # ends a server that drips
    attempts: int = 3
    back_off_s: float = 0.5  # doubles each time
    longest_wait_s: float = 30  # a longer Retry-After would hold up the stream; fail for now
    unanswered: int = 64  # attempts in a row, after which the host's queue fails without waiting
