"""Grey pictures with their truth: from a data folder, or made from `opencv-doc`'s samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from . import hard_scenes

Array: TypeAlias = NDArray[Any]

SAMPLES = Path("/usr/share/doc/opencv-doc/examples/data")
SIZE = (640, 480)
PHOTOGRAPHS = ("building.jpg", "fruits.jpg", "graf1.png", "leuvenA.jpg", "aero1.jpg")
NOISE_GREY = 1.5
# Middlebury's mark for a vector that nobody knows.
UNKNOWN_FLOW = 1e9


class BenchError(Exception):
    """A fault in the data or the set-up, with its cure."""


@dataclass(frozen=True)
class Scene:
    """Two frames, or a left and a right view. The truth is NaN where it is unknown."""

    name: str
    first: Array
    second: Array
    truth: Array

    def __post_init__(self) -> None:
        if not self.first.shape == self.second.shape == self.truth.shape[:2]:
            raise BenchError(f"the pictures and the truth of {self.name} differ in size")
        if np.isnan(self.truth).all():
            raise BenchError(f"the truth of {self.name} is unknown everywhere")


def load(kind: str, data: Path | None) -> list[Scene]:
    """The scenes of `flow`, `stereo` or `interp`. A data folder need not have each."""
    if data is None:
        return list(MADE[kind]())
    first, second, truth, read_truth = FILES[kind]
    return [
        Scene(str(at), grey(at / first), grey(at / second), read_truth(at / truth))
        for at in sorted((data / kind).glob("[!.]*"))
        if at.is_dir()
    ]


def checked(values: Array | None, path: Path) -> Array:
    if values is None or not values.size:
        raise BenchError(f"{path} is missing or damaged")
    return values


def grey(path: Path) -> Array:
    luma: Array = cv2.cvtColor(checked(cv2.imread(str(path)), path), cv2.COLOR_BGR2GRAY)
    return luma


def read_flow(path: Path) -> Array:
    flow = checked(cv2.readOpticalFlow(str(path)), path)
    return np.where(np.abs(flow).max(axis=2, keepdims=True) < UNKNOWN_FLOW, flow, np.nan)


def read_disparity(path: Path) -> Array:
    steps = checked(cv2.imread(str(path), cv2.IMREAD_ANYDEPTH), path)
    if steps.dtype != np.uint16:
        raise BenchError(f"{path} must have 16 bits, with 256 to a pixel of disparity")
    return np.where(steps > 0, steps / 256, np.nan)


class Collage:
    """Cut-outs of photographs before another, each with an affine motion of its own."""

    def __init__(self, seed: int, reach_px: float, *, stereo: bool = False) -> None:
        self.random = np.random.default_rng(seed)
        self.layers: list[tuple[Array, Array, Array]] = []
        for depth in range(len(PHOTOGRAPHS)):
            name = PHOTOGRAPHS[(seed + depth) % len(PHOTOGRAPHS)]
            picture = cv2.resize(grey(SAMPLES / name), SIZE, interpolation=cv2.INTER_AREA)
            # From (x, y, 1) to the distance moved from one frame to the next.
            motion = self.random.uniform(-1, 1, (2, 3)) * reach_px
            motion /= [3 * SIZE[0], 3 * SIZE[1], 1.5]
            if stereo:
                # Nearer layers shift further to the left, and nothing shifts down.
                motion *= [[0.2], [0.0]]
                motion[0, 2] = -reach_px * (depth + 1) / len(PHOTOGRAPHS)
            self.layers.append((picture, self.outline(depth), motion))

    def outline(self, depth: int) -> Array:
        cover = np.full(SIZE[::-1], 255 if depth == 0 else 0, np.uint8)
        centre = self.random.uniform(0.25, 0.75, 2) * SIZE
        axes = self.random.uniform(0.15, 0.4, 2) * SIZE
        cv2.ellipse(cover, (centre, axes, self.random.uniform(0, 180)), 255, cv2.FILLED)
        return cover / 255

    def frame(self, time: float) -> Array:
        shown = np.zeros(SIZE[::-1])
        for picture, cover, motion in self.layers:
            moved, share = (
                cv2.warpAffine(
                    plane,
                    np.eye(2, 3) + time * motion,
                    SIZE,
                    flags=quality,
                    borderMode=cv2.BORDER_REFLECT,
                )
                for plane, quality in [(picture, cv2.INTER_LANCZOS4), (cover, cv2.INTER_LINEAR)]
            )
            shown += share * (moved - shown)
        shown += self.random.normal(0, NOISE_GREY, shown.shape)
        return np.rint(shown).clip(0, 255).astype(np.uint8)

    def flow(self) -> Array:
        rows, columns = np.indices(SIZE[::-1])
        places = np.dstack([columns, rows, np.ones_like(rows)])
        flow = np.zeros((*SIZE[::-1], 2))
        for _, cover, motion in self.layers:
            flow[cover > 0] = places[cover > 0] @ motion.T
        return flow

    def scene(self, truth: Array) -> Scene:
        return Scene("a collage", self.frame(0), self.frame(1), truth)


def made_flow() -> Iterator[Scene]:
    for seed, reach_px in enumerate([3, 6, 10, 16]):
        collage = Collage(seed, reach_px)
        yield collage.scene(collage.flow())
    for pair in hard_scenes.pairs(SAMPLES):
        yield Scene(*pair)


def made_stereo() -> Iterator[Scene]:
    left, right = (cv2.pyrDown(grey(SAMPLES / f"aloe{eye}.jpg")) for eye in "LR")
    truth = grey(SAMPLES / "aloeGT.png")[::2, ::2] / 2
    yield Scene("aloe", left, right, np.where(truth > 0, truth, np.nan))
    for seed, reach_px in enumerate([40, 90]):
        collage = Collage(seed, reach_px, stereo=True)
        yield collage.scene(-collage.flow()[..., 0])


def made_interpolation() -> Iterator[Scene]:
    for seed, reach_px in enumerate([6, 16]):
        collage = Collage(seed, reach_px)
        yield collage.scene(collage.frame(0.5))
    path = SAMPLES / "vtest.avi"
    video = cv2.VideoCapture(str(path))
    frames = [checked(video.read()[1], path) for _ in range(43)]
    for start in (10, 40):
        first, middle, last = (cv2.cvtColor(it, cv2.COLOR_BGR2GRAY) for it in frames[start:][:3])
        yield Scene(path.name, first, last, middle)


FILES: dict[str, tuple[str, str, str, Callable[[Path], Array]]] = {
    "flow": ("frame0.png", "frame1.png", "flow.flo", read_flow),
    "stereo": ("left.png", "right.png", "disparity.png", read_disparity),
    "interp": ("frame0.png", "frame1.png", "middle.png", grey),
}
MADE = {"flow": made_flow, "stereo": made_stereo, "interp": made_interpolation}
