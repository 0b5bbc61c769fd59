// The state of cameras, broker, outbox and device, with the cause when one is down.

import { byId, html, write } from "./dom.js";

export const cameraLevel = ({ status }) =>
  ({ online: "good", offline: "bad", stalled: "bad", connecting: "waiting" })[status] ?? "idle";

function cameraLine(camera) {
  const { status, cause, analysed_rate: rate, latency_ms: latency, dropped } = camera;
  const losses = dropped ? `, ${dropped} dropped` : "";
  const text = {
    online: `${rate} frames/s, ${Math.round(latency)} ms${losses}`,
    stalled: "Pictures come, but the device is late with them",
    offline: `Offline: ${cause}`,
    connecting: "Connecting",
    ended: "The recording has ended",
  }[status];
  return [camera.name, cameraLevel(camera), text, camera.source];
}

function brokerLine(broker) {
  if (!broker) return ["Broker", "idle", "None: events go to standard output"];
  if (broker.connected) return ["Broker", "good", "Connected", broker.address];
  return ["Broker", broker.problem ? "bad" : "waiting", broker.problem ?? "Connecting", broker.address];
}

function outboxLine({ depth, delivered, dropped, disk_problem: diskProblem, refused }) {
  const counts = `${depth} waiting, ${delivered} delivered${dropped ? `, ${dropped} lost` : ""}`;
  const problems = refused.map(({ topic, reason }) => `${topic}: ${reason}`);
  if (diskProblem) problems.unshift(diskProblem);
  return problems.length ? ["Outbox", "bad", problems.join("\n"), counts] : ["Outbox", "good", counts];
}

export function showSummary(level, text) {
  byId("summary").className = `state ${level}`;
  write(byId("summary"), text);
}

export function showHealth({ cameras, broker, outbox, device, version }) {
  const lines = [
    ...cameras.map(cameraLine), brokerLine(broker), outboxLine(outbox), ["Device", "good", device],
  ];
  const list = byId("health");
  while (list.children.length > lines.length) list.lastChild.remove();
  for (const [index, [name, level, text, note = ""]] of lines.entries()) {
    const row = list.children[index] ??
      list.appendChild(html("div", {}, html("dt"), html("dd"), html("dd", { class: "note" })));
    row.firstChild.className = `state ${level}`;
    [name, text, note].forEach((words, column) => write(row.children[column], words));
  }
  write(byId("version"), `v${version}`);

  const count = (wanted) => lines.filter(([, level]) => level === wanted).length;
  const problems = count("bad");
  if (problems) showSummary("bad", problems === 1 ? "1 problem" : `${problems} problems`);
  else if (count("waiting")) showSummary("waiting", "Connecting");
  else if (cameras.length) showSummary("good", "All well");
  else showSummary("waiting", "No camera");
}
