"""What is added to a picture leaves it a copy. Its own content in one place does not."""

import io
from random import Random

import pytest
from msgspec.structs import replace
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from sameframe import Library, compare
from sameframe.agents.fingerprinter import FOOTAGE_BYTES
from sameframe.demo.scenes import scene, write
from sameframe.fingerprint.footage import footage
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from sameframe.matching.decide.titles import differ_in_a_number, numbering
from sameframe.schemas.ledger import Fingerprinted
from sameframe.schemas.upload import Upload
from sameframe.schemas.video import Facts
from sameframe.store.ledger_rows import encode
from tests.films import Shot, film, pan
from tests.histories import NOW
from tests.pictures import episode, fingerprint_of, slide
from tests.support.commands import encoded
from tests.test_invariants import run

TWO_CHANNELS = {"channel_id": "one", "duration_s": 600}, {"channel_id": "two", "duration_s": 601}


def titled(text, at=(240, 135), size=20, seed=5):
    write(picture := scene(seed), text, at, size, "white")
    return picture


def invoice(total):
    dice, font = Random(1), ImageFont.load_default(19)
    draw = ImageDraw.Draw(page := Image.new("RGB", (827, 1169), "white"))
    draw.text((60, 60), "Harbour Supplies", "black", ImageFont.load_default(44))
    for row in range(14):
        item = " ".join(dice.choices(["rope", "brass", "shackle", "deck", "paint", "flare"], k=4))
        draw.text((70, 220 + row * 50), item, "black", font)
        draw.text((757, 220 + row * 50), f"{dice.uniform(1, 900):.2f}", "black", font, "ra")
    draw.text((757, 980), f"Total {total}", "black", font, "ra")
    return page


def flag(*bands, star=(320, 213, 110)):
    draw = ImageDraw.Draw(picture := Image.new("RGB", (640, 427)))
    for number, colour in enumerate(bands):
        draw.rectangle((640 * number / len(bands), 0, 640, 427), colour)
    for turn in (0, 60):
        draw.regular_polygon(star, 3, turn, "#ffde00")
    return picture


def causes(verdicts):
    return [verdict.duplicate_of or verdict.cause for verdict in verdicts]


@pytest.mark.parametrize("seed", range(230, 236))
def test_a_small_episode_number_is_read(upload, library, seed):
    uploads = upload("18", episode(18, seed)), upload("17", episode(17, seed).reduce(2))
    assert causes(library.ingest(uploads))[1] == "content_swapped"


@pytest.mark.parametrize("about", [({}, {}), TWO_CHANNELS, [TWO_CHANNELS[0]] * 2])
def test_another_number_stays_visible_whatever_is_known(upload, library, about):
    pictures = (titled(f"EPISODE {n}", (90, 245)) for n in (1, 2))
    _, second = library.ingest(map(lambda n, p, a: upload(n, p, **a), "ab", pictures, about))
    assert (second.status, second.cause) == ("related", "content_swapped")
    assert second.matches[0].confidence < 0.6


def test_a_match_says_where_the_two_differ():
    original, other = titled("GAME 1", (360, 60), 26), titled("GAME 5", (360, 60), 26)
    [found] = compare(encoded(original), encoded(ImageOps.expand(other, (0, 45)))).differences
    assert found.kind == "characters"
    assert found.other_area == pytest.approx((0.8, 0.18, 0.87, 0.27), abs=0.05)
    assert found.area == pytest.approx((0.8, 0.26, 0.87, 0.33), abs=0.05)


def test_invoices_that_differ_in_one_sum(upload, judge):
    smaller = ImageOps.scale(invoice("1,204.50"), 0.7)
    uploads = upload("a", invoice("1,204.50")), upload("b", invoice("1,277.10"))
    assert judge(*uploads, upload("copy", smaller)) == ["unique", "related", "a"]


def mosaic(picture):
    middle = picture.crop(box := (170, 80, 310, 190))
    picture.paste(middle.reduce(10).resize(middle.size, Image.Resampling.NEAREST), box)


def smudge(picture):
    picture.paste(picture.crop(box := (170, 80, 310, 190)).filter(ImageFilter.BoxBlur(8)), box)


def speck(picture):
    ImageDraw.Draw(picture).circle((250, 120), 3, "black")


def sticker(picture):
    ImageDraw.Draw(picture).circle((300, 110), 28, "#ffd020", "black", 3)
    write(picture, "!", (300, 110), 36, "red")


def caption(picture):
    write(picture, "Wait for the end", (240, 240), 24, "yellow")


@pytest.mark.parametrize("add", [mosaic, smudge, speck, sticker, caption])
def test_something_added_leaves_a_copy(upload, judge, add):
    add(copy := scene(12))
    assert judge(upload("a", scene(12)), upload("b", copy)) == ["unique", "a"]


