"""Estimates for GPUs that are not at hand, from what their kernels move, launch and compile to."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import compilers
from .markdown import table

CASES = (
    "flow-fast",
    "flow-balanced",
    "flow-accurate",
    "points",
    "stereo-balanced",
    "interpolate",
    "camera-busy",
    "camera-still",
)
# Of the memory's bandwidth, which the GPU shares with the CPU and the decoder.
USABLE_SHARE = 0.5
# One core that copies cached memory.
HOST_BYTES_PER_SECOND = 4e9
BUDGET_CAMERAS = 16
BUDGET_RATE = 15


@dataclass(frozen=True)
class Gpu:
    name: str
    # The form of the kernels that it would get.
    shape: str
    bytes_per_second: float
    launch_s: float
    # What its compiler counts, and how many of those the whole GPU gets through.
    unit: str
    units_per_second: float
    count: Callable[[list[Path]], Iterator[tuple[str, float]]]


# Four cores at 1 GHz.
MALI = Gpu("Mali-G610", "direct", 25e9, 30e-6, "cycles", 4e9, compilers.mali_cycles)
# 24 execution units of 8 lanes at 750 MHz.
N100 = Gpu("Intel N100", "tiles", 26e9, 15e-6, "instructions", 144e9, compilers.intel_instructions)
# Intel's compiler is not built for every machine.
GPUS = (MALI, N100) if shutil.which("ocloc") else (MALI,)


@dataclass(frozen=True)
class Counts:
    """For one frame of a case."""

    size: str
    launches: float
    moved_bytes: float
    host_bytes: float
    units: float

    def limits_ms(self, gpu: Gpu) -> dict[str, float]:
        all_bytes = self.moved_bytes + self.host_bytes
        return {
            gpu.unit: 1e3 * self.units / gpu.units_per_second,
            "bytes": 1e3 * all_bytes / (USABLE_SHARE * gpu.bytes_per_second),
            "launches": 1e3 * self.launches * gpu.launch_s,
            "host": 1e3 * self.host_bytes / HOST_BYTES_PER_SECOND,
        }

    def frame_ms(self, gpu: Gpu) -> float:
        """A kernel computes while it moves bytes; launches and the host's copies come on top."""
        limits = self.limits_ms(gpu)
        return max(limits[gpu.unit], limits["bytes"]) + limits["launches"] + limits["host"]


def bench(*arguments: str, seconds: float = 0, **environment: str) -> dict[str, Any]:
    """The report of `flowsentry bench`, for its counts."""
    command = ["flowsentry", "bench", "--json", f"--seconds={seconds}", *arguments]
    report: dict[str, Any] = json.loads(compilers.output_of(command, **environment))
    return report


def count(gpu: Gpu, *arguments: str) -> Counts:
    with tempfile.TemporaryDirectory() as folder:
        report = bench(
            *arguments, FLOWSENTRY_KERNEL_SHAPE=gpu.shape, FLOWSENTRY_KERNEL_DUMP=folder
        )
        # Of a kernel that is compiled in several forms, the dearest counts.
        units = dict(sorted(gpu.count(sorted(Path(folder).glob("*.cl")))))
    [row] = report["results"]
    launched = [kernel for kernel in row["kernels"] if kernel["item_turns"]]
    return Counts(
        size=f"{row['width']}x{row['height']}",
        launches=row["launches"],
        moved_bytes=row["moved_bytes"],
        host_bytes=row["uploaded_bytes"] + row["downloaded_bytes"],
        units=sum(kernel["item_turns"] * units[kernel["name"]] for kernel in launched),
    )


def table_row(gpu: Gpu, case: str, counts: Counts) -> list[str]:
    limits = counts.limits_ms(gpu)
    amounts = [counts.units / 1e6, (counts.moved_bytes + counts.host_bytes) / 1e6]
    return [
        case,
        counts.size,
        *(f"{amount:.1f}" for amount in [*amounts, counts.launches]),
        *(f"{ms:.2f}" for ms in limits.values()),
        max(limits, key=limits.__getitem__),
        f"{counts.frame_ms(gpu):.1f}",
    ]


def section(gpu: Gpu) -> str:
    counts = {case: count(gpu, case) for case in CASES}
    busy = counts["camera-busy"]
    heads = ["Case", "Size", f"Million {gpu.unit}", "MB moved", "Launches"]
    heads += [*(f"ms by {limit}" for limit in busy.limits_ms(gpu)), "Bound by", "Estimated ms"]
    share = BUDGET_CAMERAS * BUDGET_RATE * busy.frame_ms(gpu) / 1e3
    return "\n\n".join(
        [
            f"## Estimate for the {gpu.name}: not measured",
            (
                f"The counts are of the kernels that it would run: {gpu.unit} are its compiler's, "
                f"times work-items and the turns of each kernel's main loop.\n"
                f"The times assume {gpu.units_per_second / 1e9:.0f} billion {gpu.unit} a second, "
                f"{USABLE_SHARE:.0%} of {gpu.bytes_per_second / 1e9:.0f} GB/s, "
                f"{gpu.launch_s * 1e6:.0f} µs a launch, and a host that copies frames and results "
                f"at {HOST_BYTES_PER_SECOND / 1e9:.0f} GB/s.\n"
                f"Decoding and the tracker are left out."
            ),
            table(heads, [table_row(gpu, case, counts[case]) for case in CASES]),
            (
                f"{BUDGET_CAMERAS} busy cameras at {BUDGET_RATE} frames a second "
                f"would take an estimated {share:.0%} of its time."
            ),
        ]
    )
