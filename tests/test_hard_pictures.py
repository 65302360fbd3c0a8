"""Kinds of picture that make deduplicators hide the wrong thing, or miss the obvious."""

from random import Random

import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene, write
from tests.pictures import encoded, episode, shoe, slide, studio

VISIBLE = {"unique", "related"}


def test_flat_pictures_are_never_duplicates(upload, judge):
    colours = ["blue", "white", "black", "black"]
    flats = [upload(f"flat{n}", Image.new("RGB", (320, 180), c)) for n, c in enumerate(colours)]
    assert set(judge(*flats)) <= VISIBLE


def test_small_objects_on_black(upload, judge):
    canvases = [Image.new("RGB", (640, 360)) for _ in range(3)]
    ImageDraw.Draw(canvases[0]).circle((320, 180), 22, "white")
    ImageDraw.Draw(canvases[1]).rectangle((300, 160, 344, 204), "white")
    ImageDraw.Draw(canvases[2]).regular_polygon((320, 180, 24), 8, 0, "orange")
    assert set(judge(*(upload(str(n), canvas) for n, canvas in enumerate(canvases)))) <= VISIBLE


@pytest.mark.parametrize("ink", [0, 255])
def test_shapes_that_are_only_in_alpha(upload, judge, ink):
    def shape(text):
        write(alpha := Image.new("L", (300, 200)), text, (150, 100), 90, "white")
        return Image.merge("RGBA", [*[Image.new("L", alpha.size, ink)] * 3, alpha])

    uploads = [upload(name, shape(name[:3]), ".png") for name in ("Fox", "Elk", "Fox again")]
    assert judge(*uploads) == ["unique", "unique", "Fox"]


def test_slides_with_one_layout(upload, judge):
    first = slide("Revenue rose by a tenth", "Two offices opened", "Costs held steady")
    second = slide("Hiring slowed in spring", "One product shipped", "Churn fell slightly")
    results = judge(upload("a", first), upload("b", second), upload("copy", first.reduce(2)))
    assert results[1] in VISIBLE
    assert results[2] == "a"


@pytest.mark.parametrize("about", [{"channel_id": "c"}, {"channel_id": "c", "duration_s": 900}, {}])
def test_episodes_stay_visible(upload, judge, about):
    uploads = [upload(f"e{number}", episode(number), **about) for number in (17, 18, 19)]
    assert judge(*uploads) == ["unique", "related", "related"]


def test_a_copy_of_an_episode_goes_behind_that_episode(upload, judge):
    series = [upload(f"e{number}", episode(number), channel_id="c") for number in (17, 18, 19)]
    copy = upload("copy", ImageOps.mirror(episode(18)), channel_id="thief")
    assert judge(*series, copy)[-1] == "e18"


def test_one_channel_reposts_under_a_new_title(upload, judge):
    posts = [
        upload(str(n), scene(1), channel_id="c", duration_s=300, title=f"Wo{'o' * n}w")
        for n in range(7)
    ]
    assert judge(*posts) == ["unique", *["0"] * 6]


@pytest.mark.parametrize("durations", [(1200, 1215, 1290), (None, None, 0), (1200, None, None)])
def test_daily_bulletins(upload, judge, durations):
    days = [upload(str(n), scene(1), channel_id="c", duration_s=s) for n, s in enumerate(durations)]
    assert judge(*days) == ["unique", "related", "related"]


def test_one_studio_with_other_guests(upload, judge):
    assert set(judge(*(upload(f"guest{n}", studio(n)) for n in range(4)))) <= VISIBLE


@pytest.mark.parametrize("other", ["teal", "#1030c0", "#e08010", "#208020"])
def test_colourways(upload, judge, other):
    assert set(judge(upload("red", shoe("#c01818")), upload("other", shoe(other)))) <= VISIBLE


@pytest.mark.parametrize(
    "edit",
    [
        ImageOps.grayscale,
        lambda picture: ImageOps.colorize(picture.convert("L"), "#201000", "#fff4dc", "#a07846"),
        lambda picture: ImageEnhance.Color(ImageEnhance.Contrast(picture).enhance(0.85)).enhance(
            1.2
        ),
    ],
    ids=["grey", "sepia", "graded"],
)
def test_a_recoloured_copy_of_one_shoe(upload, judge, edit):
    red = shoe("#c01818")
    assert judge(upload("red", red), upload("copy", edit(red))) == ["unique", "red"]


