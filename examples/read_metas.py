"""Prints the flow at the centre of each frame of a video, and its tracks.

Usage: /usr/bin/python3 read_metas.py VIDEO
"""

import sys
from typing import Any

import gi
import numpy as np

gi.require_version("Gst", "1.0")
from gi.repository import Gst

LINE = "filesrc name=in ! decodebin ! videoconvert ! oclflow ! oclmotion ! appsink name=out"


def data(fields: Any) -> bytes:
    """A copy of a meta's data. This is what fetches it from the device."""
    buffer = fields.get_value("data")
    return bytes(buffer.extract_dup(0, buffer.get_size()))


def show(frame: int, buffer: Any) -> None:
    # The first frame has no flow.
    if meta := buffer.get_custom_meta("GstOclFlowMeta"):
        fields = meta.get_structure()
        height, width = fields.get_value("height"), fields.get_value("width")
        flow = np.frombuffer(data(fields), "<f4").reshape(height, width, 2)
        dx, dy = flow[height // 2, width // 2]
        print(f"{frame} flow {dx:.2f} {dy:.2f}")

    if meta := buffer.get_custom_meta("GstOclTracksMeta"):
        fields = meta.get_structure()
        # Records may grow, so their size comes from the meta.
        record = np.dtype(
            {
                "names": ["id", "box"],
                "formats": ["<u4", "4<f4"],
                "itemsize": fields.get_value("record-size"),
            }
        )
        for track_id, (x, y, width, height) in np.frombuffer(data(fields), record).tolist():
            print(f"{frame} track {track_id} {x:.1f} {y:.1f} {width:.1f} {height:.1f}")


def main(video: str) -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(f"{LINE} sync=false max-buffers=2")
    pipeline.get_by_name("in").set_property("location", video)
    sink, bus, frame = pipeline.get_by_name("out"), pipeline.get_bus(), 0
    pipeline.set_state(Gst.State.PLAYING)
    try:
        # An error does not wake appsink, so the wait is short and the bus gets a look.
        while not (end := bus.pop_filtered(Gst.MessageType.ERROR | Gst.MessageType.EOS)):
            if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
                show(frame, sample.get_buffer())
                frame += 1
        if end.type == Gst.MessageType.ERROR:
            sys.exit(end.parse_error()[0].message)
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
