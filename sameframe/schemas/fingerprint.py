"""What is kept of a picture."""

from msgspec import Struct

CODE_BITS = 256
MODEL_SIDE = 96  # the model sees the picture squashed to this square
GRID = 6  # the layout has GRID x GRID cells
CELL_BITS = 64
LAYOUT_BYTES = GRID * GRID * CELL_BITS // 8
REGIONS = 8  # the whole picture, and seven parts of it

Area = tuple[float, float, float, float]  # left, top, right and bottom, as shares of a picture


class Fingerprint(Struct, frozen=True, array_like=True):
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
