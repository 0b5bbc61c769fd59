"""A clip, its truth, and what a tracker says about it."""

import hashlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

Array = np.ndarray[Any, Any]

# Upright lines, as shares of the picture's width.
LINES = (0.3, 0.5, 0.7)


class Crossing(NamedTuple):
    line: float
    rightwards: bool
    frame: int


class Answer(NamedTuple):
    # Frame (from 1), id, left, top, width and height in pixels.
    rows: Array
    crossings: list[Crossing]


def crossings(frames: Array, ids: Array, xs: Array, dead_band: float) -> list[Crossing]:
    """Where each id gets from one side of a line to the other. `xs` are shares of the width."""
    found = []
    for line in LINES:
        clear = np.flatnonzero(abs(xs - line) > dead_band)
        steps = clear[np.lexsort((frames[clear], ids[clear]))]
        before, after = steps[:-1], steps[1:]
        crossed = (ids[before] == ids[after]) & ((xs[before] > line) != (xs[after] > line))
        found += [Crossing(line, bool(xs[at] > line), int(frames[at])) for at in after[crossed]]
    return found


def pictures(video: Path) -> Iterator[Array]:
    capture = cv2.VideoCapture(str(video))
    while capture.grab():
        yield capture.retrieve()[1]


@dataclass(frozen=True)
class Clip:
    folder: Path
    name: str

    @property
    def video(self) -> Path:
        return self.folder / "video.mp4"

    def has(self, truth: str) -> bool:
        return (self.folder / truth).exists()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.video.read_bytes()).hexdigest()[:16]

    @cached_property
    def format(self) -> tuple[int, int, int, float]:
        """Width, height, frames, and frames a second."""
        capture = cv2.VideoCapture(str(self.video))
        if not capture.isOpened():
            raise SystemExit(f"{self.video} cannot be read as a video")
        sizes = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_COUNT
        width, height, frames = (int(capture.get(size)) for size in sizes)
        return width, height, frames, capture.get(cv2.CAP_PROP_FPS)

    @cached_property
    def truth(self) -> Array:
        """The rows of `gt.txt`, with whether each counts in the last column."""
        path = self.folder / "gt.txt"
        return np.loadtxt(path, delimiter=",", ndmin=2, usecols=range(7), encoding="utf-8-sig")

    def numbers(self, file: str) -> Array:
        """The pairs of frame numbers in a file."""
        text = (self.folder / file).read_text(encoding="utf-8-sig")
        return np.array(text.split(), int).reshape(-1, 2)

    def answer_of(self, rows: Array, dead_band: float) -> Answer:
        """Boxes, with the crossings of their middles."""
        middles = (rows[:, 2] + rows[:, 4] / 2) / self.format[0]
        return Answer(rows, crossings(rows[:, 0], rows[:, 1], middles, dead_band))

    def copies(self, cache: Path) -> list["Clip"]:
        """Few crossings decide a clip's figure, so it is steadier over these."""
        either = False, True
        return [self.copy(mirrored, backwards, cache) for mirrored in either for backwards in either]

    def copy(self, mirrored: bool, backwards: bool, cache: Path) -> "Clip":
        filters = ["hflip"] * mirrored + ["reverse"] * backwards
        if not filters:
            return self
        copy = Clip(cache / "-".join([self.digest, *filters]), self.name)
        if not copy.has("gt.txt"):
            copy.folder.mkdir(parents=True, exist_ok=True)
            encode = ["-vf", ",".join(filters), "-crf", "16", "-preset", "veryfast"]
            command = ["ffmpeg", "-v", "error", "-y", "-i", str(self.video), *encode]
            subprocess.run([*command, str(copy.video)], check=True)
            (width, _, frames, _), truth = self.format, self.truth.copy()
            if mirrored:
                truth[:, 2] = width - truth[:, 2] - truth[:, 4]
            if backwards:
                truth[:, 0] = frames + 1 - truth[:, 0]
            np.savetxt(copy.folder / "gt.txt", truth, fmt="%g", delimiter=",")
        return copy


def find(data: Path) -> list[Clip]:
    clips = [Clip(video.parent, video.parent.name) for video in sorted(data.rglob("video.mp4"))]
    clips = [clip for clip in clips if any(map(clip.has, ["gt.txt", "masks.mkv", "presence.txt"]))]
    if not clips:
        raise SystemExit(f"{data} has no folder with a video.mp4 and its truth; see --help")
    return clips
