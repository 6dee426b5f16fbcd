// The Listen mode: the events of the microphone or a file on a timeline, with buttons to correct them.

import {
  $,
  catchErrors,
  createElement,
  createIcon,
  createLabelTag,
  createRowText,
  createSmallButton,
  createStopTag,
  formatCount,
  formatScore,
} from "./dom.js";
import { isMicrophoneActive, stopMicrophone, waitUnlessAborted, withMicrophone } from "./microphone.js";
import { onNotification, sendRequest } from "./socket.js";
import { onStateChange, setState, state } from "./state.js";
import { Timeline } from "./timeline.js";

const MAX_LIVE_POINTS = 1500;
const MAX_LIVE_EVENTS = 50;

const timeline = new Timeline($("#timeline"));
const player = $("#player");
let playbackEndTime = Infinity;
let currentSourceId = 0; // changes with the source, so that a slow upload cannot replace a later one

/** Clears the timeline and the list, and returns the id of the next source. */
function resetView() {
  Object.assign(timeline, { points: [], events: [], duration: undefined, playhead: undefined });
  timeline.requestRedraw();
  player.pause();
  player.hidden = true;
  URL.revokeObjectURL(player.src);
  $("#events").replaceChildren();
  $("#no-events").hidden = false;
  $("#listen-status").textContent = "";
  return ++currentSourceId;
}

function renderEvent(event) {
  const details = [`${event.start.toFixed(1)}–${event.end.toFixed(1)} s`];
  if (event.label === "unsure") details.push(`most likely ${event.leaning}`);
  if (event.score !== null) details.push(`score ${formatScore(event.score)}`);
  if (event.transcript && event.phrase) details.push(`phrase “${event.phrase}”`);
  if ((event.transcript || event.phrase) && event.tone !== null) details.push(`tone ${formatScore(event.tone)}`);
  const isFeedback = ["positive", "negative"].includes(event.label);
  if (isFeedback && !event.reward) details.push("an unknown voice, so no reward");
  if (event.correctedLabel) details.unshift(`Taught; the model had chosen ${event.label}`);
  const labelTag = createLabelTag(event.correctedLabel ?? event.label);
  const title = createElement("span", { className: "event-title" }, labelTag);
  if (event.is_stop) title.append(createStopTag());
  if (event.speaker) {
    title.append(createElement("span", { className: "speaker" }, createIcon("person"), event.speaker));
  }
  const words = event.transcript || event.phrase;
  if (words) title.append(createElement("q", { dir: "auto" }, words));
  event.row.querySelector(".row-text").replaceWith(createRowText(title, details.join(" · ")));
  for (const button of event.row.querySelectorAll("[aria-pressed]")) {
    button.ariaPressed = button.textContent === event.correctedLabel;
  }
  timeline.requestRedraw();
}

/** Preselects whom a correction enrolls: the user's choice, the identified speaker, or the player. */
function renderSpeakerMenu({ row, selectedSpeaker, speaker }) {
  const names = state.speakers.map(({ name }) => name);
  const menu = row.querySelector("select");
  menu.replaceChildren(...names.map((name) => new Option(name, name)));
  menu.value = [selectedSpeaker, speaker, state.player].find((name) => names.includes(name));
  menu.hidden = !names.length;
}

async function correctEvent(event, label) {
  const speaker = event.row.querySelector("select").value || null;
  const result = await sendRequest("correct", { event: event.id, label, speaker });
  Object.assign(event, { correctedLabel: label, selectedSpeaker: speaker });
  setState(result.state);
  renderEvent(event);
  const reclassified = new Map(result.events.map((other) => [other.id, other]));
  for (const other of timeline.events) {
    if (other.correctedLabel || !reclassified.has(other.id)) continue;
    renderEvent(Object.assign(other, reclassified.get(other.id)));
    renderSpeakerMenu(other);
  }
}

async function playEvent({ start, end }) {
  player.currentTime = Math.max(0, start - 0.1);
  playbackEndTime = end + 0.1;
  await player.play();
}

