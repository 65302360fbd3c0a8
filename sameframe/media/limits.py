"""How much is read, and how long it may take."""

from dataclasses import dataclass

MAX_PICTURE_BYTES = 100 << 20
MAX_VIDEO_BYTES = 8192 << 20
MAX_VIDEO_S = 12 * 3600
MAX_FRAMES = MAX_VIDEO_S * 60
MAX_FRAME_PIXELS = 8192 * 4352  # 8K
MAX_ANIMATION_PIXELS = 4_000_000_000  # all frames together
MAX_HEADER_BYTES = 64 << 10  # for each one in an answer, as in Python's own http.client
MAX_UNPACKING = 100  # times its size; media hardly compress, and zeros do a thousandfold
TOO_LONG = f"the video is longer than {MAX_VIDEO_S // 3600} hours or {MAX_FRAMES:,} frames"


def too_large(most_bytes: int) -> str:
    return f"the file is larger than {most_bytes >> 20:,} MB"


@dataclass(frozen=True, kw_only=True)
class FetchLimits:
    """The sizes, times and counts that a `Fetcher` stays within."""

    most_bytes: int = MAX_PICTURE_BYTES
    per_host: int = 32  # 1,280 requests a second to a host 25 ms away
    overall: int = 256  # fits the usual limit of 1,024 open files; a lower one gets fewer
    silence_s: float = 10  # a CDN that is silent for this long is not coming back
    attempt_s: float = 30  # ends a server that drips
    megabyte_s: float = 30  # and one that drips a video, whose attempt may be long
    attempts: int = 3
    back_off_s: float = 0.5  # doubles each time
    longest_wait_s: float = 30  # a longer Retry-After would hold up the stream; fail for now
    unanswered: int = 64  # attempts in a row, after which the host's queue fails without waiting


# Videos queue apart from pictures. Eight at once bound the temporary files.
VIDEO_LIMITS = FetchLimits(
    most_bytes=MAX_VIDEO_BYTES, per_host=4, overall=8, attempt_s=1800, unanswered=16
)
