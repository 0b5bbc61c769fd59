"""Sets a daemon up and reads what it saw, through a client generated from its /openapi.json.

Arguments: the daemon's address, the admin's token, a camera's address and a broker's.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

from flowsentry_client import AuthenticatedClient, models
from flowsentry_client.api.default import (
    delete_camera,
    get_clip,
    get_clip_tracks,
    get_counts,
    get_events,
    get_heat,
    get_review,
    get_snapshot,
    get_state,
    get_visit,
    get_visit_remedies,
    get_visits,
    get_week,
    patch_storage,
    patch_visit,
    post_tokens,
    put_armed,
    put_camera,
    put_drawing,
    put_mqtt,
)

PATIENCE_S = 120


def wait_for(probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


def set_up(client: Any, camera: str, broker: str) -> None:
    storage = patch_storage.sync(client=client, body=models.ConfigChanges(clips=models.Clips()))
    assert storage.clips.recorded
    saved = put_mqtt.sync(client=client, body=models.MqttChanges(url=broker, keep_alive="20s"))
    assert saved.settings["keep-alive"] == "20s"
    changes = models.CameraChanges(uri=camera, timeout="1m", visit_gap="1s")
    put_camera.sync(client=client, camera="yard", revision="none", body=changes)
    lines = models.DrawingLines()
    lines["gate"] = models.Line(from_=[0.5, 1], to=[0.5, 0])
    drawn = put_drawing.sync(client=client, camera="yard", body=models.Drawing(lines=lines))
    # What was read can be sent back.
    again = put_drawing.sync(client=client, camera="yard", body=drawn.drawing)
    assert again.drawing.lines["gate"].to == [0.5, 0]
    wait_for(lambda: get_state.sync(client=client).broker.connected)


def review(client: Any) -> Any:
    """Returns the id of a visit."""
    crossing = wait_for(lambda: get_events.sync(client=client, type_="line_cross").events)[-1]
    assert crossing.type_ is models.EventType.LINE_CROSS and len(crossing.track.box) == 4
    assert crossing.time.tzinfo and crossing.line == "gate"
    wait_for(lambda: get_visits.sync(client=client, camera="yard", since="1h").visits)
    visit = get_visit.sync(client=client, visit=crossing.visit)
    assert crossing.id in [event.id for event in visit.events]
    picture = get_snapshot.sync(client=client, event=crossing.id)
    assert picture.payload.read(2) == b"\xff\xd8"
    wait_for(lambda: get_visit.sync(client=client, visit=visit.id).clip)
    wait_for(lambda: get_clip_tracks.sync(client=client, visit=visit.id).frames)
    assert b"ftyp" in get_clip.sync(client=client, visit=visit.id).payload.read(12)
    assert get_review.sync(client=client).unseen > 0
    assert sum(row.count or 0 for row in get_counts.sync(client=client)) > 0
    assert get_week.sync(client=client, camera="yard").lines[0].name == "gate"
    heat = get_heat.sync(client=client, camera="yard")
    assert len(heat.walked) == heat.columns * heat.rows
    return visit.id


def main(url: str, token: str, camera: str, broker: str) -> None:
    admin = AuthenticatedClient(url, token=token)
    set_up(admin, camera, broker)
    request = models.TokenRequest(name="Anna", role=models.Role.VIEWER)
    viewer = AuthenticatedClient(url, token=post_tokens.sync(client=admin, body=request).token)
    visit = review(viewer)

    assert "needs the role admin" in put_armed.sync(client=viewer, camera="yard", body=False)
    put_armed.sync(client=admin, camera="yard", body=False)
    [yard] = get_state.sync(client=viewer).cameras
    assert yard.status == "online" and not yard.armed
    wait_for(lambda: not get_visit.sync(client=admin, visit=visit).is_open)
    assert get_visit_remedies.sync(client=admin, visit=visit)[0].hides > 0
    patch_visit.sync(client=admin, visit=visit, body=models.Marks(kept=True))
    assert [it.id for it in get_visits.sync(client=viewer, kept=True).visits] == [visit]
    assert delete_camera.sync_detailed(client=admin, camera="yard").status_code == 204
    assert get_state.sync(client=viewer).former_cameras == ["yard"]


if __name__ == "__main__":
    main(*sys.argv[1:])
