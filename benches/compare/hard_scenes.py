"""Rendered pairs with what makes flow hard: large motion, thin limbs, blur, fog and exposure."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Pair: TypeAlias = tuple[str, Array, Array, Array]

PHOTOGRAPHS = (
    "building.jpg",
    "fruits.jpg",
    "leuvenA.jpg",
    "aero1.jpg",
    "home.jpg",
    "squirrel_cls.jpg",
    "messi5.jpg",
    "aero3.jpg",
    "baboon.jpg",
    "stuff.jpg",
    "butterfly.jpg",
)
SIZE = (768, 384)
TEXTURE_PX = 512
# Renderings over which an open shutter is averaged.
SHUTTER_STEPS = 7


@dataclass(frozen=True)
class Layer:
    """A flat cut-out, and for each time the homography that puts it into the frame."""

    picture: Array
    cover: Array
    placing: Callable[[float], Array]

    def seen(self, plane: Array, time: float) -> Array:
        placed: Array = cv2.warpPerspective(plane, self.placing(time), SIZE)
        return placed


class Stage:
    """Layers from the back to the front."""

    def __init__(self, samples: Path, seed: int) -> None:
        self.samples = samples
        self.random = np.random.default_rng(seed)
        self.layers: list[Layer] = []

    def add(
        self, placing: Callable[[float], Array], cover: Array | None = None, *, side_px: float = 0
    ) -> None:
        """`side_px` is about the size at which it appears, so that it does not alias."""
        photograph = cv2.imread(str(self.samples / self.random.choice(PHOTOGRAPHS)), 0)
        picture = cv2.resize(photograph, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_AREA)
        if 0 < side_px < TEXTURE_PX:
            picture = cv2.GaussianBlur(picture, (0, 0), 0.4 * TEXTURE_PX / side_px)
        shade = self.random.uniform(0.4, 1) * picture.astype(np.float32)
        self.layers.append(Layer(shade, np.ones_like(shade) if cover is None else cover, placing))

    def drift(
        self, centre: Array, side_px: float, shift_px: Array, turn: float
    ) -> Callable[[float], Array]:
        """A steady shift, with a turn and a zoom of up to `turn` radians and its like."""
        angle, zoom = self.random.uniform(-turn, turn, 2)

        def placing(time: float) -> Array:
            scale = side_px / TEXTURE_PX * (1 + time * zoom)
            matrix = cv2.getRotationMatrix2D((TEXTURE_PX / 2,) * 2, np.degrees(time * angle), scale)
            matrix[:, 2] += centre + time * shift_px - TEXTURE_PX / 2
            return np.vstack([matrix, [0, 0, 1]])

        return placing

    def figure(self) -> Array:
        """The cover of a body with thin limbs."""
        cover = np.zeros((TEXTURE_PX,) * 2, np.float32)
        middle = (TEXTURE_PX // 2,) * 2
        axes = self.random.uniform(0.25, 0.7, 2) * TEXTURE_PX
        cv2.ellipse(cover, (middle, axes, self.random.uniform(0, 180)), 1, cv2.FILLED)
        for end in self.random.integers(20, TEXTURE_PX - 20, (4, 2)).tolist():
            cv2.line(cover, middle, end, 1, int(self.random.integers(10, 40)))
        return cover

    def instant(self, time: float) -> Array:
        shown = np.zeros(SIZE[::-1], np.float32)
        for layer in self.layers:
            shown *= 1 - layer.seen(layer.cover, time)
            shown += layer.seen(layer.picture * layer.cover, time)
        return shown

    def flow(self) -> Array:
        places = np.dstack(list(np.indices(SIZE[::-1])[::-1])).astype(np.float32)
        flow: Array = np.full_like(places, np.nan)
        for layer in self.layers:
            motion = layer.placing(1) @ np.linalg.inv(layer.placing(0))
            inside = layer.seen(layer.cover, 0) > 0.5
            flow[inside] = (cv2.perspectiveTransform(places, motion) - places)[inside]
        return flow

    def pair(self, name: str, shutter: float = 0, fog: float = 0, gain: float = 1) -> Pair:
        """`shutter` is in frames, `fog` the most of the picture that it hides."""
        frames = []
        mist = cv2.resize(self.random.uniform(0.3, 1, (4, 7)), SIZE, interpolation=cv2.INTER_CUBIC)
        noise_grey = self.random.uniform(0.3, 2)
        for time in (0, 1):
            moments = np.linspace(-0.5, 0.5, SHUTTER_STEPS) * shutter if shutter else [0]
            shown = np.mean([self.instant(time + moment) for moment in moments], axis=0)
            shown += fog * np.clip(mist, 0, 1) * (170 - shown)
            shown = shown * gain**time + self.random.normal(0, noise_grey, shown.shape)
            frames.append(np.rint(shown).clip(0, 255).astype(np.uint8))
        return name, frames[0], frames[1], self.flow()


def film(samples: Path, seed: int, reach_px: float) -> Stage:
    """Figures of all sizes that move by up to `reach_px`, before a panning background."""
    stage = Stage(samples, seed)
    uniform = stage.random.uniform
    pan_px = uniform(-0.3, 0.3, 2) * reach_px
    stage.add(stage.drift(np.divide(SIZE, 2), 1.25 * SIZE[0], pan_px, reach_px / 2000))
    for side_px in (480, 320, 240, 160, 100, 60):
        shift_px = pan_px + uniform(-0.8, 0.8, 2) * [1, 0.5] * reach_px
        placing = stage.drift(uniform(0.1, 0.9, 2) * SIZE, side_px, shift_px, reach_px / 400)
        stage.add(placing, stage.figure(), side_px=2 * side_px)
    return stage


def drive(samples: Path, seed: int, step_m: float) -> Stage:
    """A camera that drives `step_m` along a street, past walls and parked things."""
    stage = Stage(samples, seed)
    uniform = stage.random.uniform
    lens = np.array([[480, 0, (SIZE[0] - 1) / 2], [0, 480, 0.4 * SIZE[1]], [0, 0, 1]])
    turn = uniform(-1, 1, 3) * [0.004, 0.02, 0.003]

    def board(corner_m: list[float], across_m: list[float], down_m: list[float]) -> None:
        def placing(time: float) -> Array:
            origin = np.subtract(corner_m, [0, 0, time * step_m])
            plane = np.column_stack([np.divide([across_m, down_m], TEXTURE_PX).T, origin])
            homography: Array = lens @ cv2.Rodrigues(time * turn)[0] @ plane
            return homography

        stage.add(placing, side_px=960 * max(map(abs, across_m + down_m)) / (corner_m[2] + 4))

    board([-80, -40, 70], [160, 0, 0], [0, 100, 0])
    for near_m, length_m in ((28, 42), (10, 18), (2, 8)):
        board([-9, 1.6, near_m], [18, 0, 0], [0, 0, length_m])
        for side_m in (-uniform(5, 9), uniform(4, 9)):
            board([side_m, -7, near_m], [0, 0, length_m], [0, 8.6, 0])
    for distance_m in (22, 14, 9):
        board([uniform(-5, 3), 0.1, distance_m], [1.8, 0, 0], [0, 1.5, 0])
    return stage


def pairs(samples: Path, seed: int = 0) -> Iterator[Pair]:
    """A name, two frames and the true flow, which is NaN where it is unknown."""
    yield film(samples, seed, 8).pair("film-8")
    yield film(samples, seed + 1, 20).pair("film-20-fog", shutter=0.3, fog=0.7)
    yield film(samples, seed + 2, 40).pair("film-40-blur", shutter=0.5)
    yield film(samples, seed + 3, 60).pair("film-60")
    yield film(samples, seed + 4, 100).pair("film-100-fog", shutter=0.25, fog=0.5)
    yield drive(samples, seed + 5, 0.4).pair("drive-slow", gain=1.1)
    yield drive(samples, seed + 6, 0.9).pair("drive-fast", shutter=0.1, gain=0.93)
