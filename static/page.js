// Progressive enhancements for the landing page and the dashboard. Every page works without them.

const COPIED_MESSAGE_MS = 2000;
const DOUBLE_SUBMIT_MS = 5000;

/**
 * Browsers offer the clipboard API on HTTPS and localhost only. Elsewhere, this selects the text and copies that.
 * @param {HTMLElement} source
 * @returns {Promise<boolean>} whether the text is on the clipboard
 */
async function copyText(source) {
  try {
    await navigator.clipboard.writeText(source.dataset.text ?? source.textContent);
    return true;
  } catch {
    getSelection()?.selectAllChildren(source);
    return document.execCommand("copy");
  }
}

/**
 * Reveals a button that copies the text of the element whose id is in the button's `data-copy`.
 * An element that displays a shortened text has the full text in `data-text`.
 * @param {HTMLButtonElement} button
 * @returns {void}
 */
function enableCopy(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  const announcer = document.getElementById("announcer");
  if (!source || !announcer) return;
  const caption = button.querySelector("span") ?? button;
  const label = caption.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    caption.textContent = announcer.textContent = (await copyText(source)) ? "Copied" : "Press Ctrl+C";
    setTimeout(() => {
      caption.textContent = label;
      announcer.textContent = "";
    }, COPIED_MESSAGE_MS);
  });
}

/**
 * @param {HTMLTimeElement} time
 * @returns {void}
 */
function showInLocalZone(time) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
}

/**
 * A double click would post twice, and the second post would find its own custom code taken.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function ignoreDoubleSubmits(form) {
  let lastSubmit = -Infinity;
  /** @type {HTMLElement | null} */
  let lastButton = null;
  form.addEventListener("submit", (event) => {
    if (event.submitter === lastButton && event.timeStamp - lastSubmit < DOUBLE_SUBMIT_MS) {
      event.preventDefault();
      return;
    }
    lastSubmit = event.timeStamp;
    lastButton = event.submitter;
  });
  // The Back button may restore this page from the cache, with these variables still set.
  addEventListener("pageshow", () => (lastSubmit = -Infinity));
}

document.querySelectorAll(/** @type {"form"} */ ("form[method=post]")).forEach(ignoreDoubleSubmits);
document.querySelectorAll("button").forEach(enableCopy);
document.querySelectorAll("time").forEach(showInLocalZone);
document.getElementById("copy")?.focus();
