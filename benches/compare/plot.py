"""Error against time, a panel for each job."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from .jobs import Job, Result

COLUMNS = 3
STYLES = {True: ("flowsentry", "#0b63c4", "o"), False: ("OpenCV, CPU", "#c4560b", "s")}


def draw(outcomes: list[tuple[Job, list[Result]]], title: str, path: Path) -> None:
    columns = min(COLUMNS, len(outcomes))
    rows = -(-len(outcomes) // columns)
    figure = Figure(figsize=(max(4.4 * columns, 8), 3.6 * rows + 0.6), layout="constrained")
    figure.suptitle(title, fontsize=11)
    for index, (job, results) in enumerate(outcomes):
        panel = figure.add_subplot(rows, columns, index + 1)
        for is_ours, (label, colour, marker) in STYLES.items():
            side = [result for result in results if result.contender.is_ours == is_ours]
            side.sort(key=lambda result: result.frame_ms)
            places = [(result.frame_ms, result.figures[0]) for result in side]
            panel.plot(*zip(*places, strict=True), marker, color=colour, label=label)
            for rank, (result, place) in enumerate(zip(side, places, strict=True)):
                # Neighbours take turns above and below, so that their names do not collide.
                panel.annotate(
                    result.contender.name,
                    place,
                    xytext=(0, -12 if (rank + is_ours) % 2 else 6),
                    textcoords="offset points",
                    horizontalalignment="center",
                    fontsize=8,
                    color=colour,
                )
        panel.set(title=job.name, xlabel="ms a frame", ylabel=job.figures[0], xscale="log")
        times = [result.frame_ms for result in results]
        panel.set_xlim(min(times) / 3.2, max(times) * 3.2)
        panel.set_ylim(0, 1.15 * max(result.figures[0] for result in results) or 1)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if index == 0:
            panel.legend(loc="lower left", fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
