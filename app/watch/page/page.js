// The controls and the list of rows. The URL holds the view.

import { Chart } from "./chart.js";
import { element, recordRow, skipRow } from "./record.js";
import { Stream } from "./stream.js";

const KEPT_ROWS = 500;
const MOST_ROWS = 1000; // for a reader who has scrolled back; then the stream is held
const MOST_LISTED_TOPICS = 300;
const RATES = [
  "6/min",
  "30/min",
  "1/s",
  "2/s",
  "5/s",
  "10/s",
  "20/s",
  "50/s",
  "100/s",
  "1000/s",
  "unlimited",
];
const SECONDS = { s: 1, min: 60, h: 3600, day: 86400 };

const byId = (/** @type {string} */ id) => document.getElementById(id);
const isOn = (/** @type {string} */ name) => view.get(name) === "1";
const records = byId("records");

let view = new URLSearchParams(location.search);
let stream;
let chart;
let topics = [];
let undrawn = [];
let notDrawn = 0;
let isHeld = false;
let isConnected = false;

/** @param {string} name @param {string|false} value */
function remember(name, value) {
  if (value) view.set(name, value);
  else view.delete(name);
  history.replaceState(null, "", `?${view}`);
}

/** @param {string} message */
function showFault(message, about = "") {
  byId("fault").textContent = message;
  byId("fault").dataset.about = about;
  byId("fault").hidden = !message;
}

function showControls() {
  const isPaused = isOn("paused");
  const running = isHeld ? "held while you read" : isOn("sample") ? "sampling" : "live";
  byId("status").textContent = !isConnected ? "not connected" : isPaused ? "paused" : running;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  byId("sample").checked = isOn("sample");
}

function sendPause() {
  stream.send({ type: isOn("paused") || isHeld ? "pause" : "resume" });
  showControls();
}

// Rows

const isAtEnd = () => records.scrollHeight - records.scrollTop - records.clientHeight < 8;
const isReading = () => !isAtEnd() || records.querySelector(".record[open]");

function draw() {
  const follows = !isReading();
  const batch = undrawn.splice(
    0,
    follows ? Infinity : Math.max(0, MOST_ROWS - records.children.length),
  );
  if (notDrawn && batch.length) {
    records.append(skipRow({ count: notDrawn, reason: "page" }));
    notDrawn = 0;
  }
  records.append(
    ...batch.map(frame => (frame.type === "message" ? recordRow(frame) : skipRow(frame))),
  );
  if (follows) {
    while (records.children.length > KEPT_ROWS) records.firstChild.remove();
    records.scrollTop = records.scrollHeight;
  }
  if (records.children.length) byId("hint").hidden = true;
  byId("follow").hidden = follows;
  if (isHeld !== records.children.length >= MOST_ROWS) {
    isHeld = !isHeld;
    sendPause();
  }
}

/** @param {object} frame */
function queueRow(frame) {
  if (undrawn.push(frame) === 1) setTimeout(draw, 30);
  if (undrawn.length === 2 * KEPT_ROWS) {
    for (const dropped of undrawn.splice(0, KEPT_ROWS)) notDrawn += dropped.count ?? 1;
  }
}

function follow() {
  for (const opened of records.querySelectorAll(".record[open]")) opened.open = false;
  records.scrollTop = records.scrollHeight;
  draw();
}

// The view

/** @param {object} frame */
function onFrame(frame) {
  switch (frame.type) {
    case "message":
    case "skipped":
      return queueRow(frame);
    case "lag":
      return chart.add(frame);
    case "error":
      return showFault(frame.message, frame.about);
    case "recovered":
      return showFault("");
    case "lost":
      isConnected = false;
      showFault("The connection to dripgate is lost. Trying again…");
      return showControls();
    case "state":
      if (!isConnected || byId("fault").dataset.about === "command") showFault("");
      if (!isConnected) sendPause();
      isConnected = true;
      byId("limit").value = frame.limit;
      remember("limit", frame.limit);
      return showControls();
  }
}

function openView() {
  stream?.close();
  const topic = view.get("topic");
  records.replaceChildren();
  [undrawn, notDrawn, isHeld, isConnected, chart] = [[], 0, false, false, new Chart()];
  showFault("");
  showTopics();
  byId("controls").hidden = !topic;
  byId("topic").textContent = topic;
  byId("hint").hidden = false;
  byId("hint").textContent = topic
    ? "Waiting for records…"
    : "Pick a topic to read it as it arrives.";
  byId("follow").hidden = true;
  document.title = topic ? `${topic} · dripgate` : "dripgate";
  if (topic) stream = new Stream(() => view, onFrame);
  showControls();
}

