"""Times ocldetect beside ONNX Runtime on the same cores, and estimates it for other GPUs."""

from __future__ import annotations

import os
import statistics
import sys
import timeit

import numpy as np
import onnxruntime

from .compare import estimates
from .compare.markdown import table

# The two take turns, so that both meet the same load.
ROUNDS = 5
RUNS = 50
CAMERA_SIZE = "640x360"


def race(model: str) -> str:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    # Its threads would otherwise spin on into our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    [source] = session.get_inputs()
    _, _, height, width = source.shape
    feed = {source.name: np.full((1, 3, height, width), 114, np.float32)}
    ours, theirs = [], []
    for _ in range(ROUNDS):
        report = estimates.bench("detect", f"--model={model}", f"--size={width}x{height}", seconds=1)
        ours.append(report["results"][0]["frame_ms"])
        times = timeit.repeat(lambda: session.run(None, feed), number=1, repeat=RUNS)
        theirs.append(1e3 * statistics.median(times))
    one, other = statistics.median(ours), statistics.median(theirs)
    return (
        f"At {width}x{height}, ocldetect on {report['device']['name']} takes {one:.2f} ms with its "
        f"upload, {one / other:.2f} times ONNX Runtime's {other:.2f} ms on the CPU."
    )


def estimate(model: str) -> str:
    rows = []
    for gpu in estimates.GPUS:
        counts = estimates.count(gpu, "detect", f"--model={model}", f"--size={CAMERA_SIZE}")
        rows.append(estimates.table_row(gpu, gpu.name, counts))
    heads = ["GPU", "Size", "Million cycles or instructions", "MB moved", "Launches"]
    heads += ["ms by those", "ms by bytes", "ms by launches", "ms by host", "Bound by", "ms"]
    return f"Estimated, not measured:\n\n{table(heads, rows)}"


if __name__ == "__main__":
    print(race(sys.argv[1]), flush=True)
    print(estimate(sys.argv[1]))
