"""What search and verification measured. No policy has touched it."""

from typing import Literal

from msgspec import Struct

from sameframe.schemas.fingerprint import Area

Source = Literal["code", "zoom", "phash", "dhash", "region", "frames"]
Edit = Literal[
    "mirrored",
    "turned",
    "tilted",
    "cropped",
    "inset",
    "padded",
    "overlaid",
    "resized",
    "stretched",
    "greyed",
    "graded",
    "blurred",
    "retimed",
    "recut",
]


class Distances(Struct, frozen=True):
    """Hamming distances, in bits. `None` was not measured."""

    code: int | None
    phash: int | None
    dhash: int | None
    region: int | None  # between the closest two regions


# In the first three, each picture has its own content in one place.
DifferenceKind = Literal[
    "characters",  # a number, or a few letters of a text that both have
    "words",  # a whole text, or a logo
    "scene",  # a person, an object or a panel
    "added",  # only the upload has it
    "missing",  # only the other has it
]


class Patch(Struct, frozen=True, array_like=True, gc=False):
    """A place where two closer pictures differ."""

    kind: DifferenceKind
    likelihood: float
    share: float  # of the overlap
    area: Area  # in the upload's picture
    other_area: Area

    @property
    def is_replacement(self) -> bool:
        return self.kind not in ("added", "missing")


class SecondLook(Struct, frozen=True, array_like=True):
    """Two aligned closer pictures."""

    patches: tuple[Patch, ...]
    # Only for two flat graphics or documents, whose bars count as part of them.
    recoloured_share: float | None = None  # of the overlap, beyond a change of tone or to grey
    whole_cover: float | None = None  # the share that lies in the overlap, of the more covered


class Comparison(Struct, frozen=True, array_like=True):
    """Two aligned sketches: the upload's own, and the other's. Shares run from 0 to 1."""

    identical: bool  # the files are the same, byte for byte
    agreement: float  # the share of one picture's texture that the other has too; the better way
    mutual: float  # the same, the worse way
    clarity: float  # the share of texture that agrees, away from what plainly differs
    fidelity: float  # the mean correlation where they agree
    detail: float  # the share of a sketch that is textured and agrees
    own_cover: float  # the share of each picture that lies in the overlap
    other_cover: float
    plain: bool  # one of them is an object on a plain ground, or has little in it
    changed: float  # the share of the overlap that plainly differs
    changed_middle: float  # the same, of its middle, where overlays seldom go
    swapped: float | None  # how surely a thing replaces its like, as 18 does 17; None if unchanged
    contrast: float  # the weaker picture's contrast over the stronger's
    hue_shift: float | None  # degrees; None when one picture has lost its colour
    recoloured: float | None  # how far the worst part's colour is from what grading explains
    edits: tuple[Edit, ...]  # what makes the upload from the other
    area: Area  # where the upload lies in the other picture
    # None if either has no closer picture, or if no tolerance would hide one behind the other.
    # It takes the place of `swapped`.
    look: SecondLook | None = None
    seconds_apart: float | None = None  # between the times at which they were taken


class Segment(Struct, frozen=True):
    """Footage that two videos share: where it is in the upload, and in the other."""

    start_s: float
    end_s: float
    other_start_s: float
    other_end_s: float


class Stretch(Struct, frozen=True, array_like=True):
    """A segment, as measured. A weight is a length in seconds, with held pictures discounted."""

    segment: Segment
    own_weight: float
    other_weight: float
    pairs: tuple[Comparison | None, ...]  # of frames along it


class Timeline(Struct, frozen=True, array_like=True):
    """Two videos lined up, or a still and the video that it is in."""

    identical: bool  # the files are the same, byte for byte
    stretches: tuple[Stretch, ...]
    own_weight: float
    other_weight: float
    own_s: float  # 0 for a still
    other_s: float
    contested_s: float  # for how long each has footage of its own in the same place
    motion: float | None  # the share of what moves that moves alike; None if nothing does
    code: int  # the distance between the closest verified frames


class Candidate(Struct, frozen=True, array_like=True):
    """An earlier upload that was proposed, and was promising enough to verify."""

    seq: int
    video_id: str
    sources: tuple[Source, ...]
    distances: Distances
    comparison: Comparison | None  # of the thumbnails; None when they would not align
    timeline: Timeline | None = None


class HashMatch(Struct, frozen=True, array_like=True, gc=False):
    """Another video, proposed by an imported table where one of the two has no picture."""

    video_id: str
    phash: int | None  # distances
    dhash: int | None
    decided: bool = False  # the table called one a copy of the other


class Hit(Struct, array_like=True, order=True, gc=False):
    """A place in a shortlist. Hits sort best first."""

    rank: int  # a distance, or 0 in a list that goes by age alone
    seq: int
    video: int  # see `video_key`
    promising_to: int = 0  # it is worth verifying if it is among this many first, over all shards
    bits: int = 0  # a picture's distance
    contested: int = 0  # pixels, in the list of siblings; see `contested_pixels`


class ShardAnswer(Struct, frozen=True, array_like=True):
    """One shard's best for one ledger entry."""

    seq: int
    shard: int
    shortlists: tuple[list[Hit], ...] = ()
    candidates: tuple[Candidate, ...] = ()
    unchecked: tuple[int, ...] = ()  # candidates on which every attempt to verify failed


class Evidence(Struct, frozen=True, array_like=True):
    """The overall best for one ledger entry: the same from any number of shards."""

    candidates: tuple[Candidate, ...] = ()
    capped: bool = False  # a shortlist was full, so more pictures may be close
    # Videos that were verified and would not align. Each took a place that another might have had.
    unaligned: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()  # videos that were due to be verified, and could not be
    crowd: tuple[int, ...] = ()  # entries that were not verified, and stood in the way of others
