"""Verify two videos: line them up, then compare a few frames that fall on each line.

Two takes before one fixed camera agree frame by frame, so how things move is compared too.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from sameframe.matching.distances import all_distances, distance
from sameframe.matching.verify.align import into
from sameframe.matching.verify.overlap import inverse, open_sketch, warped
from sameframe.matching.verify.pictures import aligned, verify_pair
from sameframe.matching.verify.timeline import INSTANT_S, Line, Times, Track, line_up
from sameframe.media.decode import Pixels
from sameframe.schemas.evidence import Comparison, Segment, Stretch, Timeline
from sameframe.schemas.fingerprint import Fingerprint, Footage, Keyframe

# What counts as the same movement. Chosen by judgement, not measured.
# `test_takes_before_one_fixed_camera` depends on MOVED_LEVELS.
MOVED_LEVELS = 10  # a change of grey that re-encoding does not make
MOVED_SHARE = 0.002  # of the picture; a speaker's lips are about this
NEW_SCENE = 0.6  # the share of the picture that changes, when no camera is fixed
ALIKE = 0.35  # of one video's change, which the other must show in the same direction

# Which keyframes are compared. Chosen by judgement, not measured.
PAIRS, FEWEST_PAIRS = 4, 2  # for a segment that is the whole of a video, and for the shortest
TRIES = 2  # in each part of a segment, since a pair may be some frames apart
CLEAR, UNSWAPPED = 0.9, 0.5  # clarity, and the likelihood of a swap, that need no second try
CONFIRMING = 0.5  # agreement, of one pair at least, for a segment to stand
SLACK_S, STILL_SLACK_S = 0.35, 1.0  # from the line, for a pair of keyframes
AT_ONCE_S = 0.06
FARTHEST_BITS = 96


def shared_motion(pairs: Sequence[tuple[Fingerprint, Fingerprint]]) -> float | None:
    """The share of what moves between verified moments that moves alike; None if nothing moves."""
    scores: list[float] = []
    for first, second in pairwise(pairs):
        matrix = aligned(first[0], first[1])
        if matrix is None:
            continue
        onto = open_sketch(first[1].sketch)
        ours = [warped(_regridded(p[0], first[0]), matrix, onto) for p in (first, second)]
        theirs = [_regridded(p[1], first[1]) for p in (first, second)]
        ones = np.ones_like(open_sketch(first[0].sketch).grey)
        inside = cv2.warpPerspective(ones, matrix, onto.grey.shape[::-1]) > 0
        a, b = (
            cv2.blur(cv2.subtract(frames[0], frames[1], dtype=cv2.CV_32F), (3, 3))[inside]
            for frames in (ours, theirs)
        )
        if min(np.mean(np.abs(change) > MOVED_LEVELS) for change in (a, b)) > NEW_SCENE:
            scores.append(1.0)  # no fixed camera: both pairs agree, and all between them changed
            continue
        # Subtitles move in one of the two alone, so the better direction counts.
        shares = [
            float(np.mean(y[moving] / x[moving] > ALIKE))
            for x, y in ((a, b), (b, a))
            if (moving := np.abs(x) > MOVED_LEVELS).size and moving.mean() > MOVED_SHARE
        ]
        scores += [max(shares)] if shares else []
    return round(float(np.median(scores)), 2) if scores else None


def _regridded(frame: Fingerprint, like: Fingerprint) -> Pixels:
    """One frame's sketch on the grid of another of its video, which may be trimmed otherwise."""
    source, target = open_sketch(frame.sketch), open_sketch(like.sketch)
    if frame.content == like.content and source.grey.shape == target.grey.shape:
        return source.grey
    matrix = target.from_unit @ inverse(into(like.content)) @ into(frame.content) @ source.to_unit
    return warped(source.grey, matrix, target)


class _Pair(NamedTuple):
    own: Fingerprint
    other: Fingerprint
    comparison: Comparison | None


def as_footage(picture: Fingerprint) -> Footage:
    """A still is a video of one sample."""
    keyframes = (Keyframe(0, picture),)
    return Footage(picture.digest, picture.model, 0, 0, bytes(4), picture.code, keyframes)


