// The Phrases mode: lists, adds and removes the phrases that the model detects as feedback.

import { $, catchErrors, createElement, createIcon, createLabelTag, createSmallButton } from "./dom.js";
import { sendRequest } from "./socket.js";
import { setState, state } from "./state.js";
import { TRANSLATIONS } from "./translations.js";

const form = $("#new-phrase");

async function editPhrases(action, parameters) {
  setState(await sendRequest(action, parameters));
  renderPhrases();
}

function createChip(label, text) {
  const onRemove = catchErrors(async () => {
    await editPhrases("remove phrase", { label, text });
    form.elements.text.focus({ preventScroll: true });
  });
  const button = createSmallButton(`Remove ${text}`, onRemove, createIcon("miss"));
  return createElement("li", {}, text, button);
}

function createPhraseCard(label) {
  const chips = state.phrases[label].map((text) => createChip(label, text));
  const title = createElement("h3", {}, createLabelTag(label));
  const list = createElement("ul", { className: "chips" }, ...chips);
  return createElement("div", { className: "card" }, title, list);
}

function renderPhrases() {
  const menu = form.elements.label;
  const selected = menu.value || "positive";
  const labels = [...new Set(["positive", "negative", ...state.labels])];
  const cards = labels.filter((label) => Object.hasOwn(state.phrases, label)).map(createPhraseCard);
  menu.replaceChildren(...labels.map((label) => new Option(label, label, false, label === selected)));
  $("#phrase-editor").hidden = !state.has_acoustic_model;
  $("#ipa-help").hidden = Boolean(state.transcriber);
  $("#text-help").hidden = !state.transcriber;
  $("#phrase-lists").replaceChildren(...cards);
  $("#no-phrases").hidden = cards.length > 0;
}

form.onsubmit = catchErrors(async (event) => {
  event.preventDefault();
  const { label, text } = form.elements;
  await editPhrases("add phrase", { label: label.value, text: text.value });
  text.value = "";
});

for (const [language, { name }] of Object.entries(TRANSLATIONS)) {
  const onReset = catchErrors(async () => {
    if (!confirm(`Replace every phrase, including your own, with the list for ${name}?`)) return;
    await editPhrases("reset phrases", { language });
  });
  $("#built-in").append(Object.assign(createSmallButton(name, onReset, name), { lang: language }));
}

export const enterMode = renderPhrases;
