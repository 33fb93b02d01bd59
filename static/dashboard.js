// Progressive enhancements for the dashboard. Every page works without them.

/**
 * @param {string} selector
 * @returns {HTMLInputElement[]}
 */
function inputs(selector) {
  return [...document.querySelectorAll(/** @type {"input"} */ (selector))];
}

/** @returns {void} */
function enableSelectAll() {
  const [selectAll] = inputs("#select-all");
  const boxes = inputs(".links li input");
  if (!selectAll?.parentElement) return;
  selectAll.parentElement.hidden = false;
  selectAll.addEventListener("change", () => boxes.forEach((box) => (box.checked = selectAll.checked)));
  boxes.forEach((box) =>
    box.addEventListener("change", () => (selectAll.checked = boxes.every((other) => other.checked))),
  );
}

/**
 * Displays the destination with the UTM parameters added, while the user types.
 * @returns {void}
 */
function previewUtmParameters() {
  const preview = document.getElementById("utm-preview");
  const [url] = inputs("#url");
  const parameters = inputs("[name^=utm_]");
  if (!preview || !url) return;
  const update = () => {
    const filled = parameters.filter((parameter) => parameter.value.trim());
    const destination = URL.canParse(url.value) ? new URL(url.value) : null;
    filled.forEach((parameter) => destination?.searchParams.set(parameter.name, parameter.value.trim()));
    preview.hidden = !destination || filled.length === 0;
    preview.textContent = String(destination);
  };
  url.form?.addEventListener("input", update);
  update();
}

/**
 * Closes the popup on Escape and on a click outside it, as a menu would.
 * @param {HTMLDetailsElement} popup
 * @returns {void}
 */
function enablePopupDismissal(popup) {
  addEventListener("click", (event) => (popup.open &&= event.composedPath().includes(popup)));
  popup.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    popup.open = false;
    popup.querySelector("summary")?.focus();
  });
}

/** @returns {void} */
function replaceCountryCodesWithNames() {
  const names = new Intl.DisplayNames("en", { type: "region" });
  for (const code of document.querySelectorAll("[data-country]")) {
    code.textContent = names.of(code.textContent) ?? code.textContent;
  }
}

/**
 * Rewrites the history entry, so that a reload neither repeats the flash message nor posts the form again.
 * @returns {void}
 */
function makeReloadSafe() {
  const url = new URL(location.href);
  if (!url.searchParams.has("done") && !document.querySelector("[data-once]")) return;
  url.searchParams.delete("done");
  url.searchParams.delete("count");
  history.replaceState(null, "", url);
}

/**
 * Checks the size before the upload, because a browser may not display an error that arrives during it.
 * @param {HTMLInputElement} input
 * @returns {void}
 */
function rejectLargeFiles(input) {
  const limit = Number(input.form?.dataset.maxBytes);
  input.addEventListener("change", () => {
    const isTooLarge = (input.files?.[0]?.size ?? 0) > limit;
    input.setCustomValidity(
      isTooLarge ? `This file is larger than the limit of ${limit / 2 ** 20} MiB.` : "",
    );
    input.reportValidity();
  });
}

inputs("input[type=file]").forEach(rejectLargeFiles);
inputs("input[type=hidden][name=tz]").forEach(
  (zone) => (zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone),
);
document.querySelectorAll(/** @type {"details"} */ ("details.popup")).forEach(enablePopupDismissal);
enableSelectAll();
previewUtmParameters();
replaceCountryCodesWithNames();
makeReloadSafe();
