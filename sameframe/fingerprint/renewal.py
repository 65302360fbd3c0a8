"""Describe stored sketches with another model, fetching nothing."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from sameframe.fingerprint.model import Model, load_model
from sameframe.fingerprint.sketch import read_sketch
from sameframe.schemas.fingerprint import Fingerprint, Footage, Keyframe, Media


def renewed(media: Media, model_file: Path) -> Media:
    model, picture, footage = load_model(model_file), media.picture, media.footage
    return Media(picture and _picture(picture, model), footage and _footage(footage, model))


def _picture(picture: Fingerprint, model: Model) -> Fingerprint:
    code, layout, zooms, _ = model.describe(read_sketch(picture.sketch), zooms=bool(picture.zooms))
    return replace(picture, model=model.name, code=code, layout=layout, zooms=zooms)


def _footage(footage: Footage, model: Model) -> Footage:
    """Only a keyframe has a sketch, so in a long video each sample takes its nearest one's code."""
    frames = [Keyframe(k.sample, _picture(k.fingerprint, model)) for k in footage.keyframes]
    old = np.frombuffer(footage.codes, "V32")
    samples = np.array([frame.sample for frame in frames], int)
    codes = []
    for sample, code in enumerate(old if frames else ()):
        # A held picture has one keyframe, however far away.
        nearest = np.lexsort((np.abs(samples - sample), old[samples] != code))[0]
        codes.append(frames[nearest].fingerprint.code)
    times = footage.times if frames else b""
    return replace(
        footage, model=model.name, times=times, codes=b"".join(codes), keyframes=tuple(frames)
    )
