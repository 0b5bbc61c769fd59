"""What an element and an OpenCV function have in common here."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from .scenes import Array

# From two pictures to the result. In a video, each call's first is the second of the call before.
Step: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Contender:
    name: str
    is_ours: bool
    # Begins a stream. It is given the number of disparities, which only stereo heeds.
    begin: Callable[[int], AbstractContextManager[Step]]
