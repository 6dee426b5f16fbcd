// The Teach mode: the model predicts each response's label, shows that guess, and only then adapts.

import {
  $,
  catchErrors,
  cloneTemplate,
  createDrawing,
  createElement,
  createIcon,
  createLabelTag,
  formatCount,
  formatScore,
} from "./dom.js";
import { isMicrophoneActive, stopMicrophone, waitSeconds, withMicrophone } from "./microphone.js";
import { sendRequest } from "./socket.js";
import { removeSpeaker } from "./speakers.js";
import { Stage } from "./stage.js";
import { deleteModel, onStateChange, setState, state } from "./state.js";

const GUESS_DISPLAY_SECONDS = 2;
const PLACEHOLDER_GAME = { trials: Array(15).fill({}), guesses: [] };
const LABEL_NAMES = { positive: "pleased", negative: "displeased", neutral: "neutral" };
const MAX_INSIGNIFICANT_LOSS = 2; // this many hits below the baseline may be random variation

const stage = new Stage($("#teach-stage"));
const portrait = $("#teach-portrait").appendChild(cloneTemplate("#robot"));

const isFinished = () => state.game?.guesses.length >= state.game?.trials.length;

function createTile(trial, index) {
  const { guesses } = state.game ?? PLACEHOLDER_GAME;
  if (index >= guesses.length) {
    const ariaCurrent = state.game && index === guesses.length ? "step" : null;
    return createElement("li", { ariaCurrent }, index + 1);
  }
  const isHit = guesses[index].label === trial.label;
  const outcome = isHit ? "hit" : "miss";
  const title = `${trial.shown}: guessed ${isHit ? "right" : "wrong"}`;
  const drawing = Object.assign(createDrawing(trial.shown), { ariaLabel: title });
  return createElement("li", { className: outcome, title }, drawing, createIcon(outcome));
}

function renderResult() {
  const { trials, repeats, hits, baseline_hits: baselineHits } = state.game;
  const loss = baselineHits - hits;
  portrait.dataset.mood = loss > 0 ? "negative" : "positive";
  $("#teach-result").textContent = `It understood ${hits} of ${trials.length} answers`;
  $("#teach-detail").textContent =
    "The robot guessed each answer before learning from it. " +
    `Without your lessons, it would have understood ${baselineHits}.` +
    (repeats ? ` You repeated ${formatCount(repeats, "answer")}.` : "");
  $("#teach-worse").hidden = loss <= 0;
  $("#teach-worse strong").textContent =
    `Your lessons made it worse, by ${formatCount(loss, "answer")}.`;
  $("#teach-worse span").textContent =
    loss > MAX_INSIGNIFICANT_LOSS
      ? "Were some answers mistakes, background noise or another person’s voice?"
      : "A difference this small may be chance. Play again to find out.";
}

function renderGame() {
  const { trials, guesses, hits, language = $("#language").value } = state.game ?? PLACEHOLDER_GAME;
  if (state.game) $("#condition").value = state.game.tone_alone ? "na" : "natural";
  $("#language").value = stage.language = language;
  $("#teach-instruction").lang = language;
  $("#teach-instruction").textContent = stage.texts[$("#condition").value];
  $("#teach-game").hidden = isFinished();
  $("#teach-end").hidden = $("#teach-code").hidden = !isFinished();
  $("#teach-tiles").replaceChildren(...trials.map(createTile));
  const startText = guesses.length ? "Continue" : "Start";
  $("#teach-start").textContent = isMicrophoneActive() ? "Pause" : startText;
  $("#teach-score").textContent = guesses.length ? `${hits} of ${guesses.length} guessed right` : "";
  if (isFinished()) renderResult();
  if (isMicrophoneActive()) return;
  if (guesses.length) stage.showIdle("ready", "Paused. The microphone is off.");
  else stage.showIdle("hello", "It guesses what you meant, then learns. Some questions are neutral.");
}

/** Displays `guess`, and resolves to whether the player rejected the response meanwhile. */
async function showGuess(signal, guess, trial) {
  stage.showReaction(guess.label, stage.texts[guess.label], trial.question);
  const missText = `Wrong: that was meant as ${LABEL_NAMES[trial.label]}.`;
  const words = guess.transcript || guess.phrase;
  const evidenceText = words ? `It heard “${words}”` : "It went by tone";
  const hasEnrolledSpeakers = state.speakers.some(({ lessons }) => lessons);
  const owner = guess.speaker ? `${guess.speaker}’s` : "an unknown";
  const speakerText = hasEnrolledSpeakers ? `, in ${owner} voice` : "";
  stage.showStatus(
    "Its guess: ",
    createLabelTag(guess.label, `${LABEL_NAMES[guess.label]} (${formatScore(guess.score)})`),
    `. ${guess.label === trial.label ? "Correct." : missText} `,
    createElement("small", { className: "secondary" }, `${evidenceText}${speakerText}.`),
  );
  const button = $("#teach-repeat");
  button.hidden = false;
  try {
    const clicked = new Promise((resolve) => (button.onclick = () => resolve(true)));
    return await Promise.race([clicked, waitSeconds(signal, GUESS_DISPLAY_SECONDS)]);
  } finally {
    if (document.activeElement === button) $("#teach-start").focus();
    button.hidden = true;
  }
}

async function startGame() {
  const na = $("#condition").value === "na";
  setState(await sendRequest("start game", { language: $("#language").value, na }));
}

async function playGame(signal) {
  if (!state.game || isFinished()) await startGame();
  $("#teach-start").focus();
  while (!isFinished()) {
    signal.throwIfAborted();
    const trial = state.game.trials[state.game.guesses.length];
    const guess = await stage.askQuestion(signal, trial, { action: "guess", notification: "guess" });
    if (!(await showGuess(signal, guess, trial))) setState(await sendRequest("learn"));
  }
}

$("#teach-start").onclick = catchErrors(async () => {
  if (isMicrophoneActive()) return stopMicrophone();
  await withMicrophone(playGame, renderGame);
  $("#teach-result").focus();
});

$("#teach-again").onclick = catchErrors(async () => {
  await startGame();
  $("#teach-start").focus();
});

$("#teach-forget").onclick = catchErrors(() =>
  state.player ? removeSpeaker(state.player) : deleteModel(),
);

$("#condition").onchange = catchErrors(() => {
  const { value } = $("#condition");
  stopMicrophone();
  $("#condition").value = value; // stopping rendered the previous game's condition
  return state.game ? startGame() : renderGame();
});

$("#language").onchange = catchErrors(async ({ target: { value: language } }) => {
  stopMicrophone();
  if (state.game) setState(await sendRequest("set language", { language }));
  else renderGame();
});

addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key.toLowerCase() === "r" && !ctrlKey && !metaKey && !$("#teach-repeat").hidden) {
    $("#teach-repeat").click();
  }
});

onStateChange(() => $("#teach").hidden || renderGame());

export const enterMode = renderGame;
