"""Sample a video file's frames, decoding as few of the others as its codec allows.

A first pass reads only the packets. It gives the true length, whatever the container claims, and
the exact frames to take. The second pass decodes those, and the frames that they depend on.
"""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from sameframe.media.decode import WORKING_PIXELS, Decoded
from sameframe.media.frames import Projector
from sameframe.media.limits import MAX_FRAME_PIXELS, MAX_FRAMES, MAX_VIDEO_S, TOO_LONG
from sameframe.media.progress import advance
from sameframe.media.sampling import Reel, interval_s, sample_times
from sameframe.media.timestamps import JumpingClock
from sameframe.schemas.errors import DecodeError

# Containers that hold all their own data. Playlists, concat scripts and picture patterns name
# other files, so they are not on the list; MP4's references stay off, as they are by default.
# The sound formats are here only so that they are refused for what they are.
OPTIONS = {
    "format_whitelist": "mov,matroska,avi,flv,mpegts,mpeg,asf,ogg,mp3,wav,flac,aac",
    "protocol_whitelist": "file",
}
MPEG = "mpegts", "mpeg"
DECODING = {"max_pixels": str(MAX_FRAME_PIXELS)}  # opening a file decodes a frame too
_PYAV = int(av.__version__.partition(".")[0])
# Tags need not be in UTF-8. PyAV has to be told so before 19, and from then on refuses to be.
TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV < 19 else {}
SNAP_FROM_S = 2  # with samples this far apart, a nearby key frame serves, and costs one decode
MISSING_S, MISSING_SHARE = 0.5, 0.03  # of the declared length, before a file counts as cut short
UNSMOOTHED_PIXELS = 16 * WORKING_PIXELS  # shrinking then hides the edges of a codec's blocks
MOST_LOST = 0.1  # of the samples, to damage


class _Packets(NamedTuple):
    """In decoding order. Times are in seconds, as the file counts them, less any jumps."""

    times: NDArray[np.float64]  # NaN for a frame that an edit list leaves out
    keys: NDArray[np.intp]  # the numbers of the key frames
    end: float
    timed: bool  # they say when they are shown, so they can be picked before they are decoded


def _open(file: Path, **options: str) -> InputContainer:
    container: InputContainer = av.open(
        f"file:{file}", "r", options=DECODING, container_options=OPTIONS | options, **TAGS
    )
    return container


@contextmanager
def _opened(file: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        container = _open(file)
        if container.format.name == "mpegts":
            container.close()
            # After a join, the picture may go on under another PID. Other formats refuse this.
            container = _open(file, merge_pmt_versions="1")
    except av.FFmpegError:
        known = "MP4, MOV, Matroska, WebM, AVI, FLV, MPEG, WMV or Ogg"
        raise DecodeError(
            f"the file is truncated, or is not a picture or an {known} video"
        ) from None
    with container:
        moving = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not moving:
            only_audio = ", only audio" if container.streams.audio else ""
            raise DecodeError(f"the file has no video stream{only_audio}")
        stream = max(moving, key=lambda s: (Disposition.default in s.disposition, -s.index))
        if not stream.codec_context:
            raise DecodeError("the video's codec is not supported")
        if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise DecodeError(
                f"a frame has more than {MAX_FRAME_PIXELS:,} pixels", code="too_large"
            )
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise DecodeError(f"the video is damaged or truncated ({error.strerror})") from None


def read_video(file: Path) -> Reel:
    packets = _scan(file)
    start = float(np.nanmin(packets.times))
    return Reel(packets.end - start, _frames(file, packets, start))


def _scan(file: Path) -> _Packets:
    stamps, lengths, keys, timed = array("d"), array("d"), array("q"), True
    with _opened(file) as (container, stream):
        tick = float(stream.time_base or 0)
        usual = 1 / float(stream.guessed_rate or 25)
        clock, time = JumpingClock() if _may_jump(container) else None, -usual
        reached = 0  # bytes
        for packet in container.demux(stream, *container.streams.audio[: 1 if clock else 0]):
            advance()
            if packet.stream is not stream or not packet.size:
                if clock and packet.duration:  # Ogg repeats a frame with an empty packet
                    clock.hear(float(packet.duration * (packet.time_base or 0)))
                continue
            timed &= packet.pts is not None
            stamp = packet.dts if packet.pts is None else packet.pts
            time = time + usual if stamp is None else stamp * tick
            if clock:
                decoded_at = None if packet.dts is None else packet.dts * tick
                time = clock.see(time, decoded_at, packet.is_keyframe)
                reached = (packet.pos or reached) + packet.size
            if packet.is_keyframe:
                keys.append(len(stamps))
            stamps.append(np.nan if packet.is_discard else time)
            lengths.append((packet.duration or 0) * tick or usual)
            if len(stamps) > MAX_FRAMES:
                raise DecodeError(TOO_LONG, code="too_large")
        times = np.asarray(stamps)
        if np.isnan(times).all():
            raise DecodeError("the video has no frames, or is truncated")
        if clock:
            times = clock.continuous(times, np.asarray(lengths))
        start, end = float(np.nanmin(times)), float(np.nanmax(times + lengths))
        if end <= start:
            raise DecodeError("the video has no frames, or is truncated")
        if end - start > MAX_VIDEO_S:
            raise DecodeError(TOO_LONG, code="too_large")
        if container.format.name == "mpegts" and _has_video_after(file, reached):
            raise DecodeError(
                f"after {end - start:.1f} s the video goes on in a stream of another kind; "
                "send its parts one by one"
            )
        declared = _declared_s(stream)
        if (
            declared - (end - start) > max(MISSING_S, MISSING_SHARE * declared)
            and len(times) != stream.frames
        ):
            raise DecodeError(
                f"the video is truncated: {end - start:.1f} s of {declared:.1f} s are there"
            )
    return _Packets(times, np.asarray(keys, np.intp), end, timed)


def _may_jump(container: InputContainer) -> bool:
    """In any other format, a gap between two frames is the first one held."""
    return bool(container.format.flags & Flags.ts_discont.value)


def _has_video_after(file: Path, reached: int) -> bool:
    """Joined parts may differ in their streams. The first part must not pass for the whole."""
    size = file.stat().st_size
    if size - reached > MISSING_SHARE * size:
        middle = str((reached + size) // 2)  # clear of the tables that describe the first part
        with suppress(av.FFmpegError), _open(file, skip_initial_bytes=middle) as rest:
            for packet in rest.demux():
                advance()
                if packet.size and isinstance(packet.stream, VideoStream):
                    return True
    return False


def _declared_s(stream: VideoStream) -> float:
    """The picture's own length, if the file states it. The container's may be the sound's."""
    tick = float(stream.time_base or 0)
    if stream.frames and stream.duration:
        return stream.duration * tick
    try:  # Matroska gives the end, as a tag
        hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))
    except ValueError:
        return 0
    return hours * 3600 + minutes * 60 + seconds - (stream.start_time or 0) * tick


