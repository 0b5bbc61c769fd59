// Joins the parts: asks for the daemon's state, and shows the chosen camera with its draft.

import { explain, hasToken, json, pause, request, setToken, whenVisible } from "./api.js";
import { byId, html, markChoice, onChoice, setChildren, tell, write } from "./dom.js";
import { Draft } from "./draft.js";
import { showEvents } from "./events.js";
import { drawShapes } from "./figures.js";
import { cameraLevel, showHealth, showSummary } from "./health.js";
import { showShapes } from "./list.js";
import { Editor } from "./stage.js";
import { Viewer } from "./viewer.js";

const POLL_MS = 700;
const UNAUTHORIZED = 401;

const viewer = new Viewer();
const editor = new Editor(showDraft);
/** By camera, so that a look at another loses no edits. */
const drafts = new Map();
const tabs = new Map();
let cameras = [];
let chosen = new URLSearchParams(location.search).get("camera");

const camera = () => cameras.find(({ name }) => name === chosen) ?? cameras[0];

function hint({ sketch, draft }) {
  if (sketch?.kind === "lines") return "Drag across the path, where feet or wheels touch the ground.";
  if (sketch) return "Click or tap each corner and then the first again, or drag a rectangle.";
  if (draft.selected?.kind === "lines") return "Drag the line or its ends. L and R mark its left and right.";
  if (draft.selected) return "Drag the shape or its corners. A small dot adds a corner.";
  if (draft.shapes.length) return "Pick a shape to change it. A track counts where its dot is.";
  return "Draw a line to count crossings, a zone to watch, or an area to ignore.";
}

function showDraft() {
  const { draft, sketch } = editor;
  if (!draft) return;
  const { isChanged } = draft;
  drawShapes(draft, sketch, camera());
  showShapes(draft, camera(), showDraft);
  markChoice(byId("tools"), sketch?.kind);
  byId("stage").classList.toggle("drawing", !!sketch);
  byId("stage").classList.toggle("editing", !!draft.selected);
  byId("finish").hidden = !editor.canFinish || !!sketch.isClosed || sketch.kind === "lines";
  byId("remove-corner").hidden = !draft.canRemoveCorner;
  byId("save").hidden = byId("discard").hidden = !isChanged;
  byId("save").disabled = draft.isSaving;
  byId("differs").hidden = isChanged || !draft.differsFromConfig;
  tell(byId("saved"), draft.wasSaved && !isChanged ? "Saved" : "");
  tell(byId("problem"), draft.problem);
  write(byId("hint"), hint(editor));
}

function tab(camera) {
  const { name } = camera;
  if (!tabs.has(name)) tabs.set(name, html("button", { value: name }, name));
  tabs.get(name).className = `state ${cameraLevel(camera)}`;
  return tabs.get(name);
}

async function showCamera() {
  const shown = camera();
  byId("camera").hidden = !shown;
  byId("no-camera").hidden = !!shown;
  viewer.show(shown ?? null);
  if (!shown) return editor.edit(null);

  setChildren(byId("cameras"), cameras.map(tab));
  markChoice(byId("cameras"), shown.name);
  if (viewer.layer === "depth" && !shown.stereo) viewer.layer = "video";
  markChoice(byId("layers"), viewer.layer);
  byId("layers").querySelector("[value=depth]").hidden = !shown.stereo;
  if (!byId("armed").disabled) byId("armed").checked = shown.armed;
  if (!drafts.has(shown.name)) drafts.set(shown.name, new Draft(shown.name));
  editor.edit(drafts.get(shown.name));
  showDraft();
  // After a failure the next refresh tries again, and tells if the daemon is gone.
  await editor.draft.follow(shown.revision).then(showDraft, () => {});
}

async function refresh() {
  const state = await json("state");
  cameras = state.cameras;
  document.title = `${state.node} · flowsentry`;
  write(byId("node"), state.node);
  showHealth(state);
  showEvents(state.events);
  document.querySelector("main").hidden = false;
  await showCamera();
}

async function logIn() {
  const [form, field] = [byId("login"), byId("token")];
  document.querySelector("main").hidden = true;
  viewer.show(null);
  showSummary("idle", "Locked");
  byId("wrong-token").hidden = !hasToken();
  form.hidden = false;
  field.focus();
  await new Promise((resume) => form.addEventListener("submit", resume, { once: true }));
  setToken(field.value.trim());
  form.reset();
  form.hidden = true;
}

async function poll() {
  for (;;) {
    await whenVisible();
    try {
      await refresh();
      tell(byId("unreachable"), "");
    } catch (error) {
      const isLocked = error.status === UNAUTHORIZED;
      tell(byId("unreachable"), isLocked ? "" : `${explain(error)}. Trying again…`);
      if (isLocked) {
        await logIn();
        continue;
      }
      showSummary("bad", "No answer");
    }
    await pause(POLL_MS);
  }
}

function onClick(id, act) {
  byId(id).addEventListener("click", async () => {
    const done = act();
    showDraft();
    await done;
    showDraft();
  });
}

async function setArmed() {
  const [toggle, shown] = [byId("armed"), camera()];
  toggle.disabled = true;
  try {
    await request("armed", { camera: shown.name }, toggle.checked);
  } catch (error) {
    editor.draft.problem = `Not switched: ${explain(error)}.`;
  }
  toggle.disabled = false;
}

onClick("armed", setArmed);
onClick("save", () => editor.draft.save());
onClick("discard", () => editor.draft.discard());
onClick("restore", () => editor.draft.restoreConfig());
onClick("finish", () => editor.finish());
onClick("remove-corner", () => editor.draft.removeCorner());
onChoice(byId("tools"), (kind) => {
  editor.toggleTool(kind);
  showDraft();
});
onChoice(byId("layers"), (layer) => {
  viewer.layer = layer;
  showCamera();
});
onChoice(byId("cameras"), (name) => {
  chosen = name;
  history.replaceState(null, "", `?${new URLSearchParams({ camera: name })}`);
  showCamera();
});
byId("login").addEventListener("submit", (event) => event.preventDefault());
addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.isChanged)) event.preventDefault();
});
new ResizeObserver(showDraft).observe(byId("stage"));

poll();
viewer.run();
