// The Train mode: a robot learns a route from spoken feedback. robot_training.py sends the updates.

import { $, catchErrors, createElement, createLabelTag, createRowText, createStopTag } from "./dom.js";
import { GridView, MOVE_NAMES } from "./grid_view.js";
import { LearningCurve } from "./learning_curve.js";
import {
  isMicrophoneActive,
  runTask,
  stopMicrophone,
  waitSeconds,
  waitUnlessAborted,
  withMicrophone,
} from "./microphone.js";
import { onNotification, sendRequest } from "./socket.js";

const MAX_FEEDBACK_ROWS = 50;
const SIMULATION_SPEED = 4; // seconds of the synthetic trainer's audio per second
const SIMULATION_INTERVAL_SECONDS = 0.05;
const STOP_DELAY_SECONDS = 1; // listening continues for the reward of the utterance that said "stop"
const CELL_STATUSES = { G: "It reached the charger!", H: "It drove into a puddle." };

const grid = new GridView($("#train-grid"));
const curve = new LearningCurve($("#train-curve"));
let isLoaded = false;
let isStopped = false;

const isSynthetic = () => $("#trainer").value === "synthetic";
const getStepSeconds = () => Number($("#step-seconds").value);

function showStatus(...children) {
  $("#train-status").replaceChildren(...children);
}

function addFeedbackRow(title, detail) {
  const list = $("#train-feedback");
  list.prepend(createElement("li", {}, createRowText(title, detail)));
  list.children[MAX_FEEDBACK_ROWS]?.remove();
  $("#no-feedback").hidden = true;
}

function describeCredits({ label, reward }, credits) {
  if (!reward) {
    const isFeedback = ["positive", "negative"].includes(label);
    return isFeedback ? "An unknown voice, so no reward." : "Not feedback, so no reward.";
  }
  const describe = ({ number, action, weight }) =>
    `${Math.round(100 * weight)}% to move ${number} (${MOVE_NAMES[action]})`;
  return credits.map(describe).join(", ") || "No move was made 0.2 to 2 seconds earlier.";
}

const UPDATE_HANDLERS = {
  move({ number, action, next_state: nextState, is_progress: isProgress }) {
    grid.moveRobot(nextState, action);
    const cell = grid.getCell(nextState);
    curve.addMove(isProgress, cell);
    showStatus(`Move ${number}: ${MOVE_NAMES[action]}. ${CELL_STATUSES[cell] ?? ""}`);
  },
  restart({ state }) {
    grid.moveRobot(state);
    showStatus("It starts again.");
  },
  feedback({ event, credits, predictions }) {
    grid.showPredictions(predictions);
    grid.showCredits(credits, event.reward);
    const title = createElement("span", { className: "event-title" }, createLabelTag(event.label));
    const words = event.transcript || event.phrase;
    if (words) title.append(createElement("q", { dir: "auto" }, words));
    addFeedbackRow(title, describeCredits(event, credits));
  },
  stop() {
    isStopped = true;
    addFeedbackRow(createStopTag(), "The robot halted.");
    showStatus(createStopTag(), " You told it to stop.");
  },
};

const applyUpdate = (update) => UPDATE_HANDLERS[update.kind](update);

async function trainWithMicrophone(signal, loudspeaker) {
  const loadClip = (name) => loudspeaker.loadClip(`voice/${name}.mp3`);
  const clips = loudspeaker && (await Promise.all(MOVE_NAMES.map(loadClip)));
  signal.throwIfAborted();
  const stopped = Promise.withResolvers();
  const onUpdate = (update) => {
    applyUpdate(update);
    if (update.kind === "move") loudspeaker?.play(clips[update.action]);
    if (update.kind === "stop") stopped.resolve();
  };
  onNotification("training", onUpdate, { signal });
  await sendRequest("train", { step_seconds: getStepSeconds() });
  showStatus("Listening. The robot is about to move.");
  await waitUnlessAborted(signal, stopped.promise);
  loudspeaker?.stop();
  await waitSeconds(signal, STOP_DELAY_SECONDS);
}

async function trainWithSyntheticTrainer(signal) {
  await sendRequest("start simulation", { step_seconds: getStepSeconds() });
  showStatus("A synthetic voice gives the feedback, faster than real time.");
  while (!isStopped) {
    const seconds = SIMULATION_SPEED * SIMULATION_INTERVAL_SECONDS;
    (await sendRequest("simulate", { seconds })).forEach(applyUpdate);
    await waitSeconds(signal, SIMULATION_INTERVAL_SECONDS);
  }
}

function renderControls() {
  const isActive = isMicrophoneActive();
  $("#train-start").textContent = isActive ? "Pause" : curve.moveCount ? "Continue" : "Start training";
  $("#robot-voice").disabled = isSynthetic();
  if (!isActive && !isStopped) showStatus(curve.moveCount ? "Paused." : "The robot knows nothing yet.");
}

async function resetTraining() {
  stopMicrophone();
  grid.reset(await sendRequest("reset training"));
  curve.reset();
  $("#train-feedback").replaceChildren();
  $("#no-feedback").hidden = isStopped = false;
  renderControls();
}

$("#train-start").onclick = catchErrors(() => {
  if (isMicrophoneActive()) return stopMicrophone();
  isStopped = false;
  if (isSynthetic()) return runTask(trainWithSyntheticTrainer, renderControls);
  return withMicrophone(trainWithMicrophone, renderControls, { hasPlayback: $("#robot-voice").checked });
});
$("#train-reset").onclick = catchErrors(resetTraining);
$("#train-options").onchange = () => {
  stopMicrophone();
  renderControls();
};

export async function enterMode() {
  if (isLoaded) return renderControls();
  const devices = await navigator.mediaDevices.enumerateDevices();
  if (!devices.some(({ kind }) => kind === "audioinput")) $("#trainer").value = "synthetic";
  await resetTraining();
  isLoaded = true;
}
