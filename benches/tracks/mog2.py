"""The usual recipe in OpenCV: MOG2, a cleaned mask, and blobs followed by their middles."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from .clips import Answer, Array, Clip, pictures
from .figures import TRUE_DEAD_BAND

# As flowsentry's defaults: the analysed width, and the least blob as a share of the picture.
WIDTH_PX = 384
LEAST_BLOB = 0.001
# Specks of this size go, and gaps of this size close.
SPECK, GAP = np.ones((2, 2), np.uint8), np.ones((7, 3), np.uint8)
# A blob this many of its own lengths from a prediction is something else.
GATE = 0.6
VELOCITY_GAIN = 0.4
HITS_TO_CONFIRM, FRAMES_TO_LOSE = 3, 10


@dataclass
class Track:
    id: int
    middle: Array
    velocity: Array
    last_frame: int
    hits: int = 1


def blobs(mask: Array) -> Array:
    mask = cv2.morphologyEx(cv2.morphologyEx(mask, cv2.MORPH_OPEN, SPECK), cv2.MORPH_CLOSE, GAP)
    stats: Array = cv2.connectedComponentsWithStats(mask)[2][1:]
    large: Array = stats[stats[:, cv2.CC_STAT_AREA] > LEAST_BLOB * mask.size, :4]
    return large


def follow(clip: Clip) -> Array:
    model, scale = cv2.createBackgroundSubtractorMOG2(), min(1, WIDTH_PX / clip.format[0])
    tracks: list[Track] = []
    rows, ids = [], count(1)
    for frame, picture in enumerate(pictures(clip.video), start=1):
        picture = cv2.resize(picture, (0, 0), fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        # Shadows have the level 127.
        boxes = blobs((model.apply(picture) > 127).view(np.uint8)) / scale
        middles = boxes[:, :2] + boxes[:, 2:] / 2
        tracks = [track for track in tracks if frame - track.last_frame <= FRAMES_TO_LOSE]
        ahead = [one.middle + one.velocity * (frame - one.last_frame) for one in tracks]
        errors = middles - np.reshape(ahead, (-1, 1, 2))
        costs = (np.hypot(*errors.T).T / boxes[:, 2:].max(axis=1)).clip(max=GATE)
        pairs = [pair for pair in zip(*linear_sum_assignment(costs)) if costs[pair] < GATE]
        for index, box in pairs:
            track = tracks[index]
            track.velocity += VELOCITY_GAIN * errors[index, box] / (frame - track.last_frame)
            track.middle, track.last_frame, track.hits = middles[box], frame, track.hits + 1
            if track.hits >= HITS_TO_CONFIRM:
                rows.append([frame, track.id, *boxes[box]])
        new = np.delete(middles, [box for _, box in pairs], axis=0)
        tracks += [Track(next(ids), middle, np.zeros(2), frame) for middle in new]
    return np.reshape(rows, (-1, 6))


def answer(clip: Clip, cache: Path) -> Answer:
    kept = cache / f"{clip.digest}-mog2.npy"
    if not kept.exists():
        np.save(kept, follow(clip))
    return clip.answer_of(np.load(kept), TRUE_DEAD_BAND)
