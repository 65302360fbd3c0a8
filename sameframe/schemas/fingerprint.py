"""What is kept of a picture, and of a video."""

from struct import unpack_from

from msgspec import Struct

CODE_BITS = 256
MODEL_SIDE = 96  # the model sees the picture squashed to this square
ZOOM_SIDE = 128  # and to this one for the zooms
GRID = 6  # the layout has GRID x GRID cells
CELL_BITS = 64
REGIONS = 8  # the whole picture, and seven parts of it
QUARTERS = 4
ZOOMS = QUARTERS + 1  # at most: a wide picture has its middle too, as it is cut for a phone
UPRIGHT = 9 / 16
LISTS = 256  # that a large library's codes are sorted into
PLAIN_SHARE = 0.45  # catalogue shots have 0.6 to 0.8, and thumbnails seldom 0.3
SAME_PICTURE_BITS = 48  # of pHash; another size or encoding of a thumbnail stays well within it

Area = tuple[float, float, float, float]  # left, top, right and bottom, as shares of a picture


class Fingerprint(Struct, frozen=True, array_like=True):
    """All that is kept of a picture, to search for it and to verify its copies."""

    digest: bytes  # SHA-256 of the file
    model: str  # names the model that made `code` and `layout`
    code: bytes
    layout: bytes
    phash: bytes
    dhash: bytes
    regions: bytes  # 8 bytes each; all zero for a flat region
    sketch: bytes  # JPEG
    width: int
    height: int
    content: Area  # what is left inside the bars
    variance: float  # of grey levels
    edge_density: float  # the share of pixels that lie on an edge
    plain_share: float  # the share that has the colour of the border
    zooms: bytes = b""  # the codes that some small crops of it would have
    askew: bool = False  # its corners are empty, as a rotation leaves them
    closer: bytes = b""  # a JPEG of all of it, bars too; format 2 and most keyframes have none
    flat: bool = False  # a graphic or a document: areas of one colour, with sharp edges
    taken_at: float | None = None  # in seconds, by the camera's own clock

    @property
    def jpeg(self) -> bytes:
        """The best that there is to show of it."""
        return self.closer or self.sketch

    @property
    def is_plain(self) -> bool:
        """An object on a plain ground."""
        return self.plain_share >= PLAIN_SHARE


class Hashes(Struct, frozen=True, array_like=True, gc=False):
    """imagehash's, at `hash_size=16`, as packed bits. Someone's own table may have only one."""

    phash: bytes | None
    dhash: bytes | None

    def is_near(self, other: "Hashes") -> bool:
        """Whether the two are one picture, perhaps in another size or encoding."""
        if not (self.phash and other.phash):
            return False
        apart = int.from_bytes(self.phash) ^ int.from_bytes(other.phash)
        return apart.bit_count() <= SAME_PICTURE_BITS


class Keyframe(Struct, frozen=True, array_like=True):
    """A sample of a video that has a whole fingerprint, so that it can be verified."""

    sample: int
    fingerprint: Fingerprint  # its fixed hashes and zooms are empty


class Footage(Struct, frozen=True, array_like=True):
    """What is kept of a video file. Black and flat frames have no sample."""

    digest: bytes  # SHA-256 of the file
    model: str
    duration_s: float
    interval_s: float  # there is one sample in each
    times: bytes  # of the samples, as little-endian 32-bit floats
    codes: bytes  # of the samples; a repeated frame has the code before it
    keyframes: tuple[Keyframe, ...]

    def timed_keyframes(self) -> list[tuple[float, Keyframe]]:
        return [(unpack_from("<f", self.times, 4 * k.sample)[0], k) for k in self.keyframes]

    def keyframe_near(self, time_s: float) -> Keyframe:
        """There must be one."""
        return min(self.timed_keyframes(), key=lambda each: abs(each[0] - time_s))[1]


class Media(Struct, frozen=True):
    """An upload's thumbnail, its video, or both."""

    picture: Fingerprint | None = None
    footage: Footage | None = None

    @property
    def model(self) -> str:
        either = self.picture or self.footage
        return either.model if either else ""

    @property
    def lacks_closer(self) -> bool:
        """As all from format 2 does."""
        frames = [k.fingerprint for k in self.footage.keyframes] if self.footage else []
        return not any(each and each.closer for each in (self.picture, *frames))

    def renewed_by(self, later: "Media") -> "Media":
        """With the later fingerprint of each file that both have."""
        picture, footage = self.picture, self.footage
        if picture and later.picture and picture.digest == later.picture.digest:
            picture = later.picture
        if footage and later.footage and footage.digest == later.footage.digest:
            footage = later.footage
        return Media(picture, footage)

    @property
    def cover(self) -> Fingerprint | None:
        """What stands for it on a page: the thumbnail, or else a frame from the middle."""
        frames = self.footage.keyframes if self.footage else ()
        return self.picture or (frames[len(frames) // 2].fingerprint if frames else None)
