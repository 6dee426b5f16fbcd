// The first screen of the Record mode: the form for a new participant, and the list of sessions.

import { $, catchErrors, createElement, createRowText, createSmallButton, formatCount } from "./dom.js";
import { sendRequest } from "./socket.js";

const form = $("#new-participant");

const getSessionHash = (speaker) => `#record/${encodeURIComponent(speaker)}`;

/** Adds the inputs for one custom column, and returns the input for its name. */
function addColumn(name = "") {
  const number = $("#columns").children.length + 1;
  const inputs = [
    { ariaLabel: `Name of column ${number}`, placeholder: "name", value: name, maxLength: 40 },
    { ariaLabel: `Value of column ${number}`, placeholder: "value", maxLength: 200 },
  ].map((properties) => createElement("input", properties));
  $("#columns").append(createElement("div", { className: "fields" }, ...inputs));
  return inputs[0];
}

async function withdrawParticipant(speaker) {
  const question =
    `Withdraw ${speaker}? This permanently deletes their recordings, their manifest rows and ` +
    "the features that studies have cached from their audio. Existing reports and models are kept.";
  if (!confirm(question)) return;
  try {
    await sendRequest("withdraw", { speaker });
  } finally {
    showSessions((await sendRequest("get study")).sessions);
    $("#sessions-title").focus();
  }
}

function createSessionRow({ speaker, columns, first_condition: first, done, total, unlisted }) {
  const details = [`${done} of ${total}`, `${first} first`, ...columns.map(([, value]) => value)];
  if (unlisted) details.push(`${formatCount(unlisted, "recording")} not in the manifest`);
  const action = done < total ? "Resume" : "Review";
  const link = { className: "button small", href: getSessionHash(speaker) };
  const onWithdraw = catchErrors(() => withdrawParticipant(speaker));
  return createElement(
    "li",
    {},
    createRowText(createElement("strong", {}, speaker), details.filter(Boolean).join(" · ")),
    createElement(
      "div",
      { className: "actions" },
      createElement("a", { ...link, ariaLabel: `${action} ${speaker}` }, action),
      createSmallButton(`Withdraw ${speaker}`, onWithdraw, "Withdraw…"),
    ),
  );
}

$("#add-column").onclick = () => addColumn().focus();

form.onsubmit = catchErrors(async (event) => {
  event.preventDefault();
  const session = await sendRequest("create session", {
    speaker: form.elements.speaker.value,
    object_count: form.elements.objects.valueAsNumber,
    language: form.elements.language.value,
    columns: [...$("#columns").children].map((row) => [...row.children].map(({ value }) => value)),
  });
  form.elements.speaker.value = "";
  $("#columns").replaceChildren();
  location.hash = getSessionHash(session.speaker);
});

/** Lists `sessions`, and fills an empty form with the custom columns that they use. */
export function showSessions(sessions) {
  $("#no-sessions").hidden = sessions.length > 0;
  $("#sessions").replaceChildren(...sessions.map(createSessionRow));
  if ($("#columns").children.length) return;
  const usedNames = sessions.flatMap(({ columns }) => columns.map(([name]) => name));
  for (const name of new Set(sessions.length ? usedNames : ["language", "sex"])) addColumn(name);
}
