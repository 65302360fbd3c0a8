"""The hashes that someone's own imagehash code would have made of a picture.

Ours are of the picture inside its bars. Theirs are often of the whole file, or of YouTube's
`hqdefault`, which puts black bars on everything to make it 4:3. Bars change half of a hash's bits.
"""

import imagehash
import numpy as np
from PIL import Image

from sameframe.fingerprint.sketch import read_sketch
from sameframe.schemas.fingerprint import Area, Fingerprint, Hashes

SIDE = 256  # of the canvas; bars are then placed to within a quarter of a pHash's pixel
NO_BARS = 0.98  # of the area


def hashes_of(image: Image.Image) -> Hashes:
    grey = image.convert("L")
    both = imagehash.phash(grey, 16), imagehash.dhash(grey, 16)
    return Hashes(*(np.packbits(each.hash).tobytes() for each in both))


def framings(picture: Fingerprint) -> list[Hashes]:
    """Trimmed; with its own bars; and boxed as 4:3. The last two are redrawn from the sketch."""
    sketch = Image.fromarray(read_sketch(picture.sketch)).convert("L")
    left, top, right, bottom = picture.content
    wide = (picture.width * (right - left)) / (picture.height * (bottom - top)) / (4 / 3)
    across, down = (1 - min(1, wide)) / 2, (1 - min(1, 1 / wide)) / 2
    # What was trimmed from around an object on a plain ground is more of that ground.
    ground = int(np.median(np.asarray(sketch)[:, [0, -1]])) if picture.is_plain else 0
    frames = [(picture.content, ground), ((across, down, 1 - across, 1 - down), 0)]
    redrawn = [_framed(sketch, area, grey) for area, grey in frames if _share(area) < NO_BARS]
    return [Hashes(picture.phash, picture.dhash), *map(hashes_of, redrawn)]


def _share(area: Area) -> float:
    left, top, right, bottom = area
    return (right - left) * (bottom - top)


def _framed(sketch: Image.Image, area: Area, grey: int) -> Image.Image:
    left, top, right, bottom = (round(edge * SIDE) for edge in area)
    canvas = Image.new("L", (SIDE, SIDE), grey)
    canvas.paste(sketch.resize((max(1, right - left), max(1, bottom - top))), (left, top))
    return canvas
