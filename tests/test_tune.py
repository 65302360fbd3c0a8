import asyncio
import base64
import csv
import io
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from sameframe import InputError, Library, Policy
from sameframe.demo.scenes import scene
from sameframe.schemas.evidence import Candidate, Comparison, Distances, Evidence
from sameframe.schemas.history import Observation
from sameframe.schemas.ledger import Act, PolicySet
from sameframe.store.database import Database
from sameframe.store.videos import Videos
from sameframe.tuning.advice import more_at_this_rate, more_if_right, share
from sameframe.tuning.labels import read_labels
from tests.films import pan
from tests.histories import NOW, decide

AGREEMENT = {0: 0.99, 3: 0.885, 6: 0.8, 9: 0.71, 12: 0.673, 20: 0.641, None: 0.55}  # by score


class Measured:
    """A library whose pairs have made-up measurements, and so known scores."""

    def __init__(self, library, data):
        self.library, self.file, self.made = library, data / "sameframe.db", 0

    def pairs(self, count, score, same=True, edits=(), names=None):
        """Adds that many originals, each with one upload like it, and gives their labels."""
        shares = AGREEMENT[score], 1, 1, 1, 0.5, 1, 1
        alike = Comparison(False, *shares, False, 0, 0, None, 1, 0, 0, edits, (0, 0, 1, 1))
        names = names or [(f"a{n}", f"b{n}") for n in range(self.made, self.made + count)]
        self.made += count
        self.record(*(step for a, b in names for step in ((a, None, None), (b, a, alike))))
        return [(a, b, same) for a, b in names]

    def act(self, action, video_id, other=None):
        self.record(Act(b"", action, (video_id,), other))

    def record(self, *steps):
        asyncio.run(self._record(steps))

    async def _record(self, steps):
        videos, events = Videos(database := await Database.open(self.file)), []
        for seq, step in enumerate(steps, await videos.resolved() + 1):
            if isinstance(step, tuple):
                own, other, alike = step
                near = Candidate(seq - 1, other, ("code",), Distances(9, 9, 9, 9), alike)
                evidence = Evidence((near,) if other else ())
                step = Observation(seq, NOW, own, None, None, None, own.encode(), None, evidence)
            events.append(step)
        await decide(videos, events)
        await database.aclose()


@pytest.fixture
def measured(library, tmp_path):
    return Measured(library, tmp_path / "data")


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(file).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]

    def pictures(self):
        data = (base64.b64decode(img["src"].partition(",")[2]) for img in self.all("img"))
        return [Image.open(io.BytesIO(each)) for each in data]


def fill(file, word):
    rows = list(csv.reader(Path(file).read_text().splitlines()))
    with open(file, "w", newline="") as out:
        csv.writer(out).writerows([rows[0], *([*row[:3], word] for row in rows[1:])])
    return rows[1:]


def scores(tuning):
    return {pair.later.video_id: pair.score for pair in tuning.borderline}


