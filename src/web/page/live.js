// The chosen camera: its picture, and its drawing with the controls that edit and save it.

import { showArmed } from "./armed.js";
import { byId, html, markChoice, onChoice, reuse, setChildren, tell, write } from "./dom.js";
import { Draft } from "./draft.js";
import { drawShapes } from "./figures.js";
import { cameraLevel, describeLimit } from "./health.js";
import { describeProblem, showShapes } from "./list.js";
import { go, link, route } from "./route.js";
import { Editor } from "./stage.js";
import { Viewer } from "./viewer.js";
import { runWall, showWall } from "./wall.js";

const REASONS = "Orange boxes got no track. small: below the smallest object. still: it stays in place. " +
  "swaying: it moves like a branch. light: a lamp or a shadow. ignored: in a mask. new: seen too briefly so far.";

const viewer = new Viewer();
const editor = new Editor(changed);
/** By camera, so that a look at another loses no edits. */
const drafts = new Map();
const tabs = new Map();
let camera = null;
let cameraAskedAt = 0;
let layer = "video";
let shownProblem = null;

function hint({ sketch, selected, corner, canRemoveCorner, shapes }) {
  if (!editor.draft) return viewer.layer === "rejected" ? REASONS : "";
  if (sketch?.kind === "lines") return "Drag across the path, where feet or wheels touch the ground.";
  if (sketch?.kind === "ground") return "Click or tap the four corners of a rectangle on the ground whose size you know, in order.";
  if (sketch) return "Click or tap each corner and then the first again, or drag a rectangle.";
  if (selected && byId("stage").matches(":focus-visible")) {
    return "Arrows move, Space picks a corner, Page Up and Down another shape, Delete deletes and Ctrl+S saves.";
  }
  if (selected?.kind === "lines") return "Drag the line or its ends. If its arrows point the wrong way, press Flip.";
  if (selected?.kind === "ground") return "Drag A, B, C and D onto a rectangle on the ground, and give its sides in metres.";
  if (corner !== null && !canRemoveCorner) return "Three corners are the fewest. A small dot adds one.";
  if (selected) return "Drag the shape or its corners. A small dot adds a corner.";
  if (layer === "rejected") return REASONS;
  if (shapes.length) return "Pick a shape to change it, or to say when it should alert.";
  return "Draw a line to count crossings, a zone to watch, or an area to ignore.";
}

function changed(group) {
  if (!editor.isPressed) editor.draft?.checkpoint(group);
  showDraft();
}

function showDraft() {
  const draft = drafts.get(camera?.name);
  byId("stage").inert = byId("shapes").inert = !editor.draft;
  if (!draft) return;
  const { sketch, problem } = draft;
  drawShapes(draft, camera);
  showShapes(draft, camera, { changed, save: () => act(() => draft.save()) });
  markChoice(byId("tools"), sketch?.kind);
  byId("stage").classList.toggle("drawing", !!editor.draft && !!sketch);
  byId("stage").classList.toggle("editing", !!editor.draft && !!draft.selected);
  byId("finish").hidden = !draft.canFinish || !!sketch.isClosed || sketch.kind === "lines";
  byId("remove-corner").hidden = !draft.canRemoveCorner;
  byId("flip").hidden = draft.selected?.kind !== "lines";
  byId("undo").disabled = !draft.canUndo;
  byId("discard").disabled = !draft.isChanged;
  byId("save").classList.toggle("primary", draft.isChanged);
  write(byId("save"), draft.isSaving ? "Saving…" : draft.wasSaved && !draft.isChanged ? "Saved" : "Save");
  byId("not-in-force").hidden = !!editor.draft || !draft.isChanged;
  byId("replace").hidden = !draft.theirs;
  byId("differs").hidden = !editor.draft || draft.isChanged || !draft.differsFromConfig;
  if (problem !== shownProblem) tell(byId("problem"), problem ? `Not saved: ${describeProblem(problem)}.` : "");
  shownProblem = problem;
  write(byId("hint"), hint(draft));
}

