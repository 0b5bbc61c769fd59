"""The daemon, Mosquitto and Home Assistant together, on loopback. Usage: check.py FLOWSENTRY"""

import hashlib
import io
import json
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from itertools import dropwhile
from pathlib import Path
from typing import Any

from PIL import Image

PATIENCE_S = 120
WIDTH, HEIGHT = 320, 180
RATE, PAUSE_FRAMES, WALK_FRAMES = 10, 25, 40
# A name that would break a template if it did not stay text.
ODD_NAME = 'a "b" }} {% c'
DRAWING = f"""
visit-gap = "1s"
lines.gate = {{ from = [0.5, 1], to = [0.5, 0] }}
lines.'{ODD_NAME}' = {{ from = [0.6, 1], to = [0.6, 0] }}
lines.far = {{ from = [0.7, 1], to = [0.7, 0] }}
zones.porch = {{ polygon = [[0.3, 0], [0.8, 0], [0.8, 1], [0.3, 1]], loiter = "1s" }}
"""
ALERTS = ("visit_start", "visit_update", "visit_end", "line_cross")
# The blueprint looks once a minute for what has been offline for one.
OUTAGE_PATIENCE_S = 180
# What Home Assistant logs when the blueprint asks for a picture while the broker is away.
FAILED_REQUEST = "Error talking to MQTT"

Json = dict[str, Any]


def wait_for(what: str, is_so: Callable[[], object], patience_s: int = PATIENCE_S) -> None:
    deadline = time.monotonic() + patience_s
    while not is_so():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)