@pytest.mark.parametrize(
    ("about", "height", "expected"),
    [
        (TWO_CHANNELS, 245, "a"),
        (TWO_CHANNELS, 135, "content_swapped"),  # a title, and no subtitle
        (({}, {}), 245, "content_swapped"),
        ([{"duration_s": 600}] * 2, 245, "content_swapped"),
        ([TWO_CHANNELS[0]] * 2, 245, "content_swapped"),
        ([{"channel_id": name} for name in "xy"], 245, "content_swapped"),
    ],
)
def test_only_two_channels_at_one_running_time_may_have_their_own_words(
    upload, library, about, height, expected
):
    lines = "Today we cook a simple dish", "Heute kochen wir etwas Gutes"
    pictures = (titled(line, (240, height)) for line in lines)
    verdicts = library.ingest(map(lambda n, p, a: upload(n, p, **a), "ab", pictures, about))
    assert causes(verdicts)[1] == expected


@pytest.mark.parametrize(("about", "expected"), [({}, "own_additions"), ({"duration_s": 60}, "a")])
def test_the_less_is_known_the_closer_they_must_match(upload, library, about, expected):
    top, bottom = titled("NOBODY EXPECTED", (240, 30), 34), titled("MONDAY AGAIN", (240, 240), 34)
    verdicts = library.ingest([upload("a", top, **about), upload("b", bottom, **about)])
    assert causes(verdicts)[1] == expected


def test_flat_graphics_must_agree_all_over(upload, judge):
    red = "#d01c1c"
    flags = [
        flag("#007a5e", red, "#fcd116", star=(320, 213, 60)),
        flag(red),
        flag(red, star=(110, 110, 64)),
        flag("#1040a0", red, "white", star=(320, 213, 60)),
    ]
    results = judge(*(upload(str(n), each) for n, each in enumerate([*flags, flags[1].reduce(2)])))
    assert set(results[:4]) <= {"unique", "related"}
    assert results[4] == "1"


@pytest.mark.parametrize(
    ("first", "second", "numbered"),
    [
        ("Daily news #12", "daily news  #13", True),
        ("Show S01E02", "Show S01E03", True),
        ("第三集 大结局", "第四集 大结局", True),
        ("Saga, part II", "Saga, part III", True),
        ("Episode 7", "Episode 07", False),
        ("Song (720p)", "Song (1080p60)", False),
        ("Top 10 goals", "The 20 best goals", False),
        ("Cat", "Cat 2", False),
    ],
)
def test_which_titles_differ_only_in_a_number(first, second, numbered):
    assert differ_in_a_number(*(numbering(Facts(title)) for title in (first, second))) is numbered


def test_numbered_titles_are_a_doubt_and_hide_nothing(upload, library):
    uploads = [
        upload("a", scene(1), title="Bulletin 12"),
        upload("b", scene(1), title="Bulletin 13"),
        upload("c", scene(2), title="Bulletin 12"),
    ]
    expected = ["first_of_its_kind", "titles_numbered", "first_of_its_kind"]
    assert causes(library.ingest(uploads)) == expected
    assert causes(library.replay_verdicts(25)) == expected
    assert causes(library.ingest([uploads[1] | {"title": "Seen it before"}])) == ["a"]


def test_numbered_file_names_are_no_doubt(tmp_path, cli):
    (folder := tmp_path / "photos").mkdir()
    for number in (1, 2):
        scene(1).save(folder / f"IMG_000{number}.jpg")
    assert "1 duplicate" in cli("ingest", folder).stderr


@pytest.mark.parametrize(
    ("time", "fraction", "relation"),
    [
        ("2026:05:01 10:00:07", "30", "related"),
        ("2026:05:01 10:00:08", "", "related"),
        ("2026:05:01 10:00:07", "10", "duplicate"),
        ("2026:05:01 10:00:07", "", "duplicate"),  # an export dropped the fraction
        ("2026:05:01 12:00:07", "10", "duplicate"),  # moved to another time zone
        ("0000:00:00 00:00:00", "", "duplicate"),
    ],
)
def test_two_frames_of_a_burst(time, fraction, relation):
    def taken(time, fraction, quality):
        camera = (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)
        camera[ExifTags.Base.DateTimeOriginal] = time
        camera[ExifTags.Base.SubsecTimeOriginal] = fraction
        scene(3).save(file := io.BytesIO(), "JPEG", exif=exif, quality=quality)
        return file.getvalue()

    match = compare(taken("2026:05:01 10:00:07", "10", 90), taken(time, fraction, 80))
    assert match.relation == relation


