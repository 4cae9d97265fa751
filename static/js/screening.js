// The screening form's checklists, stable answers and closing questions. It builds on intake.js.

import { readText } from "./answers.js";
import { applySuggestion, evaluateConditions } from "./intake.js";

const form = document.querySelector("form.screening");
const conditionalQuestions = [...form.querySelectorAll("[data-shown-when]")];
const isApplicable = (question) => evaluateConditions(question.dataset.shownWhen);
const applicableQuestions = new Set(conditionalQuestions.filter(isApplicable));
const suspendedAnswers = new Map(); // of questions that closed, by field name
const acceptedNames = new Set(); // fields that hold an answer of the patient who was looked up

function setAnswer(name, value) {
  // Assigning "" to a radio group does not select its blank option in Chromium.
  for (const radio of form.querySelectorAll(`[type=radio][name="${name}"]`)) radio.checked = radio.value === value;
  applySuggestion({ use: name, value, unit: form.elements[`${name}_unit`]?.value });
}

/** Clear the answer of each question that stopped applying, and restore it if it applies again. */
function updateConditionalAnswers() {
  for (const question of conditionalQuestions) {
    const name = question.dataset.field;
    if (isApplicable(question) === applicableQuestions.has(question)) continue;
    if (applicableQuestions.delete(question)) {
      suspendedAnswers.set(name, readText(form, name));
      question.classList.remove("invalid");
      if (readText(form, name)) setAnswer(name, "");
    } else {
      applicableQuestions.add(question);
      if (suspendedAnswers.get(name) && !readText(form, name)) setAnswer(name, suspendedAnswers.get(name));
    }
  }
}

function answerRestNo(checklist) {
  for (const { dataset } of checklist.querySelectorAll("[data-field]:not([hidden])")) {
    if (!readText(form, dataset.field)) setAnswer(dataset.field, "no");
  }
}

function acceptStableAnswers(button) {
  for (const { dataset } of form.querySelectorAll("[data-stable-answer]")) {
    if (readText(form, dataset.stableAnswer)) continue;
    applySuggestion({ use: dataset.stableAnswer, value: dataset.value, unit: dataset.unit });
    acceptedNames.add(dataset.stableAnswer);
  }
  button.closest(".stable-answers").classList.add("accepted");
}

/** Clear the accepted answers, which describe the patient with the previous record number. */
function clearAcceptedAnswers() {
  const names = [...acceptedNames];
  for (const name of names) setAnswer(name, "");
  for (const name of names) suspendedAnswers.delete(name);
  acceptedNames.clear();
}

form.addEventListener("input", ({ target, isTrusted }) => {
  if (target.name === "patient") clearAcceptedAnswers();
  else if (isTrusted) acceptedNames.delete(target.name);
  updateConditionalAnswers();
});

form.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.matches("[data-answer-no]")) answerRestNo(button.closest("[data-checklist]"));
  if (button?.name === "accept_previous") {
    event.preventDefault();
    acceptStableAnswers(button);
  }
  // A chip does not show its Unknown option, so a second tap on its answer selects that.
  const radio = event.target.matches("[data-checklist] label") && event.target.control;
  if (radio?.checked) {
    event.preventDefault();
    setAnswer(radio.name, "");
  }
});

// A complete systolic pressure moves the focus to the diastolic, as in a single "138/86" input.
const { systolic_bp: systolic, diastolic_bp: diastolic } = form.elements;
let hasAdvanced = false;
systolic.addEventListener("input", ({ inputType }) => {
  hasAdvanced = inputType === "insertText" && !diastolic.value && /^([1-3]\d\d|[5-9]\d)$/.test(systolic.value);
  if (hasAdvanced) diastolic.focus();
});
diastolic.addEventListener("keydown", (event) => {
  // A separator typed from habit must not skip this input.
  if (hasAdvanced && !event.shiftKey && ["Tab", "Enter", "/"].includes(event.key)) event.preventDefault();
  hasAdvanced = false;
});
diastolic.addEventListener("blur", () => (hasAdvanced = false));

// On a touch keyboard, Enter is pressed to leave an input, and must not save the screening.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.defaultPrevented || !event.target.matches("input:not([type=radio])")) return;
  if (!matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  event.target.blur();
});
