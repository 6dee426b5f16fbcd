// The WebSocket to the server. request_handler.py specifies its messages.

const REPLACED_CLOSE_CODE = 4000; // another page has connected; also in server.py
const notifications = new EventTarget();
const pendingRequests = new Map();
let requestCount = 0;

const url = new URL("socket", location.href);
url.protocol = "ws";
const socket = new WebSocket(url);
const opened = new Promise((resolve) => socket.addEventListener("open", resolve));

const emitNotification = (kind, detail) =>
  notifications.dispatchEvent(new CustomEvent(kind, { detail }));

socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  if (message.notification) return emitNotification(message.notification, message.result);
  const { resolve, reject } = pendingRequests.get(message.id);
  pendingRequests.delete(message.id);
  if (message.warning) emitNotification("warning", message.warning);
  if ("error" in message) reject(new Error(message.error));
  else resolve(message.result);
};

socket.onclose = ({ code }) => {
  const message =
    code === REPLACED_CLOSE_CODE
      ? "The studio is now open in another tab. Reload this page to continue here."
      : "The studio has stopped. Finished trials are saved: start “yeanay studio” again, " +
        "and open the new address to resume.";
  emitNotification("closed", message);
};

/** Resolves to the reply's result, or rejects with the server's error message. */
export async function sendRequest(action, parameters = {}) {
  await opened;
  const id = ++requestCount;
  socket.send(JSON.stringify({ id, action, ...parameters }));
  return new Promise((resolve, reject) => pendingRequests.set(id, { resolve, reject }));
}

export function sendAudio(samples) {
  if (socket.readyState === WebSocket.OPEN) socket.send(samples);
}

/** Calls `handler` with the result of each notification of `kind`, until `options.signal` aborts. */
export function onNotification(kind, handler, options = {}) {
  notifications.addEventListener(kind, ({ detail }) => handler(detail), options);
}
