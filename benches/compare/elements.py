"""Our elements, driven a frame at a time between `appsrc` and `appsink`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import gi
import numpy as np

from .contender import Contender, Step
from .scenes import Array, BenchError

gi.require_version("Gst", "1.0")
from gi.repository import Gst

FRAME_RATE = 25
# Long enough for a slow board to compile the kernels.
PATIENCE_S = 300
POLLS_A_SECOND = 10


class Line:
    """A running pipeline whose element is named `it`."""

    def __init__(self, element: str, pads: list[str]) -> None:
        Gst.init(None)
        if not Gst.ElementFactory.find(element.split()[0]):
            raise BenchError("the plugin is not on GST_PLUGIN_PATH; run `make bench`")
        sources = " ".join(f"appsrc name={pad} format=time ! it.{pad}" for pad in pads)
        self.pipeline = Gst.parse_launch(
            f"{element} name=it ! appsink name=out sync=false enable-last-sample=false {sources}"
        )
        self.sources = [self.pipeline.get_by_name(pad) for pad in pads]
        self.sink = self.pipeline.get_by_name("out")
        self.frames = 0
        self.pipeline.set_state(Gst.State.PLAYING)

    def push(self, *views: Array) -> None:
        for source, view in zip(self.sources, views, strict=True):
            height, width = view.shape
            if self.frames == 0:
                caps = f"format=GRAY8,width={width},height={height},framerate={FRAME_RATE}/1"
                source.props.caps = Gst.Caps.from_string(f"video/x-raw,{caps}")
            # GStreamer's rows start at multiples of four bytes.
            rows = np.pad(view, [(0, 0), (0, -width % 4)]) if width % 4 else view
            buffer = Gst.Buffer.new_allocate(None, rows.size, None)
            with buffer.map(Gst.MapFlags.READ | Gst.MapFlags.WRITE) as mapping:
                mapping.data[:] = rows.reshape(-1).data
            buffer.duration = Gst.SECOND // FRAME_RATE
            buffer.pts = self.frames * buffer.duration
            source.emit("push-buffer", buffer)
        self.frames += 1

    def pull(self) -> Any:
        for _ in range(PATIENCE_S * POLLS_A_SECOND):
            if sample := self.sink.emit("try-pull-sample", Gst.SECOND // POLLS_A_SECOND):
                return sample.get_buffer()
            if message := self.pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
                raise BenchError(message.parse_error()[0].message)
        raise BenchError("the device hangs; see the kernel log")

    def close(self) -> None:
        self.pipeline.set_state(Gst.State.NULL)


def values(buffer: Any, kind: type[np.generic]) -> Array:
    with buffer.map(Gst.MapFlags.READ) as mapping:
        return np.frombuffer(mapping.data, kind).copy()


def floats(buffer: Any, meta: str) -> Array:
    data = buffer.get_custom_meta(meta).get_structure().get_value("data")
    return values(data, np.float32) if data.get_size() else np.zeros(0, np.float32)


def in_video(name: str, element: str, read: Callable[[Line, Array], Array]) -> Contender:
    @contextmanager
    def begin(_disparities: int) -> Iterator[Step]:
        def step(first: Array, second: Array) -> Array:
            if line.frames == 0:
                line.push(first)
                line.pull()
            line.push(second)
            return read(line, second)

        with closing(Line(element, ["sink"])) as line:
            yield step

    return Contender(name, True, begin)


def flow(name: str, properties: str) -> Contender:
    def read(line: Line, frame: Array) -> Array:
        return floats(line.pull(), "GstOclFlowMeta").reshape(*frame.shape, 2)

    # The peers start each pair from nothing too.
    return in_video(name, f"oclflow warm-start=false {properties}", read)


def points(name: str, properties: str) -> Contender:
    def read(line: Line, _frame: Array) -> Array:
        buffer = line.pull()
        size = buffer.get_custom_meta("GstOclPointsMeta").get_structure().get_value("record-size")
        x, y, dx, dy = floats(buffer, "GstOclPointsMeta").reshape(-1, size // 4).T[1:5]
        return np.column_stack([x - dx, y - dy, dx, dy])

    return in_video(name, f"oclflow algorithm=lk warm-start=false {properties}", read)


def interpolation(name: str, properties: str) -> Contender:
    def read(line: Line, frame: Array) -> Array:
        middle = values(line.pull(), np.uint8)
        line.pull()
        return middle.reshape(frame.shape[0], -1)[:, : frame.shape[1]]

    return in_video(name, f"oclinterpolate factor=2 {properties}", read)


def stereo(name: str, properties: str) -> Contender:
    @contextmanager
    def begin(disparities: int) -> Iterator[Step]:
        def step(left: Array, right: Array) -> Array:
            line.push(left, right)
            return floats(line.pull(), "GstOclDisparityMeta").reshape(left.shape)

        element = f"oclstereo disparities={disparities} fill-holes=true {properties}"
        with closing(Line(element, ["sink_left", "sink_right"])) as line:
            yield step

    return Contender(name, True, begin)
