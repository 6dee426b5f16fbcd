// DOM helpers. Strings are always inserted as text nodes, never parsed as HTML.

export const $ = (selector) => document.querySelector(selector);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const cloneTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);

function createSvgSymbol(className, href) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.classList.add(className);
  svg.ariaHidden = true;
  use.setAttribute("href", href);
  svg.append(use);
  return svg;
}

export const createIcon = (name) => createSvgSymbol("icon", `icons.svg#${name}`);

export function createDrawing(objectName) {
  const properties = { role: "img", ariaLabel: objectName, ariaHidden: false };
  return Object.assign(createSvgSymbol("object", `objects.svg#${objectName}`), properties);
}

/** Returns the name of the CSS class, colour and icon for `label`. */
export const getLabelStyle = (label) =>
  ["positive", "negative", "neutral"].includes(label) ? label : "other";

/** Creates a label with a face icon, so that labels differ by more than their colour. */
export function createLabelTag(label, text = label) {
  const style = getLabelStyle(label);
  return createElement("span", { className: `label-tag ${style}` }, createIcon(style), text);
}

export const createStopTag = () =>
  createElement("span", { className: "label-tag stop" }, createIcon("stop"), "stop");

export function createSmallButton(ariaLabel, onclick, ...children) {
  const properties = { className: "small", type: "button", ariaLabel, onclick };
  return createElement("button", properties, ...children);
}

/** Creates the text of a list row: `title`, with `detail` in smaller type below it. */
export function createRowText(title, detail) {
  return createElement("div", { className: "row-text" }, title, createElement("small", {}, detail));
}

export const formatScore = (score) => (score < 0 ? "−" : "+") + Math.abs(score).toFixed(2);

export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function showError(message) {
  $("#error").textContent = message;
}

/** Wraps `handler` so that it clears the displayed error, and displays any that it throws. */
export const catchErrors = (handler) => async (...args) => {
  showError("");
  try {
    await handler(...args);
  } catch (error) {
    if (error.name !== "AbortError") showError(error.message);
  }
};
