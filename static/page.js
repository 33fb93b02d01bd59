// Small comforts. Every page works without them.

const CONFIRMATION_MS = 2000;
const RESUBMIT_MS = 5000;

/**
 * Browsers offer the clipboard API on HTTPS and localhost only; elsewhere a selection is copied.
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
 * Shows a button that copies the text of the element named by its `data-copy`, or that
 * element's `data-text` where it shows less than the whole.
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
    }, CONFIRMATION_MS);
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
 * A double click would post twice, and the second post would find its own custom name taken.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function ignoreDoubleSubmits(form) {
  let lastSubmit = -Infinity;
  /** @type {HTMLElement | null} */
  let lastButton = null;
  form.addEventListener("submit", (event) => {
    if (event.submitter === lastButton && event.timeStamp - lastSubmit < RESUBMIT_MS) event.preventDefault();
    else [lastSubmit, lastButton] = [event.timeStamp, event.submitter];
  });
  // The Back button may bring this page back as it was left.
  addEventListener("pageshow", () => (lastSubmit = -Infinity));
}

document.querySelectorAll(/** @type {"form"} */ ("form[method=post]")).forEach(ignoreDoubleSubmits);
document.querySelectorAll("button").forEach(enableCopy);
document.querySelectorAll("time").forEach(showInLocalZone);
document.getElementById("copy")?.focus();
