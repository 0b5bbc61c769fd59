"""OpenCV on the CPU, with all its threads."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from itertools import product
from typing import Any

import cv2
import numpy as np

from .contender import Contender, Step
from .scenes import Array

# As the defaults of oclflow.
MAX_POINTS = 1000
SEARCH_WINDOW = 21
BLOCK_WINDOW = 7


def peer(name: str, make: Callable[[int], Step]) -> Contender:
    return Contender(name, False, lambda disparities: nullcontext(make(disparities)))


def dense(name: str, create: Callable[[], Any]) -> Contender:
    def make(_disparities: int) -> Step:
        solver = create()
        return lambda first, second: solver.calc(first, second, None)

    return peer(name, make)


def dis(preset: str) -> Any:
    return cv2.DISOpticalFlow_create(getattr(cv2, f"DISOPTICAL_FLOW_PRESET_{preset.upper()}"))


def pyramid_lucas_kanade(first: Array, second: Array) -> Array:
    starts = cv2.goodFeaturesToTrack(first, MAX_POINTS, qualityLevel=0.01, minDistance=7)
    if starts is None:
        return np.zeros((0, 4))
    ends, found, _ = cv2.calcOpticalFlowPyrLK(first, second, starts, None)
    followed: Array = np.dstack([starts, ends - starts])[found == 1]
    return followed


def box_filter_search(first: Array, second: Array) -> Array:
    """OpenCV 4 has no block matching for flow, so this is the full search from its filters."""
    reach, (height, width) = SEARCH_WINDOW // 2, first.shape
    padded = cv2.copyMakeBorder(second, *[reach] * 4, cv2.BORDER_REPLICATE)
    shifts = np.array(list(product(range(-reach, reach + 1), repeat=2)))
    shifts = shifts[np.argsort((shifts**2).sum(axis=1), kind="stable")]
    least, best = np.full(first.shape, 0xFFFF, np.uint16), np.zeros(first.shape, np.int16)
    for index, (left, top) in enumerate(shifts + reach):
        difference = cv2.absdiff(first, padded[top : top + height, left : left + width])
        cost = cv2.boxFilter(difference, cv2.CV_16U, (BLOCK_WINDOW,) * 2, normalize=False)
        np.putmask(best, cost < least, index)
        cv2.min(cost, least, least)
    flow: Array = shifts[best]
    return flow


def matcher(name: str, create: Callable[[int], Any]) -> Contender:
    def make(disparities: int) -> Step:
        solver = create(disparities)

        def step(left: Array, right: Array) -> Array:
            # Without a margin, OpenCV leaves out as many columns as there are disparities.
            margin = (0, 0, disparities, 0, cv2.BORDER_REPLICATE)
            steps = solver.compute(*(cv2.copyMakeBorder(it, *margin) for it in (left, right)))
            steps = steps[:, disparities:]
            return np.where(steps < 0, np.float32(np.inf), steps * np.float32(1 / 16))

        return step

    return peer(name, make)


def semi_global(disparities: int, mode: int) -> Any:
    block = 3
    return cv2.StereoSGBM_create(
        numDisparities=disparities,
        blockSize=block,
        P1=8 * block**2,
        P2=32 * block**2,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=mode,
    )


def blend(first: Array, second: Array) -> Array:
    middle: Array = cv2.addWeighted(first, 0.5, second, 0.5, 0)
    return middle


def warp_by_dis(_disparities: int) -> Step:
    solver = dis("medium")

    def halfway(source: Array, target: Array) -> Array:
        places = np.dstack(list(np.indices(source.shape, np.float32)[::-1]))
        places -= solver.calc(source, target, None) / 2
        moved: Array = cv2.remap(source, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        return moved

    return lambda first, second: blend(halfway(first, second), halfway(second, first))


FLOW = [
    dense("DIS ultrafast", lambda: dis("ultrafast")),
    dense("DIS fast", lambda: dis("fast")),
    dense("DIS medium", lambda: dis("medium")),
    dense("Farneback", cv2.FarnebackOpticalFlow_create),
    dense("TV-L1", cv2.optflow.DualTVL1OpticalFlow_create),
]
POINTS = [peer("corners and PyrLK", lambda _: pyramid_lucas_kanade)]
BLOCK_MATCH = [peer("box filter search", lambda _: box_filter_search)]
STEREO = [
    matcher("BM", lambda count: cv2.StereoBM_create(count, 11)),
    matcher("SGBM 3-way", lambda count: semi_global(count, cv2.STEREO_SGBM_MODE_SGBM_3WAY)),
    matcher("SGBM", lambda count: semi_global(count, cv2.STEREO_SGBM_MODE_SGBM)),
]
INTERPOLATION = [peer("blend", lambda _: blend), peer("DIS medium and remap", warp_by_dis)]
