"""Random search over the tracker's parameters, judged leave-one-clip-out."""

import numpy as np

from .figures import BOX_F1, CROSSING_F1, FALSE_ALARMS, IDF1, MISSED, MOTA, Figures
from .product import Params

# Points of merit for a unit of each figure. Silence is the product's first promise.
WEIGHTS = {CROSSING_F1: 1.0, MOTA: 0.5, IDF1: 0.5, BOX_F1: 1.0, FALSE_ALARMS: -10.0, MISSED: -5.0}
# The standard deviation of the logarithm of a parameter's factor.
SPREAD = 0.2


def candidates(start: Params, names: list[str], count: int) -> list[Params]:
    """`start`, and `count` sets in which the parameters `names` are scaled at random."""
    factors = np.random.default_rng(1).lognormal(0, SPREAD, (count, len(names)))
    varied = [{name: start[name] * factor for name, factor in zip(names, row)} for row in factors]
    return [start, *(start | changes for changes in varied)]


def best(trials: list[dict[str, Figures]], without: str | None = None) -> int:
    """The index of the trial that does best on all clips but one."""

    def merit(trial: dict[str, Figures]) -> float:
        clips = [figures for name, figures in trial.items() if name != without]
        return sum(WEIGHTS[name] * value for figures in clips for name, value in figures.items())

    return int(np.argmax([merit(trial) for trial in trials]))


def left_out(trials: list[dict[str, Figures]]) -> dict[str, Figures]:
    """Each clip's figures under the parameters that the other clips chose."""
    return {name: trials[best(trials, without=name)][name] for name in trials[0]}
