"""What the tracker's scorers were asked about a clip, with the right answers from its truth."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from .clips import Array, Clip
from .figures import UNKNOWN, VISIT_MARGIN_S, masks
from .scorers import Examples

# What a false alarm and a missed visit cost, and a missed object.
FALSE_ALARM_WEIGHT, VISIT_WEIGHT, OBJECT_WEIGHT = 6.0, 40.0, 8.0
# A nuisance that comes within this logarithm of the least travel might do it on another day.
NEAR_MISS = -0.5
# The intersection over union from which a box is an object's.
ON_OBJECT = 0.35
# A shadow or a bag beside an object should get no track of its own, but is not quite a part of it.
STRAY_WEIGHT = 0.3
# Each frame in which an object has no track yet costs this, for so many frames.
DELAY_WEIGHT, DELAY_FRAMES = 0.4, 8


class Sample(NamedTuple):
    frame: int
    # Two boxes of left, top, right and bottom, in pixels of the video.
    boxes: Array
    cues: dict[str, float]


# Rows of cues, whether one of them should pass, and how much that counts.
Group = tuple[list[Sample], bool, float]


def parse(clip: Clip, text: str, cues_type: str) -> list[Sample]:
    """The lines of `replay_cells --samples` that have such cues."""
    width, height, _, rate = clip.format
    samples = []
    for line in text.splitlines():
        head, found, cues = line.partition(cues_type)
        if found:
            time_s, *corners = map(float, head.split())
            boxes = np.reshape(corners, (2, 4)) * [width, height, width, height]
            values = {name: float(value) for name, value in re.findall(r"(\w+): ([^, ]+)", cues)}
            samples.append(Sample(round(time_s * rate) + 1, boxes, values))
    return samples


@cache
def true_boxes(clip: Clip, frame: int) -> Array | None:
    """The corners of the objects in a frame, or None where they are not known."""
    if clip.has("gt.txt"):
        boxes = clip.truth[clip.truth[:, 0] == frame, 2:6]
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    if not clip.has("masks.mkv") or frame not in masks(clip):
        return None
    mask, shapes = masks(clip)[frame]
    places = [np.unravel_index(shape, mask.shape) for shape in shapes]
    return np.reshape([[x.min(), y.min(), x.max() + 1, y.max() + 1] for y, x in places], (-1, 4))


def shares(box: Array, objects: Array) -> tuple[Array, Array, Array]:
    """For each object: the share of the box in it, its share in the box, and their IoU."""
    sides = np.minimum(box[2:], objects[:, 2:]) - np.maximum(box[:2], objects[:, :2])
    shared = sides.clip(0).prod(axis=1)
    own, areas = (box[2:] - box[:2]).prod(), (objects[:, 2:] - objects[:, :2]).prod(axis=1)
    return shared / own, shared / areas, shared / (own + areas - shared)


def is_object(clip: Clip, sample: Sample) -> bool | None:
    """None for a part of an object, and where the truth does not say."""
    objects, box = true_boxes(clip, sample.frame), sample.boxes[1]
    if objects is None:
        return None
    inside, _, overlap = shares(box, objects)
    if (overlap >= ON_OBJECT).any():
        return True
    if clip.has("masks.mkv"):
        left, top, right, bottom = box.clip(0).astype(int)
        under = masks(clip)[sample.frame][0][top:bottom, left:right]
        return None if ((under > 0) & (under != UNKNOWN)).any() else False
    # Those who label people leave out far ones, birds and reflections.
    return False if clip.has("rendered") and (inside < ON_OBJECT / 2).all() else None


def has_travelled(sample: Sample) -> bool:
    """Nothing else is confirmed, so nothing else need pass."""
    return sample.cues["progress"] >= 0


def track_groups(clip: Clip, samples: list[Sample]) -> Iterable[Group]:
    """No frame of a nuisance may pass. Some frame of an object must, and the sooner the better."""
    tracks = defaultdict(list)
    if clip.has("presence.txt"):
        margin = VISIT_MARGIN_S * clip.format[3]
        for first, last in clip.numbers("presence.txt"):
            during = [one for one in samples if first <= one.frame <= last]
            yield list(filter(has_travelled, during)), True, VISIT_WEIGHT
            samples = [one for one in samples if not first - margin <= one.frame <= last + margin]
    for sample in samples:
        verdict = False if clip.has("presence.txt") else is_object(clip, sample)
        tracks[sample.boxes[0].tobytes()].append((sample, verdict))
    for track in tracks.values():
        on_object = [sample for sample, verdict in track if verdict and has_travelled(sample)]
        if all(verdict is False for _, verdict in track):
            yield (
                [one for one, _ in track if one.cues["progress"] > NEAR_MISS],
                False,
                FALSE_ALARM_WEIGHT,
            )
        elif on_object:
            yield on_object, True, OBJECT_WEIGHT
            for frames in range(1, min(len(on_object), DELAY_FRAMES)):
                yield on_object[:frames], True, DELAY_WEIGHT


def pair_groups(clip: Clip, samples: list[Sample]) -> Iterable[Group]:
    """Two parts pass if they are one object."""
    for sample in samples:
        objects = true_boxes(clip, sample.frame)
        if objects is None or not len(objects):
            continue
        (in_a, of_a, iou_a), (in_b, of_b, iou_b) = (shares(box, objects) for box in sample.boxes)
        if iou_a.argmax() != iou_b.argmax() and min(iou_a.max(), iou_b.max()) >= ON_OBJECT:
            yield [sample], False, 1.0
        elif (np.minimum(in_a, in_b) > 0.4).any() and (np.maximum(of_a, of_b) > 0.5).sum() < 2:
            yield [sample], True, 1.0
        elif min(iou_a.max(), iou_b.max()) < ON_OBJECT / 4 and max(iou_a.max(), iou_b.max()) > 0.5:
            yield [sample], True, STRAY_WEIGHT


def examples(groups: Iterable[Group]) -> Examples | None:
    kept = [group for group in groups if group[0]]
    if not kept:
        return None
    rows = [sample.cues for samples, _, _ in kept for sample in samples]
    return Examples(
        {name: np.array([row[name] for row in rows]) for name in rows[0]},
        np.repeat(np.arange(len(kept)), [len(samples) for samples, _, _ in kept]),
        np.array([wanted for _, wanted, _ in kept]),
        np.array([weight for _, _, weight in kept]),
    )
