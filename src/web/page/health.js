// The state of cameras, broker, disk and device, with the cause when one is down.

import { byId, html, reuse, sentence, setChildren, write } from "./dom.js";
import { link } from "./route.js";
import { dateAndTime } from "./time.js";

export function cameraLevel({ status, armed, overloaded }) {
  if (status === "offline" || status === "stalled" || overloaded) return "bad";
  if (!armed || status === "connecting") return "waiting";
  return status === "online" ? "good" : "idle";
}

/** Why a camera has no live picture, if it has none. */
export function describeAbsence({ status, cause }) {
  return {
    offline: `Offline: ${cause}`,
    stalled: `Stalled: ${cause}`,
    connecting: "Connecting…",
    ended: "The recording has ended",
  }[status] ?? "";
}

/** Why a camera's alerts may be missing although it has a picture. */
export function describeLimit({ armed, active, overloaded, analysed_share: share }) {
  const limits = [
    !armed && "Disarmed: no alerts",
    armed && !active && "Outside its active hours: no alerts",
    overloaded && `Overloaded: ${Math.round(100 * share)}% of its frames are analysed`,
  ];
  return limits.filter(Boolean).join("\n");
}

function describeClips({ since, limited_by: limit }) {
  const cause = { "max-size": ", which the limit on their size decides", disk: ", which the room on the disk decides" };
  return `Clips reach back to ${dateAndTime(since)}${cause[limit] ?? ""}`;
}

function cameraLine(camera, problems) {
  const { name, overloaded, analysed_rate: rate, latency_ms: latency, dropped } = camera;
  const clips = problems.find((problem) => problem.part === "clips" && problem.name === name);
  const parts = [
    clips && `Clips: ${clips.cause}`,
    describeLimit(camera),
    overloaded && "Lower the analysis rate or width, or use fewer cameras",
    describeAbsence(camera) || `${rate} frames/s, ${Math.round(latency)} ms${dropped ? `, ${dropped} dropped` : ""}`,
    camera.clips && describeClips(camera.clips),
  ];
  const href = link({ view: "settings", camera: name });
  return { name, href, level: clips ? "bad" : cameraLevel(camera), text: parts.filter(Boolean).join("\n"), note: camera.source };
}

function brokerLine(broker, notifiers) {
  if (!broker) return { name: "Broker", level: "idle", text: notifiers.length ? "None" : "None, and no notifications, so no alert leaves this box" };
  const { connected, problem, address } = broker;
  const level = connected ? "good" : problem ? "bad" : "waiting";
  return { name: "Broker", level, text: connected ? "Connected" : problem ?? "Connecting…", note: address };
}

function outboxLine({ depth, delivered, dropped, disk_problem: diskProblem, refused }, broker) {
  const counts = `${depth} waiting, ${delivered} ${broker ? "delivered" : "logged"}${dropped ? `, ${dropped} lost` : ""}`;
  const problems = [diskProblem ?? [], ...refused.map(({ topic, reason }) => `${topic}: ${reason}`)].flat();
  if (!problems.length) return { name: "Events", level: "good", text: counts };
  return { name: "Events", level: "bad", text: problems.join("\n"), note: counts };
}

export function showSummary(level, text) {
  byId("summary").className = `state ${level}`;
  write(byId("summary"), text);
}

const rows = new Map();

function makeRow() {
  const button = html("a", { class: "button" }, "Settings");
  return html("li", {}, html("strong"), html("p"), html("p", { class: "note" }), button);
}

/** The parts that have a row of their own, which tells their problems. */
const SHOWN_PARTS = ["config", "camera", "clips", "broker", "topic", "outbox"];

export function showHealth({ cameras, broker, notifiers, snoozed_until: snoozed, outbox, device, version, problems: causes }) {
  const lines = [
    ...cameras.map((camera) => cameraLine(camera, causes)), brokerLine(broker, notifiers), outboxLine(outbox, broker),
  ];
  if (!causes.some(({ part }) => part === "device")) {
    lines.push({ name: "Device", level: "good", text: device, note: `flowsentry ${version}` });
  }
  for (const { part, name, cause } of causes) {
    if (!SHOWN_PARTS.includes(part)) lines.push({ name: sentence(part), level: "bad", text: sentence(cause), note: name ?? "" });
  }
  setChildren(byId("health"), reuse(rows, [...lines.keys()], makeRow));
  for (const [index, { name, level, text, note = "", href = "" }] of lines.entries()) {
    const cells = rows.get(index).children;
    cells[0].className = `state ${level}`;
    [name, text, note].forEach((words, column) => write(cells[column], words));
    cells[3].setAttribute("href", href);
    cells[3].hidden = !href;
  }

  const count = (wanted) => lines.filter(({ level }) => level === wanted).length;
  const [problems, disarmed] = [count("bad"), cameras.filter(({ armed }) => !armed).length];
  const warnings = [
    problems && (problems === 1 ? "1 problem" : `${problems} problems`),
    disarmed && (cameras.length === 1 ? "Disarmed" : `${disarmed} disarmed`),
    snoozed && "Snoozed",
  ].filter(Boolean);
  if (warnings.length) showSummary(problems ? "bad" : "waiting", warnings.join(", "));
  else if (count("waiting")) showSummary("waiting", "Connecting");
  else if (!cameras.length) showSummary("waiting", "No camera");
  else if (!broker && !notifiers.length) showSummary("idle", "No broker");
  else showSummary("good", "All well");
}
