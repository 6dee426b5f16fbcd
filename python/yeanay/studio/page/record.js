// The Record mode within a session. The robot reacts identically to every response, so that it does
// not bias the next one.

import {
  $,
  catchErrors,
  createDrawing,
  createElement,
  createIcon,
  createLabelTag,
  createRowText,
  createSmallButton,
} from "./dom.js";
import { isMicrophoneActive, stopMicrophone, waitSeconds, withMicrophone } from "./microphone.js";
import { showSessions } from "./participants.js";
import { onNotification, sendRequest } from "./socket.js";
import { Stage } from "./stage.js";

const THANKS_SECONDS = 0.7;
const CONDITION_NAMES = { natural: "own words", na: "“na” only" };

const stage = new Stage($("#record-stage"));
let session;
let activeIndex; // of the trial that is being recorded

const isDone = (trial) => trial.seconds !== null || trial.discarded;
const findNextIndex = () => session.trials.findIndex((trial) => !isDone(trial));

async function playRecording(index) {
  stopMicrophone();
  const player = $("#replay");
  player.src = `recordings/${encodeURIComponent(session.speaker)}/${index}?${Date.now()}`;
  await player.play();
}

async function discardRecording(index) {
  stopMicrophone();
  session = await sendRequest("discard", { speaker: session.speaker, trial: index });
  renderSession();
}

function createRecordingRow(trial, index) {
  const name = `run ${trial.run}, ${trial.shown}`;
  const createButton = (text, action, ...icons) =>
    createSmallButton(`${text} ${name}`, catchErrors(() => action(index)), ...icons, text);
  const redoButton = createButton("Redo", () => startTask((signal) => recordTrial(signal, index)));
  const confirmDiscard = async () => {
    if (!confirm(`Delete the recording of ${name}?`)) return;
    await discardRecording(index);
    $(`#recordings [data-index="${index}"] button`).focus();
  };
  const buttons = trial.discarded
    ? [redoButton]
    : [
        createButton("Replay", playRecording, createIcon("play")),
        redoButton,
        createButton("Discard", confirmDiscard),
      ];
  const duration = trial.discarded ? "discarded" : `${trial.seconds.toFixed(1)}\u00a0s`;
  const row = createElement(
    "li",
    {},
    createDrawing(trial.shown),
    createRowText(
      createElement("span", { lang: session.language }, trial.question),
      `Run ${trial.run}, object ${trial.number} · ${duration}`,
    ),
    createLabelTag(trial.label),
    createElement("div", { className: "actions" }, ...buttons),
  );
  row.dataset.index = index;
  return row;
}

function renderHeading(trial) {
  const progress = trial ? `run ${trial.run} of 2, ${CONDITION_NAMES[trial.condition]}` : "complete";
  $("#record-title").textContent = `${session.speaker}: ${progress}`;
  $("#record-instruction").lang = session.language;
  $("#record-instruction").textContent = trial ? stage.texts[trial.condition] : "";
}

function renderSession() {
  if (!isMicrophoneActive()) activeIndex = undefined;
  const trial = session.trials[activeIndex ?? findNextIndex()];
  stage.language = session.language;
  renderHeading(trial);
  $("#record-start").hidden = $("#record-skip").hidden = !trial;
  $("#record-start").textContent = isMicrophoneActive()
    ? "Pause"
    : trial?.number === 1
      ? `Start run ${trial.run}`
      : "Continue";
  $("#record-skip").hidden ||= isDone(trial);
  $("#record-command").hidden = Boolean(trial);
  $("#record-count").textContent = `${session.done} of ${session.total}`;
  Object.assign($("#record-progress"), { max: session.total, value: session.done });
  const rows = session.trials.flatMap((slot, index) =>
    isDone(slot) ? createRecordingRow(slot, index) : [],
  );
  $("#recordings").replaceChildren(...rows.reverse());
  $("#recordings-card").hidden = !rows.length;
  if (isMicrophoneActive()) return;
  if (!trial) stage.showFinished("Both runs are saved.");
  else if (trial.number > 1) stage.showIdle("ready", "Paused. The microphone is off.");
  else stage.showIdle(session.done ? "ready" : "hello", "Read the instruction above, then start.");
}

async function recordTrial(signal, index) {
  activeIndex = index;
  renderSession();
  // Rendering has replaced the Redo button, which may have had the focus.
  if (document.activeElement === document.body) $("#record-start").focus();
  const parameters = { speaker: session.speaker, trial: index };
  const request = { action: "record", parameters, notification: "recording" };
  await stage.askQuestion(signal, session.trials[index], request);
  stage.showReaction("idle", stage.texts.thanks);
  stage.showStatus("Saved.");
  await waitSeconds(signal, THANKS_SECONDS);
}

/** Records the rest of the current run. The next run has different instructions, so it stops. */
async function recordRun(signal) {
  const { run } = session.trials[findNextIndex()];
  while (session.trials[findNextIndex()]?.run === run) await recordTrial(signal, findNextIndex());
}

async function startTask(task) {
  $("#replay").pause();
  await withMicrophone(task, renderSession);
  if (findNextIndex() < 0) $("#record-title").focus();
}

// Not tied to a task: the server also saves a recording that ends just as the user clicks Pause.
onNotification("recording", (updatedSession) => {
  if (updatedSession.speaker !== session.speaker) return;
  session = updatedSession;
  renderSession();
});

$("#record-start").onclick = catchErrors(() =>
  isMicrophoneActive() ? stopMicrophone() : startTask(recordRun),
);
$("#record-skip").onclick = catchErrors(() => discardRecording(findNextIndex()));

/** Shows the session of `speaker`, or the list of sessions if `speaker` is empty. */
export async function enterMode(speaker) {
  const { sessions, manifest } = await sendRequest("get study");
  showSessions(sessions);
  const path = /^[\w/.-]+$/.test(manifest) ? manifest : "manifest.csv"; // avoids shell quoting
  $("#record-command pre").textContent = `yeanay study transfer ${path} -o report`;
  $("#record-setup").hidden = false;
  $("#record-session").hidden = true;
  if (!speaker) return;
  session = await sendRequest("get session", { speaker });
  $("#record-setup").hidden = true;
  $("#record-session").hidden = false;
  renderSession();
  $("#record-title").focus();
}
