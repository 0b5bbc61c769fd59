"""Feeds frames and a detector's boxes through appsrc, and prints the events of a camera's rules.

Usage: /usr/bin/python3 own_boxes.py VIDEO BOXES CONFIG

BOXES stands in for your detector: a CSV file of frame,left,top,width,height,label,score, with
frames from 0 and boxes in the video's pixels.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import Gst, GstVideo

DECODER = """filesrc name=file ! decodebin ! videoconvert ! video/x-raw,format=RGB
    ! appsink name=frames sync=false max-buffers=2"""
TRACKER = """appsrc name=frames format=time
    ! oclflow quality=fast skip-still=true anchor=current grid=4 ! oclmotion
    ! oclrules name=rules ! fakesink"""


class Box(NamedTuple):
    rect: list[int]
    label: str
    score: float


def read_boxes(path: str) -> dict[int, list[Box]]:
    boxes: dict[int, list[Box]] = defaultdict(list)
    with open(path, encoding="utf-8-sig", newline="") as file:
        for frame, *rect, label, score in filter(None, csv.reader(file)):
            pixels = [max(0, round(float(value))) for value in rect]
            boxes[int(frame)].append(Box(pixels, label.strip(), float(score)))
    return boxes


def with_boxes(frame: Any, boxes: list[Box]) -> Any:
    """A copy of the frame that has a region meta for each box."""
    buffer = frame.copy_deep()
    for box in boxes:
        region = GstVideo.buffer_add_video_region_of_interest_meta(buffer, box.label, *box.rect)
        detection = Gst.Structure.new_empty("detection")
        detection.set_value("confidence", box.score)
        region.add_param(detection)
    return buffer


def follow(pipeline: Any, wait: int = 0) -> bool:
    """Prints the events that have come, and says whether the stream has ended."""
    kinds = Gst.MessageType.ELEMENT | Gst.MessageType.ERROR | Gst.MessageType.EOS
    while message := pipeline.get_bus().timed_pop_filtered(wait, kinds):
        if message.type == Gst.MessageType.ERROR:
            sys.exit(message.parse_error()[0].message)
        if message.type == Gst.MessageType.EOS:
            return True
        if message.has_name("oclrules-event"):
            print(message.get_structure().get_value("json"), flush=True)
    return False


def samples(decoder: Any) -> Iterator[Any]:
    # An error does not wake appsink, so the wait is short and the bus gets a look.
    while not follow(decoder):
        if sample := decoder.get_by_name("frames").emit("try-pull-sample", Gst.SECOND // 10):
            yield sample


def main(video: str, boxes_file: str, config: str) -> None:
    Gst.init(None)
    boxes = read_boxes(boxes_file)
    decoder, tracker = Gst.parse_launch(DECODER), Gst.parse_launch(TRACKER)
    decoder.get_by_name("file").set_property("location", video)
    tracker.get_by_name("rules").set_property("config", config)
    source = tracker.get_by_name("frames")
    try:
        decoder.set_state(Gst.State.PLAYING)
        tracker.set_state(Gst.State.PLAYING)
        for number, sample in enumerate(samples(decoder)):
            # Waiting here, and not in appsrc, lets an error through.
            while not follow(tracker) and source.get_property("current-level-buffers") > 1:
                follow(tracker, 10 * Gst.MSECOND)
            source.set_property("caps", sample.get_caps())
            source.emit("push-buffer", with_boxes(sample.get_buffer(), boxes[number]))
        source.emit("end-of-stream")
        follow(tracker, Gst.CLOCK_TIME_NONE)
    finally:
        decoder.set_state(Gst.State.NULL)
        tracker.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
