// Sends uncaught errors in our own scripts to the server. It loads first, to see the others fail.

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
  // Browser extensions fail in our pages too.
  if (!source.startsWith(OUR_SCRIPTS) || reportsLeft-- <= 0) return;
  fetch("/app/script-errors", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ message: message.slice(0, 300), script: new URL(source).pathname, line, column }),
    keepalive: true,
  }).catch(() => undefined);
}

addEventListener("error", (event) => report(event.message, event.filename, event.lineno, event.colno));

// A rejection has no place of its own, so take the first one in its stack.
addEventListener("unhandledrejection", ({ reason }) => {
  const place = /(https?:\/\/\S+):(\d+):(\d+)/.exec(reason?.stack ?? "");
  if (place) report(String(reason), place[1], Number(place[2]), Number(place[3]));
});
