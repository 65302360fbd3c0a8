"""Videos that share a little and are different, or differ a lot and are the same."""

import asyncio

import pytest
from msgspec.structs import astuple
from PIL import ImageOps

from sameframe import AsyncLibrary, compare
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from tests.films import black, held, pan, take
from tests.pictures import encoded, slide

VISIBLE = {"unique", "related"}


def segments(match):
    return [pytest.approx(astuple(segment), abs=0.6) for segment in match.segments]


def test_edited_copies(video, judge):
    shot = pan(1, 12)
    copies = {
        "mirrored": shot.edited(ImageOps.mirror),
        "subtitled": shot.edited(EDITS["subtitled"]),
        "cropped": shot.edited(lambda picture: picture.crop((30, 10, 230, 124))),
        "slower": shot.faster(0.75),
        "faster": shot.faster(1.5),
        "a cut": shot.cut(0, 5) + shot.cut(7, 12),
        "title card": held(slide("Best of the week"), 5) + shot,
        "black lead-in": black(9) + shot,
    }
    results = judge(video("a", shot), *(video(name, copy) for name, copy in copies.items()))
    assert dict(zip(copies, results[1:], strict=True)) == dict.fromkeys(copies, "a")


@pytest.mark.parametrize(
    "frame",
    [
        lambda body: black(15) + body,
        lambda body: pan(9, 15) + body,
        lambda body: body + pan(9, 15),
        lambda body: pan(9, 7) + body + pan(8, 7),
    ],
    ids=["black opening", "intro", "outro", "both"],
)
def test_unrelated_clips_in_one_frame(video, judge, frame):
    results = judge(*(video(str(seed), frame(pan(seed, 4))) for seed in range(1, 5)))
    assert set(results) <= VISIBLE
    assert results[-1] == "unique"  # by now the shared part is known to be common


def test_a_common_intro_is_not_missed_in_a_copy(video, judge):
    series = [video(str(seed), pan(9, 6) + pan(seed, 7)) for seed in (1, 2, 3)]
    assert judge(*series, video("again", pan(9, 6) + pan(3, 7), fps=15))[-1] == "3"


def test_upright_clips_padded_to_wide(video, judge):
    def padded(picture):
        return ImageOps.pad(picture.crop((88, 0, 168, 144)), picture.size, color="black")

    assert judge(*(video(str(n), pan(n, 6).edited(padded)) for n in (1, 2))) == ["unique"] * 2


@pytest.mark.parametrize("compilation_first", [False, True])
def test_a_compilation_and_its_part(video, library, compilation_first):
    uploads = [video("b", pan(2, 6)), video("abc", pan(1, 7) + pan(2, 6) + pan(3, 8))]
    verdict = library.ingest(uploads[:: -1 if compilation_first else 1])[1]
    assert verdict.status == "related"
    assert [(0, 6, 7, 13) if compilation_first else (7, 13, 0, 6)] == segments(verdict.matches[0])


def test_a_compilation_names_each_source(video, library):
    sources = [video(str(seed), pan(seed, 6)) for seed in range(1, 6)]
    mix = video("mix", sum((pan(seed, 6) for seed in (4, 2, 5, 1)), pan(3, 6)))
    matches = library.ingest([*sources, mix])[-1].matches
    starts = {match.video_id: match.segments[0].start_s for match in matches}
    assert starts == pytest.approx({"3": 0, "4": 6, "2": 12, "5": 18, "1": 24}, abs=0.6)


def test_a_video_that_lacks_its_middle(video):
    shot = pan(1, 16)
    files = video("a", shot), video("b", shot.cut(0, 4) + shot.cut(12, 16))
    match = compare(*(file["video_url"] for file in files))
    assert match.relation == "related"
    assert segments(match) == [(0, 4, 0, 4), (4, 8, 12, 16)]