def test_a_copy_finds_its_own_episode_in_a_long_series(upload, judge):
    episodes = {number: titled(f"EPISODE {number}", (110, 240), 26) for number in range(1, 61)}
    series = [upload(str(number), picture) for number, picture in episodes.items()]
    edits = {
        58: lambda picture: ImageOps.scale(picture, 0.7),
        37: lambda picture: ImageOps.crop(picture, 9),
        23: ImageOps.mirror,
    }
    results = judge(*series, *(upload(f"c{n}", edit(episodes[n])) for n, edit in edits.items()))
    assert results == ["unique", *["related"] * 59, *map(str, edits)]


def test_siblings_are_ranked_alike_by_any_number_of_shards(tmp_path):
    episodes = [titled(f"Part {number}", (110, 240), 26) for number in range(20, 34)]
    pictures = [*episodes, *(ImageOps.scale(episodes[n], 0.8) for n in (9, 12, 9))]
    events = [
        Fingerprinted(
            b"%d" % n, Upload(video_id=f"v{n}", thumbnail_url="x", seen_at=NOW), fingerprint_of(p)
        )
        for n, p in enumerate(pictures)
    ]
    assert run(tmp_path / "one", events) == run(tmp_path / "five", events, shards=5, batch=3)
    with Library(tmp_path / "five") as library:
        assert [v.duplicate_of for v in library.verdicts()][-3:] == ["v9", "v12", "v9"]


def deck(quarter):
    slides = [slide(f"Sales in Q{quarter}", *["Costs held steady"] * n) for n in range(1, 4)]
    return Shot(9, lambda t: slides[int(t / 3)])


def lyrics(*lines):
    ground = pan(4, 9).edited(lambda picture: picture.resize((480, 270)))

    def at(t):
        write(picture := ground.at(t), lines[int(t / 3)], (240, 135), 17, "white")
        return picture

    return Shot(9, at)


def test_slide_shows_on_one_template(video, judge):
    copy = deck(1).edited(lambda picture: ImageOps.scale(picture, 0.75))
    uploads = video("a", deck(1)), video("b", deck(3)), video("copy", copy)
    assert judge(*uploads) == ["unique", "related", "a"]


def test_lyric_videos_on_one_moving_ground(video, judge):
    first = lyrics("the road is long", "and we walk on", "until the dawn")
    second = lyrics("a city of glass", "you never came", "rain on my door")
    uploads = video("a", first), video("b", second), video("copy", first, fps=24)
    assert judge(*uploads) == ["unique", "related", "a"]


@pytest.mark.parametrize("room", [FOOTAGE_BYTES, 60_000])
def test_closer_keyframes_fit_in_a_message(tmp_path, room):
    file = film(tmp_path / "show.mp4", Shot(140, lambda t: scene(int(t / 2))), fps=2)
    kept = footage(file, BUILT_IN_MODEL, room)
    assert room / 2 < len(encode(kept)) <= room
    assert any(keyframe.fingerprint.closer for keyframe in kept.keyframes)


def test_format_2_pictures_are_judged_as_before_until_they_are_read_again(tmp_path, site):
    pictures = {n: titled(f"Part {n}", (300, 120), 13) for n in ("17", "42", "56")}
    site.routes.update({f"/{n}": encoded(picture, quality=85) for n, picture in pictures.items()})
    uploads = [{"video_id": n, "thumbnail_url": f"{site.url}/{n}"} for n in pictures]
    old = [
        Fingerprinted(
            n.encode(), Upload(**upload), replace(fingerprint_of(pictures[n]), closer=b"")
        )
        for n, upload in zip(pictures, uploads[:2], strict=False)
    ]
    run(data := tmp_path / "old", old)
    with Library(data, allow_hosts=["127.0.0.1"]) as library:
        assert causes(library.verdicts()) == ["first_of_its_kind", "17"]
        expected = ["first_of_its_kind", "content_swapped", "content_swapped"]
        assert causes(library.ingest(uploads)) == expected
        library.ingest(uploads)
        assert set(site.hits.values()) == {1}
        library.remove("56")
        library.rebuild()
        assert causes(library.replay_verdicts(10))[:2] == expected[:2]


def test_a_crop_that_fits_two_episodes_goes_behind_neither(upload, library):
    first, second = (titled(f"EPISODE {n}", (110, 250), 22) for n in (3, 4))
    uploads = upload("3", first), upload("4", second), upload("c", second.crop((0, 0, 480, 230)))
    assert causes(library.ingest(uploads))[2] == "ambiguous_crop"


@pytest.mark.parametrize(("short", "long"), [(1, 10), (5, 51), (12, 127), (9, 23)])
def test_a_digit_more_is_another_number(upload, library, short, long):
    def numbered(number):
        font, picture = ImageFont.load_default(30), scene(short)
        style = {"stroke_width": 2, "stroke_fill": "black"}
        ImageDraw.Draw(picture).text((20, 215), f"EPISODE {number}", "white", font, **style)
        return picture

    verdicts = library.ingest([upload("a", numbered(short)), upload("b", numbered(long))])
    assert causes(verdicts)[1] == "content_swapped"
