// The entry point and router. The URL's hash names the mode, so that a reload returns to it.

import { $, catchErrors, createElement, showError } from "./dom.js";
import * as listen from "./listen.js";
import { stopMicrophone } from "./microphone.js";
import * as phrases from "./phrase_editor.js";
import * as record from "./record.js";
import { onNotification, sendRequest } from "./socket.js";
import { showSpeakers } from "./speakers.js";
import { deleteModel, setState, state } from "./state.js";
import * as teach from "./teach.js";
import * as train from "./train.js";
import { TRANSLATIONS } from "./translations.js";

const MODES = { teach, train, record, listen, phrases };
const queryAll = (selector) => document.querySelectorAll(selector);

async function showCurrentMode() {
  const [name, speaker = ""] = location.hash.slice(1).split("/");
  const mode = Object.hasOwn(MODES, name) ? name : "teach";
  stopMicrophone();
  for (const player of queryAll("audio")) player.pause();
  for (const link of queryAll("nav a")) link.ariaCurrent = link.hash === `#${mode}` ? "page" : null;
  for (const notice of queryAll(".on-disk")) notice.hidden = mode !== "record";
  for (const notice of queryAll(".in-memory")) notice.hidden = mode === "record";
  try {
    await MODES[mode].enterMode(decodeURIComponent(speaker));
  } finally {
    showSpeakers(mode);
    for (const section of queryAll("main > section")) section.hidden = section.id !== mode;
  }
}

onNotification("warning", showError);

onNotification("closed", (message) => {
  stopMicrophone();
  showError(message);
  for (const element of queryAll("header, main, footer")) element.inert = true;
});

for (const button of queryAll(".copy")) {
  button.onclick = catchErrors(async () => {
    await navigator.clipboard.writeText(button.closest("figure").querySelector("pre").textContent);
    button.textContent = "Copied";
  });
  button.onblur = () => (button.textContent = "Copy");
}

$("#delete-model").onclick = catchErrors(deleteModel);

addEventListener("keydown", ({ key }) => key === "Escape" && stopMicrophone());

catchErrors(async () => {
  setState(await sendRequest("get state"));
  const { directory } = await sendRequest("get study");
  for (const element of queryAll(".directory")) element.textContent = directory;
  const preferred = state.game?.language ?? navigator.language.slice(0, 2);
  for (const menu of queryAll(".languages")) {
    for (const [lang, { name }] of Object.entries(TRANSLATIONS)) {
      menu.add(createElement("option", { lang, value: lang, selected: lang === preferred }, name));
    }
  }
  addEventListener("hashchange", catchErrors(showCurrentMode));
  await showCurrentMode();
})();
