// The server's latest state: the model, its speakers and the player's game. Its fields are those of
// SpeakerRegistry.to_view in speaker_registry.py.

import { $, formatCount } from "./dom.js";
import { stopMicrophone } from "./microphone.js";
import { sendRequest } from "./socket.js";

const callbacks = [];

export let state;

export const onStateChange = (callback) => callbacks.push(callback);

export function setState(newState) {
  state = newState;
  $("#lessons").textContent = `Your model has had ${formatCount(state.lessons, "lesson")}.`;
  $("#model-actions").hidden = !state.is_saved;
  for (const callback of callbacks) callback();
}

export async function deleteModel() {
  const question =
    "Delete the model, with everyone’s lessons, games and phrases? Study recordings are kept.";
  if (!confirm(question)) return;
  stopMicrophone();
  await sendRequest("delete model");
  location.reload();
}
