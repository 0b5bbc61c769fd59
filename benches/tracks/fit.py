"""Fits the tracker's scorers, checks them leave-one-clip-out, and writes their Rust source.

DATA holds clips as for the benchmark, and STORIES the rendered ones. The examples depend on the
scorers that were in use, so build again and repeat until the figures stay.
"""

import argparse
from pathlib import Path

import numpy as np

from ..compare.markdown import table
from . import clips
from .clips import Clip
from .examples import examples, pair_groups, parse, track_groups
from .product import Product
from .scorers import PAIR, TRACK, Examples, Form, Scorer, fit

HEAD = """//! Written by `make fit-tracker`, from `benches/tracks/scorers.py`.

use super::cues::{PairCues, TrackCues};

"""
COLUMNS = ["Clip", "Wrongly passed", "Wrongly held", "Left out: passed", "Held"]
SCORERS = {"TrackCues": (TRACK, track_groups), "PairCues": (PAIR, pair_groups)}
# Beyond this weight for each answer, a clip counts only by the square root of its examples.
MOST_WEIGHT = {"TrackCues": 40.0, "PairCues": 400.0}


def clip_examples(clip: Clip, text: str, cues_type: str) -> Examples | None:
    found = examples(SCORERS[cues_type][1](clip, parse(clip, text, cues_type)))
    if found is not None:
        for same in found.wanted, ~found.wanted:
            found.weight[same] /= np.sqrt(max(1, found.weight[same].sum() / MOST_WEIGHT[cues_type]))
    return found


def errors(scorer: Scorer, found: Examples) -> list[str]:
    """Of the groups that must not pass, and of the whole ones that must: the wrong and all."""
    wrong = scorer.passes(found) != found.wanted
    whole = found.wanted & (found.weight == found.weight[found.wanted].max(initial=0))
    return [f"{wrong[kind].sum()} of {kind.sum()}" for kind in (~found.wanted, whole)]


def left_out(form: Form, stories: list[Examples], real: dict[str, Examples]) -> list[list[str]]:
    everything, rows = fit(form, Examples.joined([*stories, *real.values()])), []
    for name, found in real.items():
        others = [other for other in real.values() if other is not found]
        without = fit(form, Examples.joined(stories + others))
        rows.append([name, *errors(everything, found), *errors(without, found)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of clips")
    add("--stories", type=Path, required=True, help="the folder of rendered clips")
    add("--cache", type=Path, default=Path("target/tracks-cache"), help="for cells")
    add("--out", type=Path, default=Path("tracker/src/score/fitted.rs"))
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    product, sources = Product(args.cache, keep_cells=False), []

    def gather(folder: Path, cues_type: str) -> dict[str, Examples]:
        each = {
            clip.name: clip_examples(clip, product.samples(clip), cues_type)
            for clip in clips.find(folder)
        }
        return {name: found for name, found in each.items() if found is not None}

    for cues_type, (form, _) in SCORERS.items():
        stories, real = list(gather(args.stories, cues_type).values()), gather(args.data, cues_type)
        print(f"{cues_type}\n\n{table(COLUMNS, left_out(form, stories, real))}\n")
        sources.append(fit(form, Examples.joined([*stories, *real.values()])).source(cues_type))
    args.out.write_text(HEAD + "\n".join(sources))


if __name__ == "__main__":
    main()
