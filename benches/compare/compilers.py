"""What the real compilers of Mali and Intel GPUs make of dumped programs, with no GPU at hand."""

from __future__ import annotations

import csv
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .scenes import BenchError

MALI_COMPILE = Path(__file__).parents[2] / "packaging" / "mali-compile"
NAME_AND_COUNT = re.compile(r"//\.kernel (\w+).*//\.instCount (\d+)", re.DOTALL)


def output_of(command: Sequence[str | Path], **environment: str) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment, check=False
    )
    if done.returncode:
        raise BenchError(f"{command[0]} failed")
    return done.stdout


def mali_cycles(programs: list[Path]) -> Iterator[tuple[str, float]]:
    """Each kernel's cycles for a work-item on a core, with every loop counted once."""
    for row in csv.DictReader(output_of([MALI_COMPILE, *programs]).splitlines(), delimiter="\t"):
        yield row["kernel"], float(row["cycles"])


def intel_instructions(programs: list[Path]) -> Iterator[tuple[str, float]]:
    """Each kernel's instructions on an N100, with every loop counted once."""
    with tempfile.TemporaryDirectory() as folder:
        for program in programs:
            command = ["ocloc", "compile", "-q", "-device", "adln", "-options", "-cl-std=CL1.2"]
            output_of(
                [*command, "-out_dir", folder, "-file", program],
                IGC_ShaderDumpEnable="1",
                IGC_DumpToCustomDir=folder,
            )
        for assembly in Path(folder).glob("*.asm"):
            found = NAME_AND_COUNT.search(assembly.read_text())
            if found:
                yield found[1], float(found[2])
