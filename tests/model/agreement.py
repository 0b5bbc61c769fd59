"""Checks that ocldetect gives ONNX Runtime's boxes with real weights, in every kernel shape."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

# Rows of left, top, right, bottom and score.
Boxes = NDArray[np.float64]

VIDEO = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")
FRAMES = range(0, 780, 65)
STRIDES = (8, 16, 32)
THRESHOLD = 0.3
SAME_OBJECT_IOU = 0.5
# Boxes above this score must agree within these.
COMPARED_SCORE = 0.5
MAX_ERROR_PX = 1.0
MAX_SCORE_ERROR = 0.02


def pictures(width: int, height: int) -> NDArray[np.uint8]:
    capture = cv2.VideoCapture(str(VIDEO))
    frames = [capture.read()[1] for _ in range(FRAMES.stop)][:: FRAMES.step]
    return np.array([cv2.resize(it, (width, height), interpolation=cv2.INTER_AREA) for it in frames])


def reference(output: NDArray[np.float32], width: int, height: int) -> Boxes:
    cells = np.array(
        [(x, y, it) for it in STRIDES for y in range(height // it) for x in range(width // it)]
    )
    sizes = np.exp(output[:, 2:4]) * cells[:, 2:]
    corners = (output[:, :2] + cells[:, :2]) * cells[:, 2:] - sizes / 2
    scores = output[:, 4] * output[:, 5:].max(axis=1)
    bounds = np.hstack([corners, sizes]).tolist()
    kept = list(cv2.dnn.NMSBoxes(bounds, scores.tolist(), THRESHOLD, SAME_OBJECT_IOU))
    edges = np.hstack([corners, corners + sizes]).clip(0, [width, height] * 2)
    return np.column_stack([edges, scores])[kept]


def ours(model: Path, frames: NDArray[np.uint8], classes: int, shape: str) -> list[Boxes]:
    _, height, width, _ = frames.shape
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frames.tofile(folder / "frames")
        (folder / "model").symlink_to(model.resolve())
        (folder / "labels").write_text("\n".join(map(str, range(classes))))
        line = (
            f"filesrc location=frames ! rawvideoparse format=bgr width={width} height={height} "
            f"! ocldetect model=model labels=labels threshold={THRESHOLD} "
            "! oclmetasink location=out.jsonl"
        )
        environment = os.environ | {"FLOWSENTRY_KERNEL_SHAPE": shape}
        subprocess.run(
            ["gst-launch-1.0", "-q", *line.split()], cwd=folder, env=environment, check=True
        )
        lines = (folder / "out.jsonl").read_text().splitlines()
    rows = [
        [
            [it["x"], it["y"], it["x"] + it["width"], it["y"] + it["height"], it["score"]]
            for it in json.loads(line)["detections"]
        ]
        for line in lines
    ]
    return [np.array(frame).reshape(-1, 5) for frame in rows]


def errors(sure: Boxes, others: Boxes) -> list[tuple[float, float]]:
    """For each box above the compared score, how far the nearest other is in pixels and score."""
    differences = (abs(others - box) for box in sure[sure[:, 4] > COMPARED_SCORE])
    return [
        min(((row[:4].max(), row[4]) for row in rows), default=(np.inf, np.inf))
        for rows in differences
    ]


def main(model: Path) -> bool:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    [source] = session.get_inputs()
    _, _, height, width = source.shape
    frames = pictures(width, height)
    inputs = frames.transpose(0, 3, 1, 2).astype(np.float32)
    outputs = [session.run(None, {source.name: it[None]})[0][0] for it in inputs]
    truth = [reference(output, width, height) for output in outputs]
    passed = True
    for shape in ("rows", "tiles", "direct"):
        pairs = zip(truth, ours(model, frames, outputs[0].shape[1] - 5, shape), strict=True)
        found = [it for one, other in pairs for it in errors(one, other) + errors(other, one)]
        if not found:
            sys.exit(f"{model} finds nothing in {VIDEO.name}, so there is nothing to compare")
        pixels, score = np.max(found, axis=0)
        print(f"{shape}: {len(found) // 2} boxes, within {pixels:.2f} px and {score:.4f}")
        passed &= bool(pixels <= MAX_ERROR_PX and score <= MAX_SCORE_ERROR)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else "ocldetect differs from ONNX Runtime")
