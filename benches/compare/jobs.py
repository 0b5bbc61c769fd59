"""Who competes in each job, and how error and time are measured."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, median

import cv2
import numpy as np

from . import elements, peers
from .contender import Contender
from .scenes import SIZE, Array, Scene

QUALITIES = ("fast", "balanced", "accurate")
TIMED_DISPARITIES = 128
TIMING_BUDGET_S = 1.0


@dataclass(frozen=True)
class Job:
    name: str
    # The kind of scene.
    data: str
    # The first is the one that is plotted.
    figures: tuple[str, ...]
    score: Callable[[Array, Array], tuple[float, ...]]
    contenders: list[Contender]


@dataclass(frozen=True)
class Result:
    contender: Contender
    # Each is the mean over the scenes.
    figures: list[float]
    frame_ms: float


def run(job: Job, contender: Contender, scenes: list[Scene]) -> Result:
    scores = []
    for scene in scenes:
        with contender.begin(16 * (int(np.nanmax(scene.truth)) // 16 + 1)) as step:
            scores.append(job.score(step(scene.first, scene.second), scene.truth))
    figures = [fmean(column) for column in zip(*scores, strict=True)]
    return Result(contender, figures, frame_ms(contender, scenes[0], job.data != "stereo"))


def frame_ms(contender: Contender, scene: Scene, is_video: bool) -> float:
    """The median wall time, from pixels in memory to the result in memory."""
    pair = [cv2.resize(picture, SIZE) for picture in (scene.first, scene.second)]
    times: list[float] = []
    with contender.begin(TIMED_DISPARITIES) as step:
        # The first call, which allocates, is not counted.
        while len(times) < 3 or sum(times[1:]) < TIMING_BUDGET_S:
            start = time.perf_counter()
            step(*pair)
            times.append(time.perf_counter() - start)
            if is_video:
                pair.reverse()
    return 1e3 * median(times[1:])


def known(errors: Array) -> Array:
    return np.extract(~np.isnan(errors), errors)


def distances(flow: Array, truth: Array) -> Array:
    return known(np.linalg.norm(np.nan_to_num(flow) - truth, axis=-1))


def percent_over(errors: Array, limit: float) -> float:
    return 100 * float(np.mean(errors > limit)) if errors.size else 100.0


def score_flow(flow: Array, truth: Array) -> tuple[float, ...]:
    return (float(distances(flow, truth).mean()),)


def score_blocks(flow: Array, truth: Array) -> tuple[float, ...]:
    return (percent_over(distances(flow, truth), 1),)


def score_points(points: Array, truth: Array) -> tuple[float, ...]:
    """A row of `points` is where one starts and how far it moves."""
    last = np.array(truth.shape[1::-1]) - 1
    columns, rows = np.rint(points[:, :2]).astype(int).clip(0, last).T
    errors = distances(points[:, 2:], truth[rows, columns])
    return percent_over(errors, 0.5), float(np.sum(errors <= 0.5))


def score_stereo(disparity: Array, truth: Array) -> tuple[float, ...]:
    """A hole takes the farther of the nearest values in its row."""

    def from_left(values: Array) -> Array:
        columns = np.where(np.isfinite(values), np.arange(values.shape[1]), 0)
        return np.take_along_axis(values, np.maximum.accumulate(columns, axis=1), axis=1)

    filled = np.minimum(from_left(disparity), from_left(disparity[:, ::-1])[:, ::-1])
    return (percent_over(known(np.abs(filled - truth)), 2),)


def score_interpolation(middle: Array, truth: Array) -> tuple[float, ...]:
    error = math.sqrt(np.mean((middle.astype(float) - truth) ** 2))
    return error, 20 * math.log10(255 / error) if error else math.inf


def at_each_quality(make: Callable[[str, str], Contender]) -> list[Contender]:
    return [make(quality, f"quality={quality}") for quality in QUALITIES]


JOBS = [
    Job(
        "flow",
        "flow",
        ("mean end-point error, px",),
        score_flow,
        at_each_quality(elements.flow) + peers.FLOW,
    ),
    Job(
        "stereo",
        "stereo",
        ("pixels off by over 2 px, %",),
        score_stereo,
        [*at_each_quality(elements.stereo), elements.stereo("csbp", "algorithm=csbp")]
        + peers.STEREO,
    ),
    Job(
        "interpolation",
        "interp",
        ("RMS error, grey levels", "PSNR, dB"),
        score_interpolation,
        at_each_quality(elements.interpolation) + peers.INTERPOLATION,
    ),
    Job(
        "points",
        "flow",
        ("points off by over 0.5 px, %", "points within 0.5 px"),
        score_points,
        at_each_quality(elements.points) + peers.POINTS,
    ),
    Job(
        "block-match",
        "flow",
        ("pixels off by over 1 px, %",),
        score_blocks,
        [elements.flow("bm", "algorithm=bm"), *peers.BLOCK_MATCH],
    ),
]
