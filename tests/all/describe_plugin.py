"""Prints what the installed oclvision plugin offers to other programs, one fact a line.

Usage: /usr/bin/python3 describe_plugin.py CALIBRATION VIDEO_WITH_A_TRACK
"""

import sys
from collections.abc import Iterator
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst

KINDS = ("Flow", "Points", "Disparity", "Tracks", "Candidates", "Camera")
METAS = [f"GstOcl{kind}Meta" for kind in KINDS]
CAPS = "video/x-raw,format=GRAY8,width=96,height=64,framerate=10/1"
STILL = f"videotestsrc num-buffers=2 pattern=checkers-8 ! {CAPS}"


def property_facts(element: Any, spec: Any) -> Iterator[str]:
    yield f"is {spec.value_type.fundamental.name}"
    for name, flag in [
        ("readable", GObject.ParamFlags.READABLE),
        ("writable", GObject.ParamFlags.WRITABLE),
        ("mutable while playing", Gst.PARAM_MUTABLE_PLAYING),
    ]:
        if int(spec.flags) & int(flag):
            yield f"is {name}"
    default = element.get_property(spec.name)
    yield f"defaults to {int(default) if isinstance(default, int) else default}"
    if hasattr(spec, "minimum"):
        yield f"runs from {spec.minimum} to {spec.maximum}"
    kind = type(default)
    for number, value in getattr(kind, "__enum_values__", {}).items():
        yield f"takes {value.value_nick} as {number}"
    for number, value in getattr(kind, "__flags_values__", {}).items():
        yield f"takes {value.first_value_nick} as {number}"


def element_facts(factory: Any) -> Iterator[str]:
    element = factory.create(None)
    for spec in element.list_properties():
        if spec.owner_type == element.__gtype__:
            yield from (f"property {spec.name} {fact}" for fact in property_facts(element, spec))
    for template in factory.get_static_pad_templates():
        caps = template.get_caps()
        pad = f"{template.presence.value_nick} {template.direction.value_nick} pad"
        yield f"has the {pad} {template.name_template}"
        formats = "GRAY8 GRAY16_LE NV12 NV21 I420 YV12 Y42B Y444 YUY2 UYVY P010_10LE RGB BGR"
        for name in f"{formats} RGBx BGRx xRGB xBGR RGBA BGRA ARGB ABGR".split():
            sizes = (f"video/x-raw,format={name},width={side},height={side}" for side in (16, 8192))
            if all(caps.can_intersect(Gst.Caps.from_string(size)) for size in sizes):
                yield f"pad {template.name_template} takes {name}"


def field_facts(fields: Any) -> Iterator[str]:
    for name in map(fields.nth_field_name, range(fields.n_fields())):
        yield f"has {name} as {fields.get_field_type(name).name}"


def stream_facts(line: str) -> Iterator[str]:
    """The fields of the metas and of the messages that a pipeline gives."""
    pipeline = Gst.parse_launch(f"{line} ! appsink name=out sync=false")
    sink, bus = pipeline.get_by_name("out"), pipeline.get_bus()
    pipeline.set_state(Gst.State.PLAYING)
    while not sink.get_property("eos") or pipeline.current_state != Gst.State.PLAYING:
        if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
            buffer = sample.get_buffer()
            for name in METAS:
                if meta := buffer.get_custom_meta(name):
                    yield from (f"{name} {fact}" for fact in field_facts(meta.get_structure()))
        while message := bus.pop_filtered(Gst.MessageType.ERROR | Gst.MessageType.ELEMENT):
            if message.type == Gst.MessageType.ERROR:
                sys.exit(message.parse_error()[0].message)
            fields = message.get_structure()
            yield from (f"message {fields.get_name()} {fact}" for fact in field_facts(fields))
    pipeline.set_state(Gst.State.NULL)


def main(calibration: str, walk: str) -> None:
    Gst.init(None)
    facts: set[str] = set()
    for factory in Gst.Registry.get().get_feature_list_by_plugin("oclvision"):
        facts.update(f"{factory.name} {fact}" for fact in element_facts(factory))
    flow = "oclflow quality=fast skip-still=true anchor=current grid=4"
    stereo = f'oclstereo name=s calibration="{calibration}" disparities=16'
    for line in [
        f'filesrc location="{walk}" ! decodebin ! {flow} ! oclmotion report-candidates=true',
        f"{STILL} ! oclflow algorithm=lk",
        f"{STILL} ! s.sink_left {STILL} ! s.sink_right {stereo}",
    ]:
        facts.update(stream_facts(line))
    print(*sorted(facts), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