/** Adds `event` to the timeline, and returns its row for the list. */
function addEvent(event) {
  const createLabelButton = (label) => {
    const onclick = catchErrors(() => correctEvent(event, label));
    const button = createSmallButton(`Teach as ${label}`, onclick, label);
    return Object.assign(button, { ariaPressed: false });
  };
  const labelButtons = state.labels.map(createLabelButton);
  const actions = createElement("div", { className: "actions" }, ...labelButtons);
  const onchange = catchErrors(({ target }) => {
    event.selectedSpeaker = target.value;
    return event.correctedLabel && correctEvent(event, event.correctedLabel);
  });
  const menu = createElement("select", { ariaLabel: "Who said it", onchange });
  actions.prepend(createElement("small", {}, "Teach"), menu, createElement("small", {}, "as"));
  event.row = createElement("li", {}, createRowText("", ""), actions);
  if (!player.hidden) {
    const onPlay = catchErrors(() => playEvent(event));
    event.row.prepend(createSmallButton("Play", onPlay, createIcon("play")));
  }
  timeline.events.push(event);
  renderSpeakerMenu(event);
  renderEvent(event);
  $("#no-events").hidden = true;
  return event.row;
}

async function showLiveEvents(signal) {
  resetView();
  const addPoints = ({ points, speaking }) => {
    timeline.points = [...timeline.points, ...points].slice(-MAX_LIVE_POINTS);
    timeline.requestRedraw();
    const status = speaking ? "Hearing you…" : "Listening";
    if ($("#listen-status").textContent !== status) $("#listen-status").textContent = status;
  };
  const addLiveEvent = (event) => {
    $("#events").prepend(addEvent(event));
    if (timeline.events.length > MAX_LIVE_EVENTS) timeline.events.shift().row.remove();
  };
  onNotification("curves", addPoints, { signal });
  onNotification("event", addLiveEvent, { signal });
  await sendRequest("listen");
  await waitUnlessAborted(signal, new Promise(() => {}));
}

function renderControls() {
  const isActive = isMicrophoneActive();
  $("#listen-start").textContent = isActive ? "Stop" : "Start listening";
  if (player.hidden) $("#listen-status").textContent = isActive ? "" : "The microphone is off.";
}

async function uploadFile(file) {
  const { upload_bytes: maxBytes } = await sendRequest("get limits");
  if (file.size > maxBytes) throw new Error(`The file is over the limit of ${maxBytes / 1e6} MB.`);
  const response = await fetch("upload", { method: "POST", body: file });
  const result = await response.json();
  if (!response.ok) throw new Error(`Cannot open ${file.name}: ${result.error}.`);
  return { ...result, wav: await (await fetch("upload.wav")).blob() };
}

async function showFile(file) {
  if (!file) return;
  stopMicrophone();
  const sourceId = resetView();
  $("#listen-status").textContent = `Listening to ${file.name}…`;
  const { seconds, points, events, wav } = await uploadFile(file).finally(() => {
    if (sourceId === currentSourceId) $("#listen-status").textContent = "";
  });
  if (sourceId !== currentSourceId) return;
  Object.assign(player, { src: URL.createObjectURL(wav), hidden: false });
  Object.assign(timeline, { points, duration: seconds, playhead: 0 }).requestRedraw();
  $("#events").append(...events.map(addEvent));
  $("#listen-status").textContent = `${file.name}: ${formatCount(events.length, "utterance")}`;
}

function updatePlayhead() {
  if (player.hidden) return;
  Object.assign(timeline, { playhead: player.currentTime }).requestRedraw();
  if (player.currentTime >= playbackEndTime) player.pause();
  if (!player.paused) requestAnimationFrame(updatePlayhead);
}

onStateChange(() => timeline.events.forEach(renderSpeakerMenu));
player.onplay = player.onseeking = updatePlayhead;
player.onpause = () => (playbackEndTime = Infinity);
$("#timeline").onclick = ({ offsetX }) => {
  if (!player.hidden) player.currentTime = Math.max(0, timeline.getTimeAt(offsetX));
};
$("#listen-start").onclick = catchErrors(() =>
  isMicrophoneActive() ? stopMicrophone() : withMicrophone(showLiveEvents, renderControls),
);
$("#open-file").onclick = () => $("#file").click();
$("#file").onchange = catchErrors(({ target }) => {
  const [file] = target.files;
  target.value = "";
  return showFile(file);
});

// Other modes ignore a dropped file. By default, the browser would navigate to it.
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  if (!$("#listen").hidden) catchErrors(showFile)(event.dataTransfer.files[0]);
});

export const enterMode = renderControls;