def test_grey_does_not_join_two_colourways(upload, judge):
    red, teal = shoe("#c01818"), shoe("#006a6a")
    uploads = upload("grey", red.convert("L")), upload("red", red), upload("teal", teal)
    assert judge(*uploads) == ["unique", "grey", "related"]


def test_one_thumbnail_on_a_short_and_a_long_video(upload, judge):
    uploads = upload("song", scene(1), duration_s=240), upload("loop", scene(1), duration_s=36_000)
    assert judge(*uploads) == ["unique", "related"]


def test_an_unknown_running_time_does_not_join_two_known_ones(upload, judge):
    uploads = [upload(str(s), scene(1), duration_s=s) for s in (None, 240, 36_000)]
    assert judge(*uploads) == ["unique", "None", "related"]


def test_one_thumbnail_on_a_wide_and_an_upright_video(upload, judge):
    uploads = [upload(shape, scene(1), aspect_ratio=shape) for shape in ("16:9", "9:16", "1.78")]
    assert judge(*uploads) == ["unique", "related", "16:9"]


def test_a_cross_fade_does_not_chain(upload, judge):
    steps = [upload(f"s{n}", Image.blend(scene(1), scene(2), n / 11)) for n in range(12)]
    results = judge(*steps)
    clusters = [f"s{n}" if result in VISIBLE else result for n, result in enumerate(results)]
    assert clusters[1] == clusters[0] != clusters[-1]
    assert all(results[int(original[1:])] in VISIBLE for original in clusters)


def test_the_same_id_again(upload, library):
    japan = upload("v", scene(1), region="JP")
    again = [japan, japan | {"region": "tw"}, upload("v", ImageOps.mirror(scene(1)), region="JP")]
    assert [(v.status, v.revision, v.matches) for v in library.ingest(again)] == [
        ("unique", 1, ())
    ] * 3
    assert library.status().videos == 1


def test_a_copy_that_changes_its_thumbnail_comes_back(upload, library):
    uploads = upload("a", scene(1)), upload("b", scene(1)), upload("b", scene(2))
    verdicts = library.ingest(uploads)
    assert [(v.status, v.revision) for v in verdicts[1:]] == [("duplicate", 1), ("unique", 2)]


def test_an_original_seen_again_never_goes_behind_its_copy(upload, judge):
    uploads = upload("a", scene(1)), upload("b", scene(1)), upload("a", scene(1).reduce(2))
    assert judge(*uploads) == ["unique", "a", "unique"]


def test_placeholders_served_with_404(site, library):
    site.routes["/gone.jpg"] = lambda request: request.answer(404, encoded(scene(1)))
    uploads = [{"video_id": f"v{n}", "thumbnail_url": f"{site.url}/gone.jpg"} for n in range(5)]
    results = {(v.status, v.duplicate_of, v.matches, v.reason) for v in library.ingest(uploads)}
    assert results == {("failed", None, (), "Not judged: 127.0.0.1 answered HTTP 404.")}


def test_a_failed_refetch_keeps_fingerprint_and_verdict(site, upload, library, judge):
    site.routes["/a.jpg"] = encoded(scene(1))
    first = {"video_id": "a", "thumbnail_url": f"{site.url}/a.jpg"}
    before = library.ingest([first])
    del site.routes["/a.jpg"]
    assert library.ingest([first | {"rank": 2}]) == before
    assert site.hits["/a.jpg"] == 2
    assert judge(upload("b", scene(1))) == ["a"]


def test_a_crowd_of_copies_is_one_cluster(upload, judge):
    dice, original = Random(1), scene(1)
    copies = []
    for number in range(150):
        copy = (
            EDITS["cropped"](original)
            if number % 2
            else ImageOps.crop(original, dice.randint(0, 9))
        )
        copies.append(upload(f"c{number}", ImageOps.scale(copy, dice.uniform(0.7, 1))))
    assert judge(upload("first", original), *copies) == ["unique", *["first"] * 150]