/** @param {number} direction 1 for the next faster rate, -1 for the next slower */
function stepRate(direction) {
  const perSecond = text => {
    const [, count, periods, unit] = text.match(/^(\d+)\/(\d*)([a-z]+)/) ?? [];
    return count ? count / ((periods || 1) * (SECONDS[unit] ?? 0.001)) : Infinity;
  };
  const now = perSecond(view.get("limit") ?? "5/s");
  const next =
    direction > 0
      ? RATES.find(rate => perSecond(rate) > now)
      : RATES.findLast(rate => perSecond(rate) < now);
  if (next) stream.send({ type: "limit", limit: next });
}

// Topics

/** @param {string} topic */
function linkTo(topic) {
  const next = new URLSearchParams(view);
  next.set("topic", topic);
  next.delete("from");
  next.delete("paused");
  return `?${next}`;
}

/** @param {string} topic */
function goTo(topic) {
  history.pushState(null, "", linkTo(topic));
  view = new URLSearchParams(location.search);
  openView();
  records.focus();
}

function matchingTopics() {
  const wanted = byId("search").value.trim().toLowerCase();
  return topics.filter(({ name }) => name.toLowerCase().includes(wanted));
}

function showTopics() {
  const matching = matchingTopics();
  const items = matching.slice(0, MOST_LISTED_TOPICS).map(({ name, partitions }) => {
    const link = element("a", "", name, element("small", "", String(partitions)));
    link.href = linkTo(name);
    link.title = `${partitions} ${partitions === 1 ? "partition" : "partitions"}`;
    if (name === view.get("topic")) link.setAttribute("aria-current", "page");
    link.onclick = event => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      goTo(name);
    };
    return element("li", "", link);
  });
  if (matching.length > items.length)
    items.push(element("li", "notice", `${matching.length - items.length} more; search for them`));
  if (!matching.length) items.push(element("li", "notice", "No topics"));
  byId("topics").replaceChildren(...items);
}

async function loadTopics() {
  try {
    const response = await fetch(
      `topics?${new URLSearchParams({ token: view.get("token") ?? "" })}`,
    );
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.message);
    if (byId("fault").dataset.about === "topics") showFault("");
    if (JSON.stringify(answer) !== JSON.stringify(topics)) {
      topics = answer;
      showTopics();
    }
    setTimeout(loadTopics, 30_000);
  } catch (error) {
    if (!view.has("topic")) showFault(error.message, "topics");
    setTimeout(loadTopics, 2000);
  }
}

// Wiring

byId("search").oninput = showTopics;
byId("search").onkeydown = event => {
  if (event.key === "Enter" && matchingTopics().length) goTo(matchingTopics()[0].name);
};
byId("rate").onsubmit = event => {
  event.preventDefault();
  if (byId("fault").dataset.about !== "view") {
    return stream.send({ type: "limit", limit: byId("limit").value });
  }
  // The view could not be opened, perhaps for the limit in the URL.
  remember("limit", byId("limit").value);
  openView();
};
byId("slower").onclick = () => stepRate(-1);
byId("faster").onclick = () => stepRate(1);
byId("pause").onclick = () => {
  remember("paused", !isOn("paused") && "1");
  sendPause();
};
byId("jump").onclick = () => {
  remember("from", false);
  stream.send({ type: "jump" });
  follow();
};
byId("rewind").onclick = () => {
  remember("from", "earliest");
  remember("sample", false);
  openView();
};
byId("sample").onchange = event => {
  remember("sample", event.target.checked && "1");
  stream.send({ type: "sample", on: event.target.checked });
};
byId("follow").onclick = follow;
records.onscroll = draw;
records.addEventListener("toggle", draw, true);

onkeydown = event => {
  if (event.target.matches("#search, #limit") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  const control = {
    "/": "search",
    p: "pause",
    n: "jump",
    "+": "faster",
    "=": "faster",
    "-": "slower",
  }[event.key];
  if (!control || (control !== "search" && !view.has("topic"))) return;
  event.preventDefault();
  if (control === "search") byId(control).focus();
  else byId(control).click();
};
onpopstate = () => {
  view = new URLSearchParams(location.search);
  openView();
};

openView();
loadTopics();
