// The intake form's conditional questions and live preview. Without this file every question is
// visible and the form still submits. All validation and scoring happen on the server.

import { TYPING_DEBOUNCE_MS, parseDecimal, readText } from "./answers.js";
import { updateRedFlags } from "./red_flags.js";

const CHOICE_DEBOUNCE_MS = 50;
// Inserting a message between mousedown and mouseup would move the control being clicked.
const BLUR_DELAY_MS = 250;
const COMPARISONS = {
  "==": (answer, value) => answer === value,
  "!=": (answer, value) => answer !== value,
  "<": (answer, value) => answer < value,
  ">=": (answer, value) => answer >= value,
  "not <": (answer, value) => !(answer < value),
};

const questions = [...document.querySelectorAll("[data-field]")];
const form = questions[0].closest("form");
const panel = form.querySelector("[data-preview]");
let debounceTimer;
let previewedDiagnoses = "";

/** Return field `name`'s answer in the API's form and default unit, or undefined if unknown. */
function readAnswer(name, type) {
  const text = readText(form, name);
  if (!text) return undefined;
  if (type === "boolean") return text === "yes";
  if (type === "string") return text;
  const { factor = 1, offset = 0 } = form.elements[`${name}_unit`]?.selectedOptions[0].dataset ?? {};
  return parseDecimal(text) * Number(factor) + Number(offset);
}

/** Return whether every condition in `json` holds. One that lists several names needs any of them. */
export function evaluateConditions(json) {
  return JSON.parse(json).every(([names, operator, value]) =>
    [names].flat().some((name) => COMPARISONS[operator](readAnswer(name, typeof value), value)),
  );
}

function hasAnswer(question) {
  return readText(form, question.dataset.field) !== "";
}

function updateVisibility() {
  form.toggleAttribute("data-blank", !questions.some(hasAnswer));
  for (const question of questions) {
    const mustStayVisible = hasAnswer(question) || question.matches(".invalid, :focus-within, [data-selected] > :first-of-type");
    question.hidden = !mustStayVisible && !evaluateConditions(question.dataset.shownWhen ?? "[]");
    // The default hint comes first and always matches, so the last match is the most specific.
    const hints = [...question.querySelectorAll("[data-hint-when]")];
    const activeHint = hints.findLast((hint) => evaluateConditions(hint.dataset.hintWhen));
    for (const hint of hints) hint.hidden = hint !== activeHint;
  }
  for (const group of form.querySelectorAll("[data-group]")) {
    const members = [...group.querySelectorAll("[data-field]")];
    group.hidden = members.every((question) => question.hidden);
    group.classList.toggle("has-answer", members.some(hasAnswer));
  }
}

/** Copy the preview's errors to their fields. A number still being typed gets no new error. */
function updateFieldErrors() {
  if (panel.matches(".pending, .failed")) return;
  for (const question of questions) {
    const message = panel.querySelector(`[data-error-for="${question.dataset.field}"]`)?.textContent ?? "";
    const isTyping = question.querySelector("input[inputmode]:focus");
    if (message && isTyping && !question.matches(".invalid")) continue;
    question.querySelector(".field-error").textContent = message;
    question.classList.toggle("invalid", Boolean(message));
    question.querySelector("[role=radiogroup], input[inputmode]").ariaInvalid = message ? "true" : null;
    if (message) expandAncestors(question);
  }
  updateVisibility();
}

function expandAncestors(element) {
  for (const details of form.querySelectorAll("details")) details.open ||= details.contains(element);
}

/** Hide the current estimate and abort its request at once, then request one after `delayMs`. */
function schedulePreview(delayMs) {
  if (!panel) return;
  panel.classList.add("pending");
  panel.ariaBusy = "true";
  htmx.trigger(panel, "htmx:abort");
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(() => htmx.trigger(panel, "preview"), delayMs);
}

function finishPreview({ hasFailed }) {
  panel.classList.remove("pending");
  panel.classList.toggle("failed", hasFailed);
  panel.ariaBusy = null;
  const status = form.querySelector("[data-preview-status]");
  const text = [...panel.querySelectorAll("[data-announce]")].map((element) => element.textContent).join(" ");
  if (status.textContent !== text) status.textContent = text;
  updateFieldErrors();
}

/** Remove the outdated estimate. Red flags need no server. */
function showPreviewFailure() {
  panel.replaceChildren(form.querySelector("[data-preview-failure]").content.cloneNode(true));
  updateRedFlags();
  finishPreview({ hasFailed: true });
}

/** Fill input `name` from a Use button, as if the user had entered the value. */
export function applySuggestion({ use: name, value, unit }) {
  form.elements[name].value = value;
  const unitSelect = form.elements[`${name}_unit`];
  if (unitSelect) unitSelect.value = unit;
  const input = document.getElementById(`id_${name}`);
  input.dispatchEvent(new Event("input", { bubbles: true }));
  if (name === "patient") input.focus(); // the look-up is about to remove the focused button
}

form.addEventListener("input", ({ target }) => {
  if (target.name === "patient") document.getElementById("patient_confirmation")?.remove();
  if (!target.closest("[data-field], [data-updates-preview]")) return;
  updateVisibility();
  schedulePreview(target.type === "text" ? TYPING_DEBOUNCE_MS : CHOICE_DEBOUNCE_MS);
});
form.addEventListener("click", ({ target }) => {
  if (target.matches("[data-use]")) applySuggestion(target.dataset);
  if (target.matches("[data-preview-retry]")) schedulePreview(0);
});

if (panel) {
  form.addEventListener("focusout", () => setTimeout(updateFieldErrors, BLUR_DELAY_MS));
  panel.addEventListener("htmx:afterSwap", () => finishPreview({ hasFailed: false }));
  for (const type of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) panel.addEventListener(type, showPreviewFailure);
  // The estimate counts the diagnoses that a look-up finds.
  document.getElementById("patient-match")?.addEventListener("htmx:afterSwap", () => {
    if (readText(form, "recorded-diagnoses") !== previewedDiagnoses) schedulePreview(0);
  });
  panel.addEventListener("htmx:beforeRequest", () => (previewedDiagnoses = readText(form, "recorded-diagnoses")));
  window.addEventListener("online", () => schedulePreview(0));
  // Keep the focused question clear of the panel where the panel covers the bottom of the screen.
  new ResizeObserver(([{ target }]) => {
    document.documentElement.style.setProperty("--live-panel-height", `${target.offsetHeight}px`);
  }).observe(panel.parentElement);
}

// A form can arrive filled in: from another system, after a login, or from the browser's history.
window.addEventListener("pageshow", () => {
  updateVisibility();
  schedulePreview(0);
  const recordNumber = form.elements.patient;
  if (recordNumber?.value && !document.querySelector("#patient-match > *")) htmx.trigger(recordNumber, "look-up");
});
updateVisibility();
if (!document.querySelector(".error-summary, .red-flag")) form.querySelector("[data-selected] :is(input[inputmode], :checked)")?.focus();
