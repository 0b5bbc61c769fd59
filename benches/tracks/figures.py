"""From a tracker's answer to a clip's figures."""

from functools import cache

import cv2
import motmetrics
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching

from .clips import Answer, Array, Clip, pictures

Figures = dict[str, float]

CROSSING_F1, MOTA, IDF1 = "Crossing F1", "MOTA", "IDF1"
BOX_F1, FALSE_ALARMS, MISSED = "Box F1", "False alarms", "Visits missed"

# Labels jitter by this share of the width, which is no crossing.
TRUE_DEAD_BAND = 0.005
CROSSING_TOLERANCE_S = 1.0
# MOTChallenge's least intersection over union.
LEAST_OVERLAP = 0.5
# The levels of a mask, as in changedetection.net.
OUTSIDE, UNKNOWN, MOVING = 85, 170, 255
# A box is right if this share of it moves, and this share of that is in no earlier box.
LEAST_MOVING = 0.2
# Objects under this share of the picture need not be found.
LEAST_OBJECT = 0.002
# A shadow or a door may come this long before or after its visitor.
VISIT_MARGIN_S = 3.0


def score(clip: Clip, answer: Answer) -> Figures:
    if clip.has("gt.txt"):
        return {CROSSING_F1: crossing_f1(clip, answer), **identity_figures(clip, answer.rows)}
    if clip.has("masks.mkv"):
        return {BOX_F1: box_f1(clip, answer.rows)}
    return alarm_figures(clip, answer.rows)


def most_pairs(may_pair: Array) -> int:
    if not may_pair.any():
        return 0
    return int((maximum_bipartite_matching(csr_matrix(may_pair)) >= 0).sum())


def crossing_f1(clip: Clip, answer: Answer) -> float:
    true = np.array(clip.answer_of(clip.truth, TRUE_DEAD_BAND).crossings).reshape(-1, 1, 3)
    found = np.array(answer.crossings).reshape(1, -1, 3)
    tolerance = [0, 0, CROSSING_TOLERANCE_S * clip.format[3]]
    may_pair = (abs(true - found) <= tolerance).all(axis=2)
    return 200 * most_pairs(may_pair) / total if (total := sum(may_pair.shape)) else 100.0


def identity_figures(clip: Clip, rows: Array) -> Figures:
    """As MOTChallenge has them. A box on nothing but a row that does not count is left out."""
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for frame in range(1, clip.format[2] + 1):
        true, found = clip.truth[clip.truth[:, 0] == frame], rows[rows[:, 0] == frame]
        overlaps = motmetrics.distances.boxiou(true[:, None, 2:6], found[None, :, 2:6])
        is_match, counts = overlaps >= LEAST_OVERLAP, true[:, 6] != 0
        kept = is_match[counts].any(axis=0) | ~is_match.any(axis=0)
        distances = np.where(is_match, 1 - overlaps, np.nan)[counts][:, kept]
        tally.update(true[counts, 1], found[kept, 1], distances)
    figures = motmetrics.metrics.create().compute(
        tally, metrics=["mota", "idf1"], return_dataframe=False
    )
    return {MOTA: 100 * float(figures["mota"]), IDF1: 100 * float(figures["idf1"])}


@cache
def masks(clip: Clip) -> dict[int, tuple[Array, list[Array]]]:
    """Each labelled frame's mask, and the flat indices of each object in it."""
    [(first, last)] = clip.numbers("range.txt")
    labelled = {}
    for frame, picture in enumerate(pictures(clip.folder / "masks.mkv"), start=1):
        if first <= frame <= last:
            mask = picture[..., 0].copy()
            _, labels, stats, _ = cv2.connectedComponentsWithStats((mask == MOVING).view(np.uint8))
            large = np.flatnonzero(stats[:, cv2.CC_STAT_AREA] > LEAST_OBJECT * mask.size)
            labelled[frame] = mask, [np.flatnonzero(labels == one) for one in large if one]
    return labelled


def box_f1(clip: Clip, rows: Array) -> float:
    """An object is found if right boxes cover half of it."""
    boxes = right = objects = found = 0
    for frame, (mask, shapes) in masks(clip).items():
        boxed = np.zeros(mask.shape, bool)
        for left, top, width, height in rows[rows[:, 0] == frame, 2:6]:
            edges = np.array([left, left + width + 1, top, top + height + 1]).clip(0).astype(int)
            box = slice(*edges[2:]), slice(*edges[:2])
            if 2 * np.count_nonzero(mask[box] == OUTSIDE) >= mask[box].size:
                continue
            moving = mask[box] >= UNKNOWN
            boxes += 1
            if moving.mean() >= LEAST_MOVING and (~boxed[box][moving]).mean() >= LEAST_MOVING:
                right += 1
                boxed[box] = True
        objects += len(shapes)
        found += sum(2 * boxed.flat[shape].sum() >= len(shape) for shape in shapes)
    precision, recall = right / max(boxes, 1), found / max(objects, 1)
    return 200 * precision * recall / (precision + recall) if found else 0.0


def alarm_figures(clip: Clip, rows: Array) -> Figures:
    """Tracks that begin while nobody is there, and visits without a track of their own."""
    starts = np.array([rows[rows[:, 1] == one, 0].min() for one in np.unique(rows[:, 1])])
    visits, margin = clip.numbers("presence.txt"), VISIT_MARGIN_S * clip.format[3]
    during = (starts >= visits[:, :1] - margin) & (starts <= visits[:, 1:] + margin)
    return {FALSE_ALARMS: int((~during.any(axis=0)).sum()), MISSED: len(visits) - most_pairs(during)}
