"""Home Assistant's core with its MQTT integration and our blueprint, and without its web server.

Usage: assistant.py FOLDER BROKER_PORT. Each line of input is a service call as JSON, or `null`;
the answer is a line with every entity's state and the notifications so far.
"""

import asyncio
import hashlib
import json
import logging
import shutil
import sys
from pathlib import Path
from types import MappingProxyType
from typing import Any
from unittest.mock import MagicMock

from homeassistant import bootstrap, config_entries, core, core_config, loader, setup

BLUEPRINT = Path(__file__).parents[2] / "etc/home-assistant/notify.yaml"
# The default ones, and one that is told event by event.
TYPES = ["visit", "tamper", "camera_offline", "line_cross"]


async def start(folder: Path, port: int, notifications: list[dict[str, Any]]) -> Any:
    hass = core.HomeAssistant(str(folder))
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    media = folder / "media"
    media.mkdir(parents=True, exist_ok=True)
    (folder / "configuration.yaml").touch()
    await core_config.async_process_ha_core_config(hass, {"media_dirs": {"local": str(media)}})
    # The real one looks at the machine's network, which a test has no business in.
    hass.http = MagicMock()
    hass.config.components.add("http")
    assert await setup.async_setup_component(hass, "homeassistant", {})

    def notify(call: Any) -> None:
        """Stands in for the phone, which fetches the picture."""
        image = call.data["data"].get("image", "").removeprefix("/media/local/")
        digest = hashlib.sha256((media / image).read_bytes()).hexdigest() if image else None
        notifications.append({**call.data, "picture": digest})

    hass.services.async_register("notify", "phone", notify)

    if hass.config_entries.async_entries("mqtt"):
        assert await setup.async_setup_component(hass, "mqtt", {})
    else:
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
            options={},
            source="user",
            version=2,
            minor_version=1,
            unique_id=None,
            discovery_keys=MappingProxyType({}),
            subentries_data=None,
        )
        await hass.config_entries.async_add(entry)

    blueprints = folder / "blueprints/automation"
    blueprints.mkdir(parents=True, exist_ok=True)
    shutil.copy(BLUEPRINT, blueprints)
    inputs = {"notify_action": "notify.phone", "media_folder": str(media), "types": TYPES}
    automation = {"alias": "alert", "use_blueprint": {"path": BLUEPRINT.name, "input": inputs}}
    assert await setup.async_setup_component(hass, "automation", {"automation": [automation]})
    await hass.async_start()
    return hass


async def serve(folder: Path, port: int) -> None:
    notifications: list[dict[str, Any]] = []
    hass = await start(folder, port, notifications)
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {
            state.entity_id: {**state.attributes, "state": state.state}
            for state in hass.states.async_all()
        }
        print(json.dumps({"states": states, "notifications": notifications}, default=str))
        sys.stdout.flush()
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(serve(Path(sys.argv[1]), int(sys.argv[2])))
