// The robot, its speech bubble and the object that it shows. The Teach and Record modes both use it.

import { cloneTemplate, createDrawing, createElement } from "./dom.js";
import { waitSeconds, waitUnlessAborted } from "./microphone.js";
import { onNotification, sendRequest } from "./socket.js";
import { TRANSLATIONS } from "./translations.js";

const READING_SECONDS = 0.8; // time to read a question that cannot be synthesized
const SYNTHESIS_TIMEOUT_SECONDS = 6; // some browsers never report the end of speech
const NO_SPEECH_HINT_SECONDS = 10;
const METER_RANGE_DB = 60;

globalThis.speechSynthesis?.getVoices(); // the first call starts loading the voices

/** Speaks `text` if there is a local voice for `language`, and resolves to whether there was. */
async function speakText(signal, text, language) {
  // A voice that is not local sends its text to a server.
  const voice = globalThis.speechSynthesis
    ?.getVoices()
    .find(({ localService, lang }) => localService && lang.startsWith(language));
  if (!voice) return waitSeconds(signal, READING_SECONDS).then(() => false);
  const utterance = new SpeechSynthesisUtterance(text);
  Object.assign(utterance, { voice, lang: voice.lang, pitch: 1.3 });
  const ended = new Promise((resolve) => (utterance.onend = utterance.onerror = resolve));
  speechSynthesis.speak(utterance);
  try {
    await Promise.race([ended, waitSeconds(signal, SYNTHESIS_TIMEOUT_SECONDS)]);
  } finally {
    speechSynthesis.cancel();
  }
  return true;
}

export class Stage {
  language = "en";

  constructor(container) {
    const root = cloneTemplate("#stage");
    this.robot = cloneTemplate("#robot");
    root.querySelector(".robot-container").append(this.robot);
    this.bubble = root.querySelector(".bubble");
    this.objectCard = root.querySelector(".object-card");
    this.status = root.querySelector(".status-bar p");
    this.meter = root.querySelector(".meter div");
    container.append(root);
  }

  /** The participant's texts, in `language`. */
  get texts() {
    return TRANSLATIONS[this.language];
  }

  /** Sets the robot's face, and shows `text` in its bubble, below `previousText` in small type. */
  showReaction(mood, text, previousText = "") {
    this.robot.dataset.mood = mood;
    this.bubble.lang = this.language;
    this.bubble.replaceChildren(createElement("small", { ariaHidden: true }, previousText), text);
  }

  /** Shows a status for the operator, in English. */
  showStatus(...children) {
    this.status.lang = "en";
    this.status.replaceChildren(...children);
  }

  /** Shows `texts[key]` as the status, for the participant. */
  showPrompt(key) {
    this.status.lang = this.language;
    const text = this.texts[key];
    if (this.status.textContent !== text) this.status.textContent = text;
  }

  showIdle(key, status) {
    this.showReaction("idle", this.texts[key]);
    this.showStatus(status);
    this.objectCard.replaceChildren();
    this.meter.style.width = 0;
  }

  showFinished(status) {
    this.showReaction("positive", this.texts.thanks);
    this.showStatus(status);
    this.objectCard.replaceChildren(createDrawing("heart"));
  }

  /**
   * Asks the question of `trial`, and only then sends the request `action`, which unmutes the
   * server's stream. Resolves to the result of the next notification of kind `notification`.
   */
  async askQuestion(signal, trial, { action, parameters, notification }) {
    this.objectCard.replaceChildren(createDrawing(trial.shown));
    this.showReaction("speaking", trial.question);
    this.showPrompt("asking");
    const aloud = await speakText(signal, trial.question, this.language);
    const controller = new AbortController();
    const options = { signal: AbortSignal.any([signal, controller.signal]) };
    try {
      const result = new Promise((resolve) => onNotification(notification, resolve, options));
      await waitUnlessAborted(signal, sendRequest(action, { ...parameters, aloud }));
      this.robot.dataset.mood = "listening";
      this.#trackLevel(trial.label === "neutral" ? "neutralPrompt" : "namingPrompt", options);
      return await waitUnlessAborted(signal, result);
    } finally {
      controller.abort();
      this.meter.style.width = 0;
    }
  }

  /** Updates the level meter and the prompt until `options.signal` aborts. */
  #trackLevel(promptKey, options) {
    const deadline = performance.now() + NO_SPEECH_HINT_SECONDS * 1000;
    let hasSpeech = false;
    const onCurves = ({ points, speaking }) => {
      const peakDb = Math.max(-METER_RANGE_DB, ...points.map(([, levelDb]) => levelDb));
      this.meter.style.width = `${100 + (100 * peakDb) / METER_RANGE_DB}%`;
      hasSpeech ||= speaking;
      if (hasSpeech) this.showPrompt("speechDetected");
      else this.showPrompt(performance.now() < deadline ? promptKey : "noSpeech");
    };
    onNotification("curves", onCurves, options);
  }
}