def write_walk(folder: Path) -> None:
    """Raw frames of a bright, textured figure that crosses a dark, textured yard."""
    noise = random.Random(1)

    def texture(width: int, height: int, darkest: int) -> Any:
        blocks = bytes(darkest + noise.randrange(70) for _ in range(width * height // 16))
        small = Image.frombytes("L", (width // 4, height // 4), blocks)
        return small.resize((width, height), Image.Resampling.NEAREST)

    yard, walker = texture(WIDTH, HEIGHT, 30), texture(32, 64, 170)
    for index in range(PAUSE_FRAMES + WALK_FRAMES):
        frame = yard.copy()
        frame.paste(walker, ((index - PAUSE_FRAMES) * (WIDTH + 32) // WALK_FRAMES - 32, 70))
        (folder / f"{index}.gray").write_bytes(frame.tobytes())


class Site:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.processes: dict[str, subprocess.Popen[str]] = {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        (folder / "mosquitto.conf").write_text(settings)
        write_walk(folder)
        self.configure(DRAWING)
        self.lines_read = 0

    def configure(self, drawing: str | None, last_element: str = "") -> None:
        """`None` leaves the camera out."""
        config = f"node = 'box'\nstate-dir = 'state'\nmqtt.url = 'mqtt://127.0.0.1:{self.port}'\n"
        if drawing is not None:
            caps = f"video/x-raw,format=GRAY8,width={WIDTH},height={HEIGHT},framerate={RATE}/1"
            source = f"multifilesrc location={self.folder}/%d.gray loop=true caps={caps}"
            pipeline = f"{source} ! rawvideoparse use-sink-caps=true ! clocksync {last_element}"
            config += f"[cameras.yard]\npipeline = '{pipeline}'\n{drawing}"
        (self.folder / "config.toml").write_text(config)
        if "daemon" in self.processes:
            self.processes["daemon"].send_signal(signal.SIGHUP)

    def start(self, name: str) -> None:
        host = Path(__file__).with_name("assistant.py")
        mosquitto = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        commands: dict[str, list[object]] = {
            "broker": [mosquitto, "-c", self.folder / "mosquitto.conf"],
            "daemon": [self.binary, "run", "--config", self.folder / "config.toml"],
            "assistant": [sys.executable, host, self.folder / "assistant", self.port],
        }
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [str(word) for word in commands[name]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        if name == "assistant":
            # Its start is slow, and must not use up the patience of a step.
            self.ask()

    def stop(self, name: str) -> None:
        process = self.processes.pop(name)
        if name != "assistant":
            process.terminate()
        process.communicate(timeout=PATIENCE_S)

    def ask(self, *call: object) -> Json:
        assistant = self.processes["assistant"]
        assert assistant.stdin and assistant.stdout
        print(json.dumps(call or None), file=assistant.stdin, flush=True)
        answer: Json = json.loads(assistant.stdout.readline())
        return answer

    def wait_for_state(self, entity: str, value: str | None, field: str = "state") -> None:
        wait_for(
            f"the {field} of {entity} to be {value}",
            lambda: self.ask()["states"].get(entity, {}).get(field) == value,
        )

    def alerts(self) -> list[Json]:
        command = [self.binary, "events", "--config", str(self.folder / "config.toml")]
        lines = subprocess.check_output([*command, "--type", ",".join(ALERTS)], text=True)
        return [json.loads(line) for line in lines.splitlines()]

    def snapshot(self, event: Json) -> bytes | None:
        query = "SELECT jpeg FROM events JOIN snapshots ON snapshots.id = snapshot WHERE uuid = ?"
        path = self.folder / "state/outbox.sqlite"
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as log:
            row = log.execute(query, [uuid.UUID(event["id"]).bytes]).fetchone()
        return row[0] if row else None

    def take_complaints(self) -> list[str]:
        """Home Assistant's new warnings and errors, but for its client's about a broker away."""
        lines = (self.folder / "assistant.log").read_text().splitlines()[self.lines_read :]
        self.lines_read += len(lines)
        complaints = [line for line in lines if line.startswith(("WARNING", "ERROR"))]
        return [line for line in complaints if ".mqtt.client:" not in line]

    def wait_for_quiet(self) -> None:
        """Returns in the pause between two walks, with no request for a picture under way."""
        for state in ("on", "off"):
            self.wait_for_state("binary_sensor.yard_motion", state)
        wait_for("the blueprint", lambda: self.ask()["states"]["automation.alert"]["current"] == 0)

    def next_alerts(self, count: int) -> list[Json]:
        before = len(self.alerts())
        while len(alerts := self.alerts()[before:]) < count:
            time.sleep(1)
            assert self.processes["daemon"].poll() is None
        return alerts

    def expect_notifications(self, alerts: list[Json]) -> None:
        """Each reaches the phone in order and with its picture, a visit's under one tag."""

        def tag(alert: Json) -> str:
            return str(alert["visit"] if alert["type"].startswith("visit_") else alert["id"])

        def told() -> list[Json]:
            notes: list[Json] = self.ask()["notifications"]
            return [note for note in notes if note["data"]["tag"] in map(tag, alerts)]

        def has_last() -> bool:
            own = [note["message"] for note in told() if note["data"]["tag"] == tag(alerts[-1])]
            return bool(own) and (alerts[-1]["type"] != "visit_end" or " s, at " in own[-1])

        wait_for("the last alert", has_last)
        rest = iter(told())
        for alert in alerts:
            note = next((note for note in rest if note["data"]["tag"] == tag(alert)), None)
            assert note, (alert, told())
            jpeg = self.snapshot(alert)
            if alert["type"] == "line_cross":
                assert note["picture"] == (jpeg and hashlib.sha256(jpeg).hexdigest()), alert
            else:
                assert note["picture"] and note["title"] == "Movement at yard", note


def entities_appear_and_follow_the_events(site: Site) -> None:
    site.wait_for_state("binary_sensor.yard_status", "on")
    site.wait_for_state("binary_sensor.yard_tamper", "off")
    for entity in ("motion", "porch_occupancy", "loitering"):
        site.wait_for_state(f"binary_sensor.yard_{entity}", "on")
    site.wait_for_state("binary_sensor.yard_loitering", "off")
    # Home Assistant may have joined in the middle of a walk, past a line.
    site.wait_for_state("event.yard_far_event", "far", "line")
    site.wait_for_state("event.yard_gate_event", "gate", "line")
    site.wait_for_state("event.yard_a_b_c_event", ODD_NAME, "line")
    site.wait_for_state("event.yard_porch_event", "porch", "zone")
    site.wait_for_state("binary_sensor.yard_porch_occupancy", "off")
    states = site.ask()["states"]
    assert states["event.yard_gate_event"]["line"] == "gate", "it took another line's event"
    assert int(states["sensor.yard_gate_left_to_right"]["state"]) > 0


def the_switch_and_the_reset_work(site: Site) -> None:
    for service, state in (("turn_off", "off"), ("turn_on", "on")):
        site.ask("switch", service, {"entity_id": "switch.yard_armed"})
        site.wait_for_state("switch.yard_armed", state)
    site.ask("button", "press", {"entity_id": "button.yard_gate_reset"})
    site.wait_for_state("sensor.yard_gate_left_to_right", "0")


def each_alert_reaches_the_phone_with_its_line_drawn(site: Site) -> None:
    alerts = site.next_alerts(16)
    site.expect_notifications(alerts)
    messages = [note["message"] for note in site.ask()["notifications"]]
    assert any(text.startswith("Crossed gate, left to right, at ") for text in messages), messages
    visits = [note for note in site.ask()["notifications"] if note["message"].startswith("By ")]
    levels = [(note["data"]["tag"], note["data"]["push"]["interruption-level"]) for note in visits]
    for start in (alert for alert in alerts if alert["type"] == "visit_start"):
        assert levels.count((start["visit"], "active")) == 1, levels
    jpeg = site.snapshot(next(alert for alert in alerts if alert.get("line") == "gate"))
    assert jpeg
    red, _, blue = Image.open(io.BytesIO(jpeg)).convert("RGB").getpixel((WIDTH // 2, 20))
    assert red > blue + 60, "the line is yellow"


def an_outages_alerts_arrive(site: Site) -> None:
    site.wait_for_quiet()
    site.stop("broker")
    alerts = site.next_alerts(10)
    site.start("broker")
    site.expect_notifications(alerts)
    print(f"  {len(alerts)} of {len(alerts)}")


def a_failed_request_costs_only_the_picture(site: Site) -> None:
    # Nobody answers for this node, so the later alerts are still queued when the broker has gone.
    # To wait for each of their pictures would outlast the patience.
    crossing = next(alert for alert in site.alerts() if alert["type"] == "line_cross")
    alerts = [{**crossing, "id": str(uuid.uuid4())} for _ in range(20)]
    for alert in alerts:
        message = {"topic": "flowsentry/gone/cameras/yard/events", "payload": json.dumps(alert)}
        site.ask("mqtt", "publish", {**message, "qos": 1})
    wait_for("all to queue", lambda: site.ask()["states"]["automation.alert"]["current"] >= 20)
    site.stop("broker")
    site.expect_notifications(alerts)
    site.start("broker")
    site.expect_notifications(site.next_alerts(1))
    complaints = site.take_complaints()
    assert complaints and all(FAILED_REQUEST in line for line in complaints), complaints


def the_daemon_restarts(site: Site) -> None:
    site.stop("daemon")
    site.wait_for_state("binary_sensor.yard_motion", "unavailable")
    site.start("daemon")
    site.wait_for_state("binary_sensor.yard_status", "on")
    site.expect_notifications(site.next_alerts(2))


def home_assistant_restarts(site: Site) -> None:
    before = set(site.ask()["states"])
    site.stop("assistant")
    site.start("assistant")
    site.wait_for_state("binary_sensor.yard_status", "on")
    # A visit that is under way may have been told before the picture's entity was there.
    alerts = dropwhile(lambda alert: alert["type"] != "visit_start", site.next_alerts(10))
    site.expect_notifications(list(alerts))
    assert set(site.ask()["states"]) == before


def a_camera_that_stays_offline_is_told(site: Site) -> None:
    def titles() -> list[str]:
        return [note["title"] for note in site.ask()["notifications"]]

    assert not any("offline" in title for title in titles())
    site.configure(DRAWING, "! valve drop=true")
    site.wait_for_state("binary_sensor.yard_status", "off")
    began = time.monotonic()
    wait_for("the notification", lambda: "yard is offline" in titles(), OUTAGE_PATIENCE_S)
    assert time.monotonic() - began > 55


def entities_leave_with_their_line_and_camera(site: Site) -> None:
    site.configure(DRAWING.replace("lines.far", "# "))
    for entity in ("event.yard_far_event", "sensor.yard_far_left_to_right"):
        site.wait_for_state(entity, None)
    site.configure(None)
    wait_for("the camera to go", lambda: not any(".yard_" in it for it in site.ask()["states"]))


STEPS = [
    entities_appear_and_follow_the_events,
    the_switch_and_the_reset_work,
    each_alert_reaches_the_phone_with_its_line_drawn,
    an_outages_alerts_arrive,
    the_daemon_restarts,
    # This daemon has never heard Home Assistant say `online`.
    an_outages_alerts_arrive,
    a_failed_request_costs_only_the_picture,
    home_assistant_restarts,
    a_camera_that_stays_offline_is_told,
    entities_leave_with_their_line_and_camera,
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = Site(sys.argv[1], Path(folder))
        try:
            for name in ("broker", "daemon", "assistant"):
                site.start(name)
            for step in STEPS:
                print(step.__name__.replace("_", " "), flush=True)
                step(site)
                assert not (complaints := site.take_complaints()), complaints
        except BaseException:
            for log in site.folder.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-5000:]}", file=sys.stderr)
            raise
        finally:
            for process in site.processes.values():
                process.kill()
                process.wait()
    print("ok")


if __name__ == "__main__":
    main()
