// Sends uncaught errors in our own scripts to the server. It loads first, so that it catches their errors.

const OUR_SCRIPTS = `${location.origin}/static/`;
let reportsLeft = 3;

/**
 * @param {string} message
 * @param {string} source the script's URL
 * @param {number} line
 * @param {number} column
 * @returns {void}
 */
function report(message, source, line, column) {
  // Browser extensions throw errors in our pages too, and those are not reported.
  if (!source.startsWith(OUR_SCRIPTS) || reportsLeft-- <= 0) return;
  fetch("/app/script-errors", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ message: message.slice(0, 300), script: new URL(source).pathname, line, column }),
    keepalive: true,
  }).catch(() => undefined);
}

addEventListener("error", (event) => report(event.message, event.filename, event.lineno, event.colno));

// A rejected promise has no source location, so use the first frame of its stack trace.
addEventListener("unhandledrejection", ({ reason }) => {
  const frame = /(https?:\/\/\S+):(\d+):(\d+)/.exec(reason?.stack ?? "");
  if (frame) report(String(reason), frame[1], Number(frame[2]), Number(frame[3]));
});
