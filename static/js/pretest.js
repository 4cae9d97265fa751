// Progressive enhancement only: every page works without this file.

document.querySelector(".red-flag, .error-summary")?.focus();

function showScriptedControls() {
  for (const control of document.querySelectorAll("[data-needs-script]")) control.hidden = false;
}
showScriptedControls();
document.addEventListener("htmx:afterSettle", showScriptedControls);

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-print]")) window.print();

  const toggle = target.closest(".menu-toggle");
  if (toggle) toggle.setAttribute("aria-expanded", toggle.getAttribute("aria-expanded") === "false");

  const copier = target.closest("[data-copy]");
  if (copier) copier.textContent = (await copyText(document.getElementById(copier.dataset.copy))) ? copier.dataset.ifCopied : copier.dataset.ifNotCopied;
});

// Browsers offer the clipboard only over HTTPS, so the text is selected in any case.
async function copyText(source) {
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    return true;
  } catch {
    return document.execCommand("copy");
  }
}

// Replace the target of a failed request, whose content belongs to earlier input.
function showRequestError({ detail: { target } }) {
  const text = target?.dataset.ifUnanswered;
  if (!text) return;
  target.replaceChildren(Object.assign(document.createElement("p"), { className: "callout error", textContent: text }));
  for (const offer of document.querySelectorAll(".earlier")) offer.replaceChildren();
}
document.addEventListener("htmx:sendError", showRequestError);
document.addEventListener("htmx:responseError", showRequestError);

// A background poll must never navigate away from a form, as it would when the session expires.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (event.target.matches("[data-background-poll]") && event.detail.xhr.status !== 200) event.preventDefault();
});

// A single key opens the link or focuses the box that declares it in aria-keyshortcuts, unless the user is typing.
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.closest("input, select, textarea, [contenteditable]")) return;
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (element) => element.getAttribute("aria-keyshortcuts") === key,
  );
  if (control) {
    event.preventDefault();
    control.focus();
    control.click();
  }
});

// A letter picks the radio button that starts with it, as it would in a drop-down list.
// Labels in another script have no key on a Latin keyboard, so they match by their English value.
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target.type !== "radio" || key.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
  const group = [...document.getElementsByName(target.name)];
  const after = group.indexOf(target) + 1;
  const match = [...group.slice(after), ...group.slice(0, after)].find((radio) => {
    const label = radio.labels[0].textContent.trim();
    const names = /^\p{Script=Devanagari}/u.test(label) ? [label, radio.value || "unknown"] : [label];
    return names.some((name) => name.toLowerCase().startsWith(key.toLowerCase()));
  });
  if (match) {
    match.click();
    match.focus();
  }
});
