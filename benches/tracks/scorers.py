"""The form of the tracker's two scorers, how they are fitted, and their Rust source.

A scorer is a product of logistic factors. Each factor has a few cues, and each cue may only count
the way that its sign here says, which keeps a small set of examples from teaching nonsense.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from .clips import Array


class Factor(NamedTuple):
    meaning: str
    # The cues that can only speak for it, and those that can only speak against it.
    pro: str
    contra: str

    def sign(self, cue: str) -> int:
        return (cue in self.pro.split()) - (cue in self.contra.split())


Form = dict[str, Factor]

TRACK: Form = {
    "is_body": Factor(
        "it is a body that travels",
        "progress beyond_swing duration sweep growth expansion thickness fill is_usual is_new",
        "clutter sway extent",
    ),
    "has_lasted": Factor(
        "it is no insect, drop or chance",
        "steadiness hits duration fill thickness sweep is_usual",
        "speed clutter",
    ),
    "is_no_sway": Factor(
        "it is no branch, flag or screen",
        "travel beyond_swing sweep duration growth expansion thickness fill"
        " is_new has_entered is_usual",
        "sway swing sway_share clutter broadside extent",
    ),
    "is_no_light": Factor("it is no light or shadow", "outline", "showing by_light"),
}
PAIR: Form = {
    "have_one_shape": Factor(
        "they are not two side by side",
        "best_shape sliver new_inside inside is_cut_off",
        "beside gap notch same_height same_pixels breadth part_height were_two",
    ),
    "have_one_height": Factor(
        "they are not one above the other",
        "whole_height stacked new_inside",
        "gap gap_above notch_above same_pixels part_height were_two",
    ),
    "move_as_one": Factor(
        "they go the same way",
        "new_inside is_cut_off",
        "shear own_shear beside same_height same_pixels breadth part_height",
    ),
}

# Where the examples say nothing, each cue counts this much for a standard deviation, the way of its
# sign. RIDGE is how hard it is pulled there.
PRIOR, RIDGE = 0.3, 2.5e-4
# A group of examples is judged by about its best one: this is how sharply.
SHARPNESS = 4.0


@dataclass
class Examples:
    """Rows of cues in groups. A group is right if it is `wanted` and one row passes, or none does."""

    cues: dict[str, Array]
    # For each row, ascending from 0.
    group: Array
    # For each group.
    wanted: Array
    weight: Array

    @staticmethod
    def joined(parts: list["Examples"]) -> "Examples":
        firsts = np.cumsum([0, *(len(part.wanted) for part in parts)])
        return Examples(
            {name: np.concatenate([part.cues[name] for part in parts]) for name in parts[0].cues},
            np.concatenate([part.group + first for part, first in zip(parts, firsts)]),
            np.concatenate([part.wanted for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    @property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.group, prepend=-1))


@dataclass
class Scorer:
    form: Form
    names: list[str]
    # A row for each cue and a last one for the bias; a column for each factor.
    weights: Array

    def passes(self, examples: Examples) -> Array:
        """For each group, whether a row is more likely than not."""
        rows = np.column_stack(
            [*(examples.cues[name] for name in self.names), np.ones(len(examples.group))]
        )
        likelihoods = np.exp(log_expit(rows @ self.weights).sum(axis=1))
        return np.asarray(np.maximum.reduceat(likelihoods, examples.starts) >= 0.5)

    def source(self, cues_type: str) -> str:
        functions = []
        for (name, (meaning, _, _)), column in zip(self.form.items(), self.weights.T.round(2)):
            terms = [
                f"        {'-' if weight < 0 else '+'} {abs(weight):.2f} * cues.{cue}\n"
                for cue, weight in zip(self.names, column)
                if weight
            ]
            head = (
                f"/// The log-odds that {meaning}.\npub(super) fn {name}(cues: &{cues_type}) -> f32"
            )
            functions.append(f"{head} {{\n    {column[-1]:.2f}\n{''.join(terms)}}}\n")
        return "\n".join(functions)


def fit(form: Form, examples: Examples) -> Scorer:
    """Multiple-instance logistic regression, by L-BFGS within the signs."""
    names = list(examples.cues)
    rows = np.column_stack(list(examples.cues.values()))
    mean, deviation = rows.mean(axis=0), np.maximum(rows.std(axis=0), 0.15)
    rows = np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])
    signs = np.array([[factor.sign(name) for factor in form.values()] for name in names])
    ranges = {1: (0, None), -1: (None, 0), 0: (0, 0)}
    bounds = [*(ranges[sign] for sign in signs.flat), *[(None, None)] * len(form)]
    group, starts, wanted = examples.group, examples.starts, examples.wanted
    weight = examples.weight / examples.weight.sum()

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, len(form))
        factors = log_expit(rows @ weights)
        log_yes = np.minimum(factors.sum(axis=1), -1e-9)
        no = -np.expm1(log_yes)
        odds = log_yes - np.log(no)
        top = np.maximum.reduceat(odds, starts)
        shares = np.exp(SHARPNESS * (odds - top[group]))
        sums = np.add.reduceat(shares, starts)
        margin = np.where(wanted, 1, -1) * (top + np.log(sums) / SHARPNESS)
        # Bounded, so that the few examples whose truth is wrong do not decide.
        right = np.exp(log_expit(margin))
        floor = np.where(wanted, 0.01, 0.002)
        slope = -weight * np.where(wanted, 1, -1) * right * (1 - right) / (right + floor)
        by_row = slope[group] * shares / sums[group] / no
        gradient = rows.T @ (by_row[:, None] * -np.expm1(factors))
        gradient[:-1] += 2 * RIDGE * (weights[:-1] - PRIOR * signs)
        total = (
            -weight @ np.log(right + floor) + RIDGE * ((weights[:-1] - PRIOR * signs) ** 2).sum()
        )
        return float(total), gradient.ravel()

    start = np.vstack([PRIOR * signs, np.ones(len(form))]).ravel()
    best = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 120}
    )
    weights = best.x.reshape(-1, len(form))
    weights[:-1] /= deviation[:, None]
    weights[-1] -= mean @ weights[:-1]
    return Scorer(form, names, weights)
