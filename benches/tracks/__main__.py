"""Scores the tracker beside OpenCV's MOG2.

DATA holds a folder for each clip, with video.mp4 and one kind of truth:

  gt.txt                 MOTChallenge rows, frames from 1; a row with 0 in column 7 is ignored
  masks.mkv, range.txt   changedetection.net's masks, and the first and last frame that has one
  presence.txt           the first and last frame of each visit, one visit a line

The first run decodes each clip and caches its cells, about 200 kB a frame. --set and --search then
run only the tracker.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean

from ..compare.markdown import table
from . import clips, mog2, search
from .clips import Answer, Clip
from .figures import FALSE_ALARMS, MISSED, Figures, score
from .product import Product

Scores = dict[str, Figures]


def setting(text: str) -> tuple[str, float]:
    name, value = text.split("=")
    return name, float(value)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of clips")
    add("--cache", type=Path, default=Path("target/tracks-cache"), help="for cells and copies")
    add("--copies", action="store_true", help="average gt.txt clips over mirrored, reversed copies")
    add("--set", type=setting, nargs="+", default=[], metavar="NAME=VALUE", help="other parameters")
    add("--vary", nargs="+", default=[], metavar="NAME", help="the parameters to search over")
    add("--search", type=int, default=20, metavar="N", help="sets of them to try (default: 20)")
    return parser.parse_args()


def scores(copies: list[list[Clip]], answer: Callable[[Clip], Answer]) -> Scores:
    def mean_figures(same: list[Clip]) -> Figures:
        each = [score(clip, answer(clip)) for clip in same]
        return {name: mean(figures[name] for figures in each) for name in each[0]}

    with ThreadPoolExecutor(2) as pool:
        return dict(zip([same[0].name for same in copies], pool.map(mean_figures, copies)))


def print_table(columns: dict[str, Scores]) -> None:
    first, rows = next(iter(columns.values())), []
    for figure in search.WEIGHTS:
        names = [name for name in first if figure in first[name]]
        values = [[column[name][figure] for column in columns.values()] for name in names]
        if values:
            is_count = figure in (FALSE_ALARMS, MISSED)
            total = [sum(one) if is_count else mean(one) for one in zip(*values)]
            for name, row in [*zip(names, values), ("all" if is_count else "mean", total)]:
                rows.append([figure, name, *(f"{one:.{0 if is_count else 1}f}" for one in row)])
    print(table(["Figure", "Clip", *columns], rows))


def main() -> None:
    args = arguments()
    args.cache.mkdir(parents=True, exist_ok=True)
    copies = [
        clip.copies(args.cache) if args.copies and clip.has("gt.txt") else [clip]
        for clip in clips.find(args.data)
    ]
    product = Product(args.cache, keep_cells=bool(args.set or args.vary))
    if not product.keep_cells:
        peer = partial(mog2.answer, cache=args.cache)
        print_table({"flowsentry": scores(copies, product.answer), "MOG2": scores(copies, peer)})
        return

    defaults = product.defaults()
    if unknown := {*dict(args.set), *args.vary} - set(defaults):
        raise SystemExit(f"no parameter is called {', '.join(unknown)}; see tracker/src/params.rs")
    sets = search.candidates(defaults | dict(args.set), args.vary, args.search if args.vary else 0)
    trials = [scores(copies, partial(product.answer_with, params=params)) for params in sets]
    if not args.vary:
        print_table({"From the cache": trials[0]})
        return
    best = search.best(trials)
    print_table({"Start": trials[0], "Left out": search.left_out(trials), "Best": trials[best]})
    print("\nBest on all clips:", *(f"{name}={sets[best][name]:.3g}" for name in args.vary))


main()
