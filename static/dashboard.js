// Small comforts of the dashboard. Every page works without them.

/**
 * @param {string} selector
 * @returns {HTMLInputElement[]}
 */
function inputs(selector) {
  return [...document.querySelectorAll(/** @type {"input"} */ (selector))];
}

/** @returns {void} */
function enableSelectAll() {
  const [all] = inputs("#select-all");
  const boxes = inputs(".links li input");
  if (!all?.parentElement) return;
  all.parentElement.hidden = false;
  all.addEventListener("change", () => boxes.forEach((box) => (box.checked = all.checked)));
  boxes.forEach((box) =>
    box.addEventListener("change", () => (all.checked = boxes.every((one) => one.checked))),
  );
}

/** @returns {void} */
function previewUtmTags() {
  const preview = document.getElementById("utm-preview");
  const [url] = inputs("#url");
  const tags = inputs("[name^=utm_]");
  if (!preview || !url) return;
  const update = () => {
    const given = tags.filter((tag) => tag.value.trim());
    const address = URL.canParse(url.value) ? new URL(url.value) : null;
    given.forEach((tag) => address?.searchParams.set(tag.name, tag.value.trim()));
    preview.hidden = !address || given.length === 0;
    preview.textContent = String(address);
  };
  url.form?.addEventListener("input", update);
  update();
}

/**
 * A menu closes on Escape, and on a click elsewhere.
 * @param {HTMLDetailsElement} popup
 * @returns {void}
 */
function closeLikeAMenu(popup) {
  addEventListener("click", (event) => (popup.open &&= event.composedPath().includes(popup)));
  popup.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    popup.open = false;
    popup.querySelector("summary")?.focus();
  });
}

/** @returns {void} */
function spellOutCountries() {
  const names = new Intl.DisplayNames("en", { type: "region" });
  for (const code of document.querySelectorAll("[data-country]")) {
    code.textContent = names.of(code.textContent) ?? code.textContent;
  }
}

/**
 * A reload should neither repeat the notice, nor ask to post again.
 * @returns {void}
 */
function tidyHistory() {
  const address = new URL(location.href);
  if (!address.searchParams.has("done") && !document.querySelector("[data-once]")) return;
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

/**
 * Before it is sent: a browser may not show a refusal that comes while it is still sending.
 * @param {HTMLInputElement} input
 * @returns {void}
 */
function refuseLargeFiles(input) {
  const limit = Number(input.form?.dataset.maxBytes);
  input.addEventListener("change", () => {
    const isTooLarge = (input.files?.[0]?.size ?? 0) > limit;
    input.setCustomValidity(
      isTooLarge ? `This file is larger than the limit of ${limit / 2 ** 20} MiB.` : "",
    );
    input.reportValidity();
  });
}

inputs("input[type=file]").forEach(refuseLargeFiles);
inputs("input[type=hidden][name=tz]").forEach(
  (zone) => (zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone),
);
document.querySelectorAll(/** @type {"details"} */ ("details.popup")).forEach(closeLikeAMenu);
enableSelectAll();
previewUtmTags();
spellOutCountries();
tidyHistory();
