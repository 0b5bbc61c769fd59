"""Frames a second in all, for several pipelines in one process that share the device."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

from .markdown import table
from .scenes import SIZE, BenchError

ELEMENT = "oclflow quality=fast grid=4"
PIPELINES = (1, 4, 16, 64)
MOTION_PX = 3
# A run this short is all start-up, which is taken off a longer one.
START_FRAMES = 4
MIN_TIMED_S = 0.5


def write_frames(folder: Path) -> None:
    noise = np.random.default_rng(1).integers(0, 256, (SIZE[1] // 4, SIZE[0] // 4), np.uint8)
    picture = cv2.resize(noise, SIZE, interpolation=cv2.INTER_CUBIC)
    for index in range(2):
        np.roll(picture, index * MOTION_PX, axis=1).tofile(folder / f"{index}.gray")


def playing_s(folder: Path, pipelines: int, frames: int) -> float:
    line = (
        f"multifilesrc location=%d.gray loop=true stop-index=1 num-buffers={frames} "
        f"! rawvideoparse format=gray8 width={SIZE[0]} height={SIZE[1]} ! queue max-size-buffers=2 "
        f"! {ELEMENT} ! oclmetasink format=flo location=/dev/null"
    )
    command = ["gst-launch-1.0", *line.split() * pipelines]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    ended = re.search(r"ended after (\d+):(\d+):([\d.]+)", done.stdout)
    if done.returncode or not ended:
        raise BenchError(done.stderr.strip())
    return 3600 * int(ended[1]) + 60 * int(ended[2]) + float(ended[3])


def frames_a_second(folder: Path, pipelines: int) -> float:
    start_s = playing_s(folder, pipelines, START_FRAMES)
    frames = max(1024 // pipelines, 1)
    while (spent_s := playing_s(folder, pipelines, START_FRAMES + frames) - start_s) < MIN_TIMED_S:
        frames *= 4
    return pipelines * frames / spent_s


def section() -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_frames(Path(folder))
        rates = [frames_a_second(Path(folder), pipelines) for pipelines in PIPELINES]
    rows = [
        [str(pipelines), f"{rate:.0f}", f"{rate / rates[0]:.2f}x"]
        for pipelines, rate in zip(PIPELINES, rates, strict=True)
    ]
    heads = ["Pipelines", "Frames a second in all", "Against one"]
    return f"## Pipelines of `{ELEMENT}` in one process\n\n{table(heads, rows)}"