def _pick(packets: _Packets, start: float) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each sample's time, and the packet that is on screen then."""
    times = sample_times(packets.end - start) + start
    order = np.argsort(packets.times)  # NaN sorts last
    picked = order[np.searchsorted(packets.times[order], times + 1e-6) - 1]
    interval = interval_s(packets.end - start)
    keys = packets.keys[np.isfinite(packets.times[packets.keys])]
    if interval >= SNAP_FROM_S and len(keys):
        keys = keys[np.argsort(packets.times[keys])]
        before = keys[(np.searchsorted(packets.times[keys], times + 1e-6) - 1).clip(0)]
        # Only within the sample's own interval, so that no two samples merge.
        near = (packets.times[before] - start) // interval == (times - start) // interval
        picked, times = np.where(near, before, picked), np.where(near, packets.times[before], times)
    return times - start, picked


def _needed(packets: _Packets, picked: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The packets from each picked one's key frame up to it."""
    if not (packets.timed and len(packets.keys)):
        return np.ones(len(packets.times), bool)
    needed = np.zeros(len(packets.times), bool)
    for number in np.unique(picked).tolist():
        group = int(np.searchsorted(packets.keys, number, "right")) - 1
        # A frame shown before its key frame leans on the group before, too.
        group -= bool(group >= 0 and packets.times[number] < packets.times[packets.keys[group]])
        needed[packets.keys[group] if group >= 0 else 0 : number + 1] = True
    return needed


def _frames(file: Path, packets: _Packets, start: float) -> Iterator[tuple[float, Decoded]]:
    times, picked = _pick(packets, start)
    due = packets.times[picked] - 1e-6
    taken, shown = 0, None
    with _opened(file) as (container, stream):
        projector, lost = Projector(), 0
        # After a join, the pixels may have another shape, which only the decoder learns.
        shaped = stream.codec_context if container.format.name in MPEG else stream
        for time, frame in _decoded(container, stream, packets, picked):
            shown = None
            while taken < len(due) and due[taken] <= time:
                if packets.timed and time - due[taken] > interval_s(packets.end - start):
                    lost += 1
                else:
                    shown = shown or projector.show(frame, float(shaped.sample_aspect_ratio or 1))
                    yield float(times[taken]), shown
                taken += 1
    if lost + len(due) - taken > MOST_LOST * len(due) + (len(due) > 2):
        raise DecodeError("the video is damaged or truncated: too many frames do not decode")


def _decoded(
    container: InputContainer, stream: VideoStream, packets: _Packets, picked: NDArray[np.intp]
) -> Iterator[tuple[float, av.VideoFrame]]:
    codec, needed, wanted = stream.codec_context, _needed(packets, picked), set(picked.tolist())
    codec.thread_count = 1  # there is a process for each core already
    codec.options = dict(DECODING)
    if codec.width * codec.height >= UNSMOOTHED_PIXELS:
        codec.options["skip_loop_filter"] = "all"
    # Where packets do not say when they are shown, frames come out in order of these times.
    in_order = iter(np.sort(packets.times))
    whole = (packet for packet in container.demux(stream) if packet.size)

    def decode(packet: "av.Packet[VideoStream] | None") -> Iterator[tuple[float, av.VideoFrame]]:
        try:
            frames = codec.decode(packet)
        except av.InvalidDataError:  # a player would go on, and so do we
            return
        for frame in frames:
            if packets.timed and frame.pts is not None:
                yield float(packets.times[frame.pts]), frame
            else:
                yield next(in_order, np.inf), frame

    running = False
    for number, packet in zip(range(len(needed)), whole, strict=False):
        advance()
        if needed[number]:
            spare = packets.timed and number not in wanted
            codec.skip_frame = "NONREF" if spare else "DEFAULT"
            packet.pts = number  # its frame carries this, and a timestamp may come twice
            yield from decode(packet)
        elif running:  # get out what the decoder holds back, before the gap
            yield from decode(None)
            codec.flush_buffers()
        running = bool(needed[number])
    yield from decode(None)