def verify_footage(own: Footage, other: Footage) -> Timeline | None:
    if not (own.keyframes and other.keyframes):
        return None
    tracks = Track(own), Track(other)
    stretches, anchors = [], []
    for line in _still_line(*tracks) if not own.duration_s else line_up(*tracks):
        pairs = list(_verified_pairs(*tracks, line))
        good = [
            pair for pair in pairs if pair.comparison and pair.comparison.agreement >= CONFIRMING
        ]
        if good:
            inside = tracks[0].within(*line[:2]), tracks[1].within(*line[2:])
            weights = (float(t.weights[mask].sum()) for t, mask in zip(tracks, inside, strict=True))
            segment = Segment(*(round(value, 2) for value in line))
            stretches.append(
                Stretch(
                    segment, next(weights), next(weights), tuple(pair.comparison for pair in pairs)
                )
            )
            anchors += good
    if not stretches:
        return None
    stretches.sort(key=lambda stretch: stretch.segment.start_s)
    return Timeline(
        identical=own.digest == other.digest,
        stretches=tuple(stretches),
        own_weight=float(tracks[0].weights.sum()),
        other_weight=float(tracks[1].weights.sum()),
        own_s=round(own.duration_s, 2),
        other_s=round(other.duration_s, 2),
        contested_s=round(_contested_s(*tracks, stretches), 2),
        motion=shared_motion([(pair.own, pair.other) for pair in anchors]),
        code=min(distance(pair.own.code, pair.other.code) for pair in anchors),
    )


def _still_line(still: Track, video: Track) -> list[Line]:
    samples = [keyframe.sample for keyframe in video.footage.keyframes]
    time = float(video.times[samples][all_distances(still.codes, video.codes[samples]).argmin()])
    return [Line(0, 0, time, time)]


def _shown(track: Track) -> tuple[Times, Times]:
    """From when to when each keyframe's picture is on screen."""
    holds = track.fresh.cumsum()
    held = holds[[keyframe.sample for keyframe in track.footage.keyframes]]
    first, last = np.searchsorted(holds, held), np.searchsorted(holds, held, "right") - 1
    return track.times[first], track.times[last]


def _verified_pairs(own: Track, other: Track, line: Line) -> Iterator[_Pair]:
    """The closest keyframes in each part of a segment."""
    (start, end), (other_start, other_end) = _shown(own), _shown(other)
    rows = np.flatnonzero((end >= line.start_s - INSTANT_S) & (start <= line.end_s + INSTANT_S))
    if not len(rows):
        return
    apart = np.maximum(
        other_start - line.at(end[rows])[:, None], line.at(start[rows])[:, None] - other_end
    )
    ours, theirs = ([keyframe.sample for keyframe in t.footage.keyframes] for t in (own, other))
    distances = all_distances(own.codes[ours][rows], other.codes[theirs]).astype(float)
    slack_s = (
        max(SLACK_S, min(own.interval_s, other.interval_s)) if own.interval_s else STILL_SLACK_S
    )
    distances[(apart > slack_s) | (distances > FARTHEST_BITS)] = np.inf
    closer = [[bool(k.fingerprint.closer) for k in t.footage.keyframes] for t in (own, other)]
    at_once = np.outer(np.array(closer[0])[rows], closer[1]) & (apart <= AT_ONCE_S)
    distances[at_once] -= FARTHEST_BITS  # these can be given a second look, so they come first
    usable = np.flatnonzero(np.isfinite(distances.min(1)))
    share = (line.end_s - line.start_s) / max(
        INSTANT_S, min(own.footage.duration_s, other.footage.duration_s)
    )
    count = min(len(usable), max(FEWEST_PAIRS, round(PAIRS * min(1, share))))
    for part in np.array_split(usable, count) if count else []:
        tried = []
        for place in np.argsort(distances[part], axis=None, kind="stable")[:TRIES].tolist():
            row, column = divmod(place, len(theirs))
            if np.isfinite(distances[part[row], column]):
                a = own.footage.keyframes[rows[part[row]]].fingerprint
                b = other.footage.keyframes[column].fingerprint
                tried.append(pair := _Pair(a, b, verify_pair(a, b)))
                found = pair.comparison
                if found and found.clarity >= CLEAR and (found.swapped or 0) < UNSWAPPED:
                    break
        yield max(tried, key=_closeness)


def _closeness(pair: _Pair) -> float:
    return pair.comparison.agreement + pair.comparison.clarity if pair.comparison else 0


def _contested_s(own: Track, other: Track, stretches: list[Stretch]) -> float:
    """For how long each has footage of its own in the same place: not added or cut, but other."""
    edges = (
        [(stretch.segment.start_s, stretch.segment.end_s) for stretch in stretches],
        sorted(
            (stretch.segment.other_start_s, stretch.segment.other_end_s) for stretch in stretches
        ),
    )
    gaps = []
    for track, spans in zip((own, other), edges, strict=True):
        around = pairwise([(-np.inf, -np.inf), *spans, (np.inf, np.inf)])
        counts = [track.within(a[1] + 2 * INSTANT_S, b[0] - 2 * INSTANT_S).sum() for a, b in around]
        # One sample in a gap is within the doubt of where a segment ends.
        gaps.append((np.array(counts) - 1).clip(0) * track.interval_s)
    return float(np.minimum(*gaps).sum())
