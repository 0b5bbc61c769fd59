"""flowsentry's answers: from `replay`, and from its cached cells with other parameters."""

import hashlib
import io
import json
import os
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import numpy as np

from .clips import LINES, Answer, Array, Clip, Crossing, crossings

Params = dict[str, float]

# The rules' dead band around a line, as a share of the width.
DEAD_BAND = 0.01


def output(command: list[str], variables: dict[str, str]) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)}: {done.stderr.decode().strip()}")
    return done.stdout.decode()


def table(text: str, columns: int) -> Array:
    if not text:
        return np.empty((0, columns))
    return np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2, usecols=range(columns))


class Product:
    def __init__(self, cache: Path, keep_cells: bool) -> None:
        """With `keep_cells`, a clip is decoded once, and not again when flowsentry is rebuilt."""
        binary = shutil.which("flowsentry")
        if binary is None:
            raise SystemExit("flowsentry is not on PATH")
        self.binary, self.cache, self.keep_cells = Path(binary), cache, keep_cells
        self.replay_cells = str(self.binary.parent / "examples" / "replay_cells")

    @cached_property
    def build(self) -> str:
        return hashlib.sha256(self.binary.read_bytes()).hexdigest()

    def defaults(self) -> Params:
        pairs = (line.split("=") for line in output([self.replay_cells], {}).splitlines())
        return {name: float(value) for name, value in pairs}

    def replayed(self, clip: Clip) -> Path:
        """The folder with the clip's tracks, events and cells."""
        folder = self.cache / f"{clip.digest}-flowsentry"
        stamp = folder / "build"
        if stamp.exists() and (self.keep_cells or stamp.read_text() == self.build):
            return folder
        folder.mkdir(exist_ok=True)
        stamp.unlink(missing_ok=True)
        config = ["[cameras.clip]", f"uri = {json.dumps(str(clip.video.resolve()))}"]
        for index, x in enumerate(LINES):
            config.append(f"lines.{index} = {{ from = [{x}, 1.0], to = [{x}, 0.0] }}")
        (folder / "config.toml").write_text("\n".join(config))
        options = [f"--config={folder / 'config.toml'}", f"--tracks={folder / 'tracks.txt'}"]
        record = {"FLOWSENTRY_TRACKER_RECORD": str(folder / "cells")}
        events = output([str(self.binary), "replay", *options, str(clip.video)], record)
        (folder / "events.jsonl").write_text(events)
        stamp.write_text(self.build)
        return folder

    def answer(self, clip: Clip) -> Answer:
        folder = self.replayed(clip)
        events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
        crossed = [
            Crossing(LINES[int(one["line"])], one["direction"] == "left_to_right", one["frame"] + 1)
            for one in events
            if one["type"] == "line_cross"
        ]
        return Answer(table((folder / "tracks.txt").read_text(), 6), crossed)

    def samples(self, clip: Clip) -> str:
        """What the scorers were asked."""
        return output([self.replay_cells, str(self.replayed(clip) / "cells"), "--samples"], {})

    def answer_with(self, clip: Clip, params: Params) -> Answer:
        """From the cached cells, with the rules and `replay`'s predictions done over here."""
        settings = [f"{name}={value}" for name, value in params.items()]
        command = [self.replay_cells, str(self.replayed(clip) / "cells"), *settings]
        steps, (width, height, frames, rate) = table(output(command, {}), 11), clip.format
        steps[:, 0] = np.round((steps[:, 0] - steps[0, 0]) * rate) + 1
        analysed = np.append(np.unique(steps[:, 0]), frames + 1)
        steps = steps[steps[:, 1] > 0]

        firsts = steps[np.unique(steps[:, 1], return_index=True)[1]]
        seen = steps[steps[:, 2] > 0]
        xs = np.append(firsts[:, 9], seen[:, 3] + seen[:, 5] / 2)
        path = np.vstack([firsts, seen])
        crossed = crossings(path[:, 0], path[:, 1], xs, DEAD_BAND)

        spans = (analysed[np.searchsorted(analysed, seen[:, 0], "right")] - seen[:, 0]).astype(int)
        rows = seen.repeat(spans, axis=0)
        ahead = np.arange(len(rows)) - (spans.cumsum() - spans).repeat(spans)
        rows[:, 0] += ahead
        rows[:, 3:5] += rows[:, 7:9] * ahead[:, None] / rate
        return Answer(np.hstack([rows[:, :2], rows[:, 3:7] * ([width, height] * 2)]), crossed)