/** Shows the draft before and after `action`, which may be slow. */
async function act(action) {
  if (!editor.draft?.isLoaded) return;
  const done = action(editor.draft);
  changed();
  await done;
  showDraft();
}

function showTabs(cameras) {
  const names = cameras.map(({ name }) => name);
  // No camera's name is empty, so that stands for all of them.
  if (names.length > 1) names.unshift("");
  setChildren(byId("cameras"), reuse(tabs, names, (name) => html("button", { value: name }, name || "All")));
  for (const each of cameras) {
    tabs.get(each.name).className = `state ${cameraLevel(each)}`;
    write(tabs.get(each.name), each.name + (each.armed ? "" : " (disarmed)") + (drafts.get(each.name)?.isChanged ? " *" : ""));
  }
  const chosen = tabs.get(camera?.name ?? "");
  if (chosen && chosen.ariaPressed !== "true") byId("cameras").scrollLeft = chosen.offsetLeft - byId("cameras").clientWidth / 3;
  markChoice(byId("cameras"), camera?.name ?? "");
}

export function showLive({ cameras, askedAt }, { view }, chosen) {
  camera = ["live", "edit", "settings"].includes(view) ? chosen : null;
  cameraAskedAt = askedAt;
  for (const name of drafts.keys()) if (!cameras.some((each) => each.name === name)) drafts.delete(name);
  if (camera && !drafts.has(camera.name)) drafts.set(camera.name, new Draft(camera.name));
  if (view !== "edit") editor.draft?.select(null);
  editor.edit(view === "edit" ? drafts.get(camera.name) : null);
  showTabs(cameras);
  showWall(view === "wall" ? cameras : []);
  viewer.show(camera);
  if (layer === "depth" && !camera?.stereo) layer = "video";
  viewer.layer = view === "settings" ? "rejected" : layer;
  showDraft();
  if (!camera) return write(byId("hint"), "");

  markChoice(byId("layers"), layer);
  byId("layers").querySelector("[value=depth]").hidden = !camera.stereo;
  for (const [id, view] of [["open-settings", "settings"], ["open-edit", "edit"], ["close-edit", "live"]]) {
    byId(id).setAttribute("href", link({ view, camera: camera.name }));
  }
  tell(byId("badge"), describeLimit(camera));
  showArmed(camera, askedAt);
  // After a failure the next refresh tries again, and tells if the daemon is gone.
  drafts.get(camera.name).follow(camera.revision).then(showDraft, () => {});
}

const actions = {
  save: (draft) => draft.save(),
  replace: (draft) => draft.save(draft.theirs),
  undo: (draft) => draft.undo(),
  // Their drawing then takes its place, and Undo starts from that.
  discard: (draft) => (!draft.isBehind(camera.revision, cameraAskedAt) || confirm("Discard your changes for good, and show theirs?")) && draft.discard(),
  restore: (draft) => draft.restoreConfig(),
  flip: (draft) => draft.flip(),
  finish: (draft) => draft.finish(),
  "remove-corner": (draft) => draft.removeCorner(),
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", () => act(action));

onChoice(byId("tools"), (kind) => act(() => editor.toggleTool(kind)));
onChoice(byId("layers"), (choice) => {
  layer = choice;
  go(route(), { replace: true });
});
onChoice(byId("cameras"), (name) => {
  go({ view: name && route().view !== "wall" ? route().view : "live", camera: name });
});
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || !editor.draft || document.querySelector("dialog[open]")) return;
  if (event.key === "z" && !event.target.matches("input")) act(actions.undo);
  if (event.key !== "s") return;
  event.preventDefault();
  act(actions.save);
});
addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.isChanged)) event.preventDefault();
});
new ResizeObserver(showDraft).observe(byId("stage"));

viewer.run();
runWall();
