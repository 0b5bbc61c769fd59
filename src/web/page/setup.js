// Finding, adding, changing and removing cameras, and setting the broker.

import { json, Refusal, request } from "./api.js";
import { announce, byId, html, sentence, showBlob, write } from "./dom.js";
import { SettingsForm } from "./form.js";
import { go, link, route } from "./route.js";

const fields = byId("camera-form").elements;
let refresh = null;
let cameras = [];
/** What the form was last open for: a camera's name, or "" for a new one. */
let edited = null;
let isInSight = false;
let fingerprint = null;

/** `refreshState` fetches the daemon's state and shows it. */
export function onSetupSaved(refreshState) {
  refresh = refreshState;
}

function cameraQuery(isSaving) {
  if (!isSaving) return { camera: edited };
  const camera = byId("camera-name").value.trim();
  const isFree = camera === edited || !cameras.some(({ name }) => name === camera);
  if (camera && isFree) return { camera: edited || camera };
  byId("camera-name").focus();
  throw new Refusal(0, camera ? `there is a camera “${camera}” already; give another name` : "give the camera a name");
}

async function showTest(outcome) {
  const picture = outcome instanceof Response ? await outcome.blob() : null;
  showBlob(byId("test-picture"), picture);
  fingerprint = outcome?.message?.match(/sha256:[0-9a-f]{64}/)?.[0];
  byId("trust").hidden = !fingerprint;
}

const cameraForm = new SettingsForm(byId("camera-form"), {
  route: "camera",
  query: cameraQuery,
  tested: showTest,
  moreKeys: () => ({ name: byId("camera-name").value.trim() }),
  async saved({ camera }, { name }) {
    const [view, formView] = edited ? ["settings", "settings"] : ["edit", "add"];
    showTest(null);
    await refresh();
    if (route().view !== formView) announce(`The camera “${name}” is saved.`);
    else if (view === "edit" || name !== camera) go({ view, camera: name }, { replace: true });
  },
});
const brokerForm = new SettingsForm(byId("broker-form"), { route: "mqtt", query: () => ({}), saved: () => refresh() });

function foundRow({ name, address, streams, problem }) {
  const sizes = streams.map(({ width, height }) => width && `${width}x${height}`).filter(Boolean);
  const row = html("li", {},
    html("strong", {}, name),
    html("p", {}, problem ? `${sentence(problem)}.` : sizes.join(", ")),
    html("p", { class: "note" }, address));
  if (!streams.length) return row;
  row.appendChild(html("button", { type: "button" }, "Use")).addEventListener("click", () => {
    const [small, large] = [streams[0].uri, streams.at(-1).uri];
    byId("camera-name").value ||= name.replace(/[/+#]/g, " ").slice(0, 64);
    fields.uri.value = small;
    fields["record-uri"].value = large === small ? "" : large;
    cameraForm.test();
  });
  return row;
}

async function find() {
  const login = { username: fields.username.value.trim(), password: fields.password.value };
  const found = await json("POST discover", {}, login);
  byId("found").replaceChildren(...found.map(foundRow));
  if (!found.length) throw new Refusal(0, "no camera answered; switch ONVIF on in the camera, or give its address");
  const isLocked = found.some(({ problem }) => problem?.includes("password"));
  cameraForm.report(isLocked ? "Fill in the login, and find again" : "");
}

async function removeCamera() {
  if (!confirm(`Remove “${edited}” with its lines and zones? Its events and counts stay.`)) return;
  await request("DELETE camera", { camera: edited });
  go({ view: "setup" }, { replace: true });
  await refresh();
}

async function removeBroker() {
  if (!confirm("Remove the broker? No event will reach Home Assistant.")) return;
  await request("DELETE mqtt");
  go({ view: "setup" }, { replace: true });
  await refresh();
}

export function showSetup(state, { view, edit }, camera) {
  cameras = state.cameras;
  const wanted = { add: "", settings: camera?.name }[view] ?? null;
  const wasInSight = isInSight;
  isInSight = wanted !== null;
  if (isInSight && (wanted !== edited || !(wasInSight || cameraForm.isPending))) {
    edited = wanted;
    byId("camera-name").value = edited ?? "";
    byId("found").replaceChildren();
    showTest(null);
    cameraForm.open(edited ? { camera: edited } : null);
  }
  write(byId("camera-title"), edited ? `Settings of ${edited}` : cameras.length ? "Add a camera" : "Add your first camera");
  byId("close-settings").setAttribute("href", link(edited ? { view: "live", camera: edited } : { view: "setup" }));
  byId("close-settings").hidden = !cameras.length;
  fields.clips.parentElement.hidden = fields["record-uri"].parentElement.hidden = !state.clips;

  const editsBroker = view === "setup" && edit === "broker";
  if (editsBroker && byId("broker-form").hidden && !brokerForm.isPending) brokerForm.open({});
  byId("broker-form").hidden = !editsBroker;
  byId("open-broker").hidden = editsBroker;
  byId("remove-broker").hidden = !state.broker;
}

byId("find").addEventListener("click", () => cameraForm.run(find, "Looking…"));
byId("remove-camera").addEventListener("click", () => cameraForm.run(removeCamera));
byId("remove-broker").addEventListener("click", () => brokerForm.run(removeBroker));
byId("trust").addEventListener("click", () => {
  fields.fingerprint.value = fingerprint;
  cameraForm.test();
});
byId("test-picture").addEventListener("load", ({ target }) => target.scrollIntoView({ block: "nearest" }));
