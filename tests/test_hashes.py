import imagehash
import numpy as np

from sameframe.demo.scenes import scene
from sameframe.matching.distances import distance
from tests.pictures import fingerprint_of


def test_the_fixed_hashes_are_those_of_imagehash():
    gaps = []
    for picture in map(scene, range(30)):
        ours = fingerprint_of(picture)
        if ours.content == (0, 0, 1, 1):
            theirs = imagehash.phash(picture, 16), imagehash.dhash(picture, 16)
            packed = (np.packbits(each.hash).tobytes() for each in theirs)
            gaps.append([*map(distance, (ours.phash, ours.dhash), packed)])
    assert len(gaps) > 10
    assert (np.median(gaps, axis=0) <= 4).all()
    assert np.max(gaps) <= 16