@pytest.mark.parametrize("cut_s", [0.25, 0.5])
def test_fast_motion_cut_by_a_moment(video, judge, cut_s):
    shot = pan(1, 20, pace=9)
    assert judge(video("a", shot, fps=24), video("b", shot.cut(cut_s, 20), fps=24)) == [
        "unique",
        "a",
    ]


def test_takes_before_one_fixed_camera(video, judge):
    takes = [video(str(seed), take(seed, 10)) for seed in range(4)]
    *results, copy = judge(*takes, video("copy", take(2, 10).cut(0.4, 10), fps=15))
    assert (set(results) <= VISIBLE, copy) == (True, "2")


def test_a_held_picture_says_no_more_than_a_thumbnail(video, judge):
    songs = [video(f"{s} s", held(scene(1), s), fps=2) for s in (20, 26)]
    assert judge(*songs, video("copy", held(scene(1), 20), fps=3)) == ["unique", "related", "20 s"]


def test_a_loop_is_not_a_copy(video, judge):
    shot = pan(1, 6)
    assert judge(video("once", shot), video("loop", shot + shot + shot)) == ["unique", "related"]


def test_frames_outrank_the_thumbnail(video, upload, judge):
    art, other_art = upload("", scene(1)), upload("", scene(2))
    uploads = [
        art | video("a", pan(1, 5)),
        art | video("same art", pan(2, 5)),
        other_art | video("same footage", pan(1, 5), fps=15),
        {"thumbnail_url": "absent.jpg"} | video("no art", pan(1, 5), fps=10),
        art | {"video_id": "no footage", "video_url": "absent.mp4"},
    ]
    assert judge(*uploads) == ["unique", "related", "a", "a", "failed"]


def test_a_video_that_comes_later_revises_the_verdict(video, upload, library):
    art = upload("", scene(1))
    uploads = [
        art | video("a", pan(1, 5)),
        art | {"video_id": "b"},
        upload("c", scene(2)),
        art | video("b", pan(2, 5)),
        video("c", pan(1, 5), fps=15),
        art | {"video_id": "b", "rank": 1},
    ]
    assert [(v.status, v.revision) for v in library.ingest(uploads)[1:]] == [
        *[("duplicate", 1), ("unique", 1)],
        *[("related", 2), ("duplicate", 2), ("related", 2)],
    ]


def test_an_originals_footage_frees_a_false_copy(video, upload, library, judge):
    art = upload("a", scene(1))
    assert judge(art, art | video("b", pan(2, 5)), art | video("a", pan(1, 5))) == [
        "unique",
        "a",
        "unique",
    ]
    assert (library.verdict("b").status, library.verdict("b").revision) == ("related", 2)


def test_a_still_is_found_inside_a_video(video, upload, library):
    shot = pan(1, 20, pace=0.5)
    _, verdict = library.ingest(
        [whole := video("a", shot), still := upload("still", shot.at(13.2))]
    )
    assert verdict.status == "related"
    assert segments(verdict.matches[0]) == [(0, 0, 13.2, 13.2)]
    assert segments(next(m for m in library.find(still["thumbnail_url"]) if m.video_id == "a")) == [
        (0, 0, 13.2, 13.2)
    ]
    assert segments(compare(still["thumbnail_url"], whole["video_url"])) == [(13.2, 13.2, 0, 0)]


def test_on_a_live_stream_a_slow_video_holds_nothing_up(site, tmp_path):
    site.routes = {"/long.mp4": lambda _: site.closing.wait(), "/a.jpg": encoded(scene(1))}
    uploads = [
        {"video_id": "long", "video_url": f"{site.url}/long.mp4"},
        {"video_id": "quick", "thumbnail_url": f"{site.url}/a.jpg"},
    ]

    async def first():
        async with AsyncLibrary(tmp_path, allow_hosts=["127.0.0.1"]) as library:
            return await anext(library.ingest(uploads, live=True))

    assert asyncio.run(first()).video_id == "quick"