@pytest.mark.parametrize(
    ("count", "total", "interval"),  # Newcombe's examples, Statistics in Medicine 17 (1998)
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_the_interval_is_wilsons(count, total, interval):
    assert (share(count, total).low, share(count, total).high) == pytest.approx(interval, abs=1e-4)


def test_how_many_labels_it_takes():
    needed = [
        [wrong + more_if_right(share(0, wrong), target) for wrong in (0, 1, 3)]
        for target in (0.9, 0.95, 0.99)
    ]
    assert needed == [[35, 53, 84], [73, 110, 173], [381, 563, 878]]
    assert more_at_this_rate(share(49, 50), 0.95) == 153
    assert more_at_this_rate(share(45, 50), 0.95) is None


def test_the_curve_agrees_with_replay(measured, library):
    labels = [pair for score in AGREEMENT for pair in measured.pairs(1, score)]
    tuning = library.tune(labels)
    assert scores(tuning) == {f"b{n}": score for n, score in enumerate(AGREEMENT)}
    hidden = [report.duplicates for report in library.replay(*range(51))]
    assert [point.recall.count for point in tuning.curve] == hidden


def test_the_loosest_useful_tolerance_that_is_sure_enough(measured, library):
    labels = measured.pairs(80, 3) + measured.pairs(20, 6) + measured.pairs(5, None)
    labels += measured.pairs(10, 9) + measured.pairs(4, 9, False) + measured.pairs(9, 20, False)
    tuning = library.tune(labels)
    assert tuning.summary == (
        "Use tolerance 6 for 95% precision. There, precision is 100% (100 of 100; 95% interval "
        "96.3% to 100%) and recall is 86.9% (100 of 115; 95% interval 79.5% to 91.9%)."
    )
    assert (tuning.current.precision.count, tuning.current.precision.total) == (110, 114)
    bins = {b.tolerance: (b.duplicate, b.distinct) for b in tuning.histogram}
    filled = {3: (80, 0), 6: (20, 0), 9: (10, 4), 20: (0, 9), None: (5, 0)}
    assert bins == dict.fromkeys(range(26), (0, 0)) | filled
    assert (tuning.to_label, tuning.notes) == ((), ())
    assert library.tune(labels, precision="90%").summary.startswith("Keep tolerance 10 for 90%")


def test_it_says_when_the_tolerance_in_force_would_do(measured, library):
    labels = measured.pairs(120, 6) + measured.pairs(2, 12) + measured.pairs(1, 12, False)
    tuning = library.tune(labels)
    assert tuning.recommended.tolerance == 12
    assert tuning.summary.endswith("The library's 10 qualifies too, with 120 right of 120.")


def test_too_few_labels_and_then_just_enough(measured, library):
    labels = measured.pairs(73, 6)
    few = library.tune(labels[:30])
    assert (few.outcome, few.recommended, few.shortfall.at_least) == ("too_few", None, 43)
    assert few.summary.startswith("Too few labels to show 95% precision. Label at least 43 more")
    assert {pair.key for pair in few.to_label} == {pair[:2] for pair in labels[30:]}
    assert library.tune(labels[:72], labels[:72]).outcome == "too_few"
    enough = library.tune(labels)
    assert (enough.outcome, "No pair is labelled distinct" in enough.notes[0]) == (
        "recommended",
        True,
    )


def test_a_precision_out_of_reach(measured, library):
    tuning = library.tune(measured.pairs(60, 0) + measured.pairs(20, 0, False))
    assert (tuning.outcome, tuning.recommended, tuning.shortfall) == ("unreachable", None, None)


def test_scores_follow_the_rest_of_the_policy(measured, library):
    labels = measured.pairs(1, 3, edits=("mirrored",)) + measured.pairs(1, 9)
    measured.record(PolicySet(Policy(8.97, edits={"mirrored": "related"})))
    tuning = library.tune(labels)
    assert (scores(tuning), tuning.current.recall.count) == ({"b0": None, "b1": 8.97}, 1)


def test_pairs_with_no_evidence_are_missed_and_absent_videos_are_left_out(measured, library):
    measured.pairs(3, 0)
    measured.act("remove", "a2")
    tuning = library.tune([("a1", "a0", True), ("a2", "b2", True), ("a0", "nobody", False)])
    assert (scores(tuning), tuning.curve[-1].recall.value) == ({"a1": None}, 0)
    assert (tuning.skipped, tuning.notes[-1].endswith("2, the first at pair 2 (a2).")) == (2, True)


def test_corrections_are_labels_and_the_latest_word_stands(measured, library):
    measured.pairs(4, 6), measured.pairs(2, 20)
    for n in range(4):
        measured.act("apart", f"b{n}", f"a{n}")
    measured.act("same", "b1", "a1")
    measured.act("forget", "a2")
    measured.act("remove", "b3")
    measured.record(("b3", None, None))  # another video, under the old id
    measured.act("same", "b4", "a4")
    measured.act("forget", "a4")
    measured.act("same", "b5", "a5")
    measured.act("same", "b5", "a4")
    tuning = library.tune([("a0", "b0", True)])
    assert {pair.key: (pair.same, pair.score) for pair in tuning.borderline} == {
        ("a0", "b0"): (False, 6),
        ("a1", "b1"): (True, 6),
        ("a4", "b4"): (True, 20),
        ("a4", "b5"): (True, None),
    }
    assert "Corrections are 4 of the 4 labels" in tuning.notes[0]
    assert "Labels that a correction overrules: 1, at pair 1." in tuning.notes
    assert library.tune(corrections=False).outcome == "no_labels"


def test_with_no_labels_it_picks_100_along_the_dial(measured, library, monkeypatch):
    for score in AGREEMENT:
        measured.pairs(300 if score == 0 else 30, score)
    tuning = library.tune()
    picked = [pair.score for pair in tuning.to_label]
    assert [picked.count(score) for score in AGREEMENT] == [20, 15, 20, 20, 10, 10, 5]
    assert (tuning.outcome, library.tune()) == ("no_labels", tuning)
    monkeypatch.setattr("sameframe.tuning.study.SAMPLE", 40)
    assert 0 < sum(each.unlabelled for each in library.tune().histogram) <= 40


def test_ids_come_back_from_a_spreadsheet_and_no_work_is_overwritten(measured, library, tmp_path):
    ids = ["007", "-abc", "=1+1", "@x", "1e5", "a;=b,c", "'q\"", "id:7", " é日本 ", "100%41"]
    labels = measured.pairs(5, 6, names=list(zip(ids[::2], ids[1::2], strict=True)))
    file = tmp_path / "pairs.csv"
    assert [library.tune(to_label=file).to_label_file for _ in range(2)] == [str(file)] * 2
    assert library.tune(file).notes == (f"{file} has no label filled in.",)
    cells = [cell for row in fill(file, "Same") for cell in row[1:3]]
    assert all(c.startswith("id:") and c.isascii() and not {*',;" '} & {*c} for c in cells)
    assert sorted(label[:3] for label in read_labels(file)) == sorted(labels)
    assert library.tune(to_label=file).to_label_file == str(tmp_path / "pairs-2.csv")
    assert library.tune(file).duplicates == 5


@pytest.mark.parametrize(
    "text",
    [
        "video_id,other_id,label\n007,-b,same\nc,d,different\n",
        "\ufeffVideo ID;Other ID;Label\r\n007;-b;YES\r\n;;\r\n\r\nc;d;No.\r\ne;f;\r\n",
        "Pairs, labelled in May\n\nid1\tid2\tSame?\n007\t-b\t1.0\nc\td\t0\ne\tf\t?",
        'sep=|\nid|note|duplicate|a|b|\n1|"x|\ny"|TRUE|007|-b|\n2||false|c|d\n',
        'left, right, label\r"007", -b , y\rleft,right,label\rc, "d", Not a duplicate\r',
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (file := tmp_path / "l.csv").write_bytes(text.encode())
    assert [label[:3] for label in read_labels(file)] == [("007", "-b", True), ("c", "d", False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b,label\nx,y,same\n\nx,z,maybe", "line 4: the label is 'maybe'"),
        (b"a,b,label\nx,y,same\ny,x,no", "line 3: y and x have the opposite label at .*line 2"),
        (b"a,b,label\nx,x,same", "line 2: x is named twice"),
        (b"a,b,label\nx,,same", "line 2: it has a label, and lacks one of the two ids"),
        (b"a,b,label\nx,y,z,same", "line 2: it has more cells than the header"),
        (b"a,b,label\nx;y;same", "line 2: its cells are not parted by ','"),
        (b'a,b,label\nx,"y,same\nx,z,same', "line 2: .*check its quotes"),
        (b"a,b,label\ncaf\xe9,y,same", "line 2: `video_id` is not in UTF-8"),
        (b"a,b,same,label\nx,y,1,0", "line 1: cannot tell which of a, b, same, label"),
        (b"a,b,different\nx,y,yes", "no line names the columns"),
        (b"", "no line names the columns"),
    ],
)
def test_doubtful_labels_are_refused(library, tmp_path, content, message):
    (file := tmp_path / "l.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        library.tune(file)


def test_bad_options_are_refused(measured, library, tmp_path):
    for options, message in [
        *(({"precision": p}, "from 50% to") for p in (1, "100%", "0.9%", "nan", "high")),
        ({"report": tmp_path / "labels.csv"}, "must end in .html"),
        ({"report": tmp_path / "absent/r.html"}, "cannot write .*No such file"),
        ({"pick": -1}, "give 0 or more"),
    ]:
        with pytest.raises(InputError, match=message):
            library.tune(**options)
    with pytest.raises(InputError, match="pair 1: give two ids, and True or False"):
        library.tune([("a", "b", "no")])


def test_the_report_of_an_empty_library(library, tmp_path):
    library.tune(report=tmp_path / "r.html")
    assert "Ingest more uploads" in Page(tmp_path / "r.html").text


def test_videos_are_shown_by_their_keyframes(library, video, tmp_path):
    shot = pan(1, 5)
    library.ingest([video("a", shot), video("b", shot.edited(ImageOps.mirror))])
    [pair] = library.tune([("b", "a", True)], report=tmp_path / "r.html").borderline
    assert (pair.earlier.video_id, 0 < pair.score <= 10, pair.segment.end_s > 4) == ("a", 1, 1)
    assert len({each.tobytes() for each in Page(tmp_path / "r.html").pictures()}) == 6


def test_from_no_labels_to_a_report(cli, upload, tmp_path):
    title, video_id = "</figcaption><script>alert(1)</script>", '-"><b onclick=x>'
    with Library(tmp_path / "sameframe-data") as library:
        copy = upload(video_id, ImageOps.mirror(scene(1)), title=title)
        uploads = [upload("007", scene(1)), copy, upload("c", scene(2).resize((270, 480)))]
        library.ingest(uploads)
    for each in uploads:
        Path(each["thumbnail_url"]).unlink()

    assert "run: sameframe tune to-label.csv --precision 95%" in cli("tune").stdout
    assert len(Page(tmp_path / "tuning.html").pictures()) == 2
    fill(tmp_path / "to-label.csv", "same")
    (tmp_path / "more.csv").write_text("a;b;label\nc;007;no\n")
    [tuning] = cli("tune", "to-label.csv", "more.csv", "--json").records
    assert (tuning["outcome"], tuning["duplicates"], tuning["distinct"]) == ("too_few", 1, 1)
    assert 0 < tuning["borderline"][0]["score"] <= 4

    page = Page(tmp_path / "tuning.html")
    assert (title in page.text, video_id in page.text, page.all("script")) == (True, True, [])
    assert [picture.width > picture.height for picture in page.pictures()] == [1, 1, 1, 0]
    assert [bar["class"] for bar in page.all("rect")] == ["duplicate", "distinct"]
    assert len(page.all("polyline")) == 2
    addresses = [v for _, each in page.tags for k, v in each.items() if k in ("src", "href")]
    assert all(address.startswith(("data:", "#")) for address in addresses)

    failed = cli("tune", "absent.csv")
    assert (failed.returncode, "cannot read absent.csv" in failed.stderr) == (1, True)
