"""Videos whose clock jumps, as in recordings of a broadcast and in files that were joined."""

from fractions import Fraction
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from sameframe import MediaError, compare
from sameframe.media.video import read_video
from tests.films import Shot, film, pan

WRAP_S = 2**33 / 90_000
LEVELS_A_SECOND = 20
SIZE = 64, 36
# Its brightness tells the time, so a sample shows which moment it was taken from.
RAMP = Shot(12, lambda t: Image.new("RGB", SIZE, (round(t * LEVELS_A_SECOND),) * 3))
IN_STEP = {"max_interleave_delta": "0"}  # the muxer waits for the sound, which is written last
FORMATS = {
    "ts": {"format": "mpegts"},
    "ts-mpeg2": {"format": "mpegts", "codec": "mpeg2video", "fps": 24},
    "ps": {"format": "mpeg", "codec": "mpeg2video", "fps": 24, "options": {"packetsize": "100"}},
}


def with_b_frames(stream):
    stream.codec_context.max_b_frames = 2


def part(shot, start=0, **options):
    return film(BytesIO(), shot, start=start, **{"format": "mpegts"} | options).getvalue()


def assert_is_the_ramp(file):
    reel = read_video(file)
    times, frames = zip(*reel.frames, strict=True)
    assert reel.duration_s == pytest.approx(12, abs=0.3)
    assert len(times) >= 47
    assert [f.pixels.mean() / LEVELS_A_SECOND for f in frames] == pytest.approx(times, abs=0.4)
    return frames


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "starts",
    [
        pytest.param([0, 0], id="reset"),
        pytest.param([0, 5], id="overlap"),
        pytest.param([0, 11], id="short-jump"),
        pytest.param([0, 50_000], id="past-12-hours"),
        pytest.param([500, 0, 9000, 9000], id="several"),
        pytest.param([WRAP_S - 3, 20], id="wrap"),
        pytest.param([63, 0], id="across-what-ffmpeg-takes-for-a-wrap"),
    ],
)
def test_parts_are_laid_end_to_end(tmp_path, name, starts):
    each = 12 / len(starts)
    shots = [RAMP.cut(n * each, (n + 1) * each) for n in range(len(starts))]
    options = FORMATS[name] | {"tune": with_b_frames}
    parts = [part(shot, start, **options) for shot, start in zip(shots, starts, strict=True)]
    (file := tmp_path / "joined").write_bytes(b"".join(parts))
    assert_is_the_ramp(file)


def test_b_frames_may_straddle_a_jump(tmp_path):
    late = Shot(112, lambda t: RAMP.at(t % 100))
    times = [n / 12 + 100 * (n > 70) for n in range(144)]
    assert_is_the_ramp(film(tmp_path / "a.ts", late, times=times, tune=with_b_frames))


def with_sound(shot, start=0):
    return part(shot, audio_s=6, options=IN_STEP | {"output_ts_offset": str(start)})


def test_sound_that_jumps_too_does_not_hide_the_jump(tmp_path):
    (file := tmp_path / "a.ts").write_bytes(
        with_sound(RAMP.cut(0, 6)) + with_sound(RAMP.cut(6, 12), 10)
    )
    assert_is_the_ramp(file)


def test_a_first_part_does_not_pass_for_the_whole(tmp_path):
    (file := tmp_path / "a.ts").write_bytes(with_sound(RAMP.cut(0, 6)) + part(RAMP.cut(6, 12)))
    with pytest.raises(MediaError, match=r"after 6\.0 s the video goes on in a stream of another"):
        read_video(file)
    film(file, RAMP, audio_s=40)  # whereas sound may outlast the picture
    assert_is_the_ramp(file)


def test_size_pixel_shape_and_pid_may_change_at_a_join(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(16, 9)

    squeezed = RAMP.cut(6, 12).edited(lambda picture: picture.resize((72, 72)))
    second = part(squeezed, tune=widen, options={"mpegts_start_pid": "400"})
    (file := tmp_path / "a.ts").write_bytes(part(RAMP.cut(0, 6)) + second)
    first, *_, last = assert_is_the_ramp(file)
    assert [first.pixels.shape, last.pixels.shape] == [(36, 64, 3), (72, 128, 3)]


@pytest.mark.parametrize(("name", "audio_s"), [("a.mp4", 0), ("a.mkv", 0), ("a.ts", 42)])
def test_a_frame_that_is_really_held_keeps_its_time(tmp_path, name, audio_s):
    times = [*np.arange(0, 6, 1 / 12), *np.arange(36, 42, 1 / 12)]
    shot = Shot(42, lambda t: RAMP.at(t % 30))
    file = film(tmp_path / name, shot, times=times, audio_s=audio_s, options=IN_STEP)
    assert read_video(file).duration_s == pytest.approx(42, abs=0.2)


def test_what_follows_a_jump_decides_the_verdict():
    opening, ending = part(pan(1, 4)), pan(2, 6)
    original = opening + part(ending)
    assert compare(original, opening + part(pan(3, 6))).relation == "related"
    assert compare(original, opening + part(ending, 3000)).relation == "duplicate"
