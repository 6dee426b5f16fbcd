// The bar above the Teach and Listen modes: a button for each speaker, and which of them is playing.

import { $, catchErrors, createElement, createIcon, createSmallButton, formatCount } from "./dom.js";
import { stopMicrophone } from "./microphone.js";
import { sendRequest } from "./socket.js";
import { onStateChange, setState, state } from "./state.js";

const form = $("#new-speaker");
let currentMode;

async function sendSpeakerRequest(action, name) {
  if (currentMode === "teach") stopMicrophone();
  setState(await sendRequest(action, { name }));
  ($("#speakers [aria-pressed=true]") ?? $("#add-speaker")).focus();
}

export async function removeSpeaker(name) {
  const question = `Forget ${name}? This permanently deletes their voice print, lessons and game.`;
  if (confirm(question)) await sendSpeakerRequest("remove speaker", name);
}

function createSpeakerButton({ name, lessons }) {
  const countText = formatCount(lessons, "lesson");
  const onclick = catchErrors(() => sendSpeakerRequest("select speaker", name));
  const children = [createIcon("person"), name, createElement("small", {}, countText)];
  const button = createSmallButton(`${name}, ${countText}`, onclick, ...children);
  return Object.assign(button, { ariaPressed: name === state.player });
}

function getHint() {
  const { speakers, lessons, player } = state;
  if (!speakers.length) return "Add people, and the model learns who spoke and ignores other voices.";
  if (speakers.find(({ name }) => name === player).lessons) return "";
  const isFirstEnrollment = speakers.every((speaker) => !speaker.lessons);
  return (
    `The model learns ${player}’s voice from their first lesson (one answer that it is taught).` +
    (isFirstEnrollment ? " After that, only people with a profile give rewards." : "") +
    (isFirstEnrollment && lessons ? " Lessons that were given without a name do not carry over." : "")
  );
}

function renderSpeakers() {
  $("#speaker-bar").hidden = !state.has_acoustic_model || !["teach", "listen"].includes(currentMode);
  $("#prosody-only").hidden = state.has_acoustic_model || [undefined, "record"].includes(currentMode);
  $("#speakers").replaceChildren(...state.speakers.map(createSpeakerButton));
  $("#remove-speaker").hidden = !state.player;
  $("#remove-speaker").textContent = `Forget ${state.player}…`;
  $("#speaker-hint").textContent = getHint();
}

function setFormVisible(isVisible) {
  form.reset();
  form.hidden = !isVisible;
  $("#add-speaker").hidden = isVisible;
  (isVisible ? form.elements.speaker : $("#add-speaker")).focus();
}

$("#add-speaker").onclick = () => {
  if (currentMode === "teach") stopMicrophone(); // else an R in the name would reject a response
  setFormVisible(true);
};
$("#cancel-speaker").onclick = () => setFormVisible(false);
$("#remove-speaker").onclick = catchErrors(() => removeSpeaker(state.player));
form.onsubmit = catchErrors(async (event) => {
  event.preventDefault();
  await sendSpeakerRequest("add speaker", form.elements.speaker.value);
  setFormVisible(false);
});
onStateChange(renderSpeakers);

export function showSpeakers(mode) {
  currentMode = mode;
  renderSpeakers();
}
