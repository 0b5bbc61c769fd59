"""Scores and times the elements beside OpenCV, prints Markdown and draws a plot."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import cv2

from . import estimates, jobs, plot, scenes, streams
from .markdown import table

ESTIMATES = "estimates"
STREAMS = "streams"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parts = [*(job.name for job in jobs.JOBS), STREAMS, ESTIMATES]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with "
        + ", ".join(f"{kind}/*/{{{','.join(it[:3])}}}" for kind, it in scenes.FILES.items()),
    )
    parser.add_argument("--plot", type=Path, required=True, help="the picture to write")
    arguments = parser.parse_args()
    if arguments.data and not any((arguments.data / kind).is_dir() for kind in scenes.FILES):
        parser.error(f"{arguments.data} has none of the folders {', '.join(scenes.FILES)}")
    return arguments


def section(job: jobs.Job, results: list[jobs.Result], scene_count: int) -> str:
    rows = [
        [
            f"{'flowsentry' if result.contender.is_ours else 'OpenCV'} {result.contender.name}",
            *(f"{figure:.3g}" if figure < 100 else f"{figure:.0f}" for figure in result.figures),
            f"{result.frame_ms:.2f}",
        ]
        for result in results
    ]
    return f"## {job.name}, {scene_count} scenes\n\n" + table(["", *job.figures, "ms"], rows)


def main() -> None:
    arguments = parse_arguments()
    wanted = [job for job in jobs.JOBS if job.name in arguments.only]
    loaded = {kind: scenes.load(kind, arguments.data) for kind in {job.data for job in wanted}}
    device = estimates.bench("camera-still")["device"]
    source = "the data folder" if arguments.data else "opencv-doc's samples and generated scenes"
    title = (
        f"flowsentry on {device['name']}; "
        f"OpenCV {cv2.__version__} on {len(os.sched_getaffinity(0))} CPU cores.\n"
        f"Errors on {source}; times at {scenes.SIZE[0]}x{scenes.SIZE[1]}, "
        f"stereo with {jobs.TIMED_DISPARITIES} disparities."
    )
    print(title, flush=True)

    outcomes = []
    for job in wanted:
        if not loaded[job.data]:
            print(f"\n## {job.name}: no scenes in {arguments.data / job.data}")
            continue
        results = [jobs.run(job, contender, loaded[job.data]) for contender in job.contenders]
        print(f"\n{section(job, results, len(loaded[job.data]))}", flush=True)
        outcomes.append((job, results))
    if outcomes:
        plot.draw(outcomes, title, arguments.plot)
    if STREAMS in arguments.only:
        print(f"\n{streams.section()}", flush=True)
    if ESTIMATES in arguments.only:
        for gpu in estimates.GPUS:
            print(f"\n{estimates.section(gpu)}", flush=True)


try:
    main()
except (scenes.BenchError, OSError) as error:
    sys.exit(f"compare: {error}")
