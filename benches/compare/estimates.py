"""Estimates for GPUs that are not at hand, from the bytes and launches of their kernels."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from typing import Any

from .markdown import table
from .scenes import BenchError

# Points and block matching are left out: arithmetic, not memory, sets their time.
CASES = ("flow-fast", "flow-balanced", "flow-accurate", "stereo-balanced", "interpolate", "camera")
# Of the memory's bandwidth, which the GPU shares with the CPU and the decoder.
USABLE_SHARE = 0.5
BUDGET_CAMERAS = 16
BUDGET_RATE = 15


@dataclass(frozen=True)
class Gpu:
    name: str
    # The form of the kernels that it would get.
    shape: str
    bytes_per_second: float
    launch_s: float

    def frame_ms(self, row: dict[str, Any]) -> float:
        moving_s = all_bytes(row) / (USABLE_SHARE * self.bytes_per_second)
        return 1e3 * (moving_s + float(row["launches"]) * self.launch_s)


GPUS = (Gpu("Mali-G610", "direct", 25e9, 30e-6), Gpu("Intel N100", "tiles", 26e9, 15e-6))


def all_bytes(row: dict[str, Any]) -> float:
    return float(row["moved_bytes"] + row["uploaded_bytes"] + row["downloaded_bytes"])


def bench(*names: str, **environment: str) -> dict[str, Any]:
    """The report of `flowsentry bench`, for its counts."""
    command = ["flowsentry", "bench", "--json", "--seconds=0", *names]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, env=os.environ | environment, check=False
    )
    if done.returncode:
        raise BenchError("flowsentry bench failed")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def section(gpu: Gpu) -> str:
    results = bench(*CASES, FLOWSENTRY_KERNEL_SHAPE=gpu.shape)["results"]
    rows = [
        [
            row["name"],
            f"{row['width']}x{row['height']}",
            f"{row['launches']:.0f}",
            f"{all_bytes(row) / 1e6:.1f}",
            f"{gpu.frame_ms(row):.1f}",
        ]
        for row in results
    ]
    busy = next(row for row in results if row["name"] == "camera-busy")
    share = BUDGET_CAMERAS * BUDGET_RATE * all_bytes(busy) / gpu.bytes_per_second
    return "\n\n".join(
        [
            f"## Estimate for the {gpu.name}: not measured",
            (
                f"Launches and bytes are counted from the kernels that it would run.\n"
                f"The time assumes {USABLE_SHARE:.0%} of {gpu.bytes_per_second / 1e9:.0f} GB/s "
                f"and {gpu.launch_s * 1e6:.0f} µs a launch.\n"
                f"It leaves out arithmetic and the host's work, so expect more."
            ),
            table(["Case", "Size", "Launches", "MB moved", "Estimated ms"], rows),
            (
                f"{BUDGET_CAMERAS} busy cameras at {BUDGET_RATE} frames a second "
                f"would take an estimated {share:.0%} of its bandwidth."
            ),
        ]
    )
