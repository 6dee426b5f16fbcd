// Microphone capture. One task at a time uses the microphone, which is closed when that task ends.

import { showError } from "./dom.js";
import { Loudspeaker } from "./loudspeaker.js";
import { onNotification, sendAudio, sendRequest } from "./socket.js";

const ERROR_MESSAGES = {
  NotAllowedError:
    "The microphone is blocked. Allow it with the icon in the address bar, and in your " +
    "system’s privacy settings, then try again.",
  NotFoundError: "No microphone was found. Plug one in, then try again.",
  NotReadableError: "The microphone cannot be opened. Is another program using it?",
};
// The browser's processing would alter loudness and timbre, which prosody classification uses.
const UNPROCESSED = { autoGainControl: false, noiseSuppression: false, echoCancellation: false };

let currentController;

export const isMicrophoneActive = () => currentController?.signal.aborted === false;

/** Aborts the current task, which closes the microphone. */
export const stopMicrophone = () => currentController?.abort();

function stopWithError(message) {
  stopMicrophone();
  showError(message);
}

onNotification("error", stopWithError);

/** Runs `task(signal)` in place of the current task. Calls `onChange` at its start and its end. */
export async function runTask(task, onChange) {
  stopMicrophone();
  const controller = (currentController = new AbortController());
  controller.signal.addEventListener("abort", () => onChange());
  onChange();
  try {
    await task(controller.signal);
  } finally {
    controller.abort();
  }
}

/**
 * Like `runTask`, and streams audio to the server meanwhile. With `hasPlayback`, the task's second
 * argument is a `Loudspeaker`, whose echo the server cancels.
 */
export const withMicrophone = (task, onChange, { hasPlayback = false } = {}) =>
  runTask(async (signal) => task(signal, await openMicrophone(signal, hasPlayback)), onChange);

async function openMicrophone(signal, hasPlayback) {
  const media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch((error) => {
    const message = ERROR_MESSAGES[error.name];
    throw new Error(message ?? `The microphone cannot be opened: ${error.message}`);
  });
  const [track] = media.getAudioTracks();
  if (signal.aborted) track.stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => track.stop());
  track.onended = () => stopWithError("The microphone was disconnected. Plug it in, then continue.");

  const context = new AudioContext({ sampleRate: track.getSettings().sampleRate });
  signal.addEventListener("abort", () => context.close());
  const ready = [context.audioWorklet.addModule("capture.js"), context.resume()];
  await waitUnlessAborted(signal, Promise.all(ready));
  const format = { sample_rate: context.sampleRate, has_playback: hasPlayback };
  await waitUnlessAborted(signal, sendRequest("open microphone", format));
  const options = { numberOfInputs: hasPlayback ? 2 : 1, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", options);
  capture.port.onmessage = ({ data }) => signal.aborted || sendAudio(data);
  // The worklet outputs silence, but some browsers run only nodes that reach the destination.
  context.createMediaStreamSource(media).connect(capture).connect(context.destination);
  return hasPlayback ? new Loudspeaker(context, capture, 1) : undefined;
}

/** Settles as `promise` does, or rejects as soon as `signal` aborts. */
export function waitUnlessAborted(signal, promise) {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener("abort", onAbort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}

export const waitSeconds = (signal, seconds) =>
  waitUnlessAborted(signal, new Promise((resolve) => setTimeout(resolve, seconds * 1000)));
