// Shows red flags without a request. The rules and their texts come from the server's definitions:
// see diseases/expressions.py for their format.

import { TYPING_DEBOUNCE_MS, normalizeDigits, parseDecimal, readText } from "./answers.js";

const definition = document.querySelector("[data-red-flag-rules]");
const form = definition.closest("form");
const container = form.querySelector("[data-red-flags]") ?? form.querySelector("[data-preview]");
const { fields, number_pattern, thousands_pattern } = JSON.parse(definition.dataset.redFlagRules);
const [numberPattern, thousandsPattern] = [number_pattern, thousands_pattern].map((source) => new RegExp(`^(?:${source})$`));
const rules = [...definition.querySelectorAll("template[data-when]")].map(({ dataset, content }) => ({
  expression: JSON.parse(dataset.when),
  action: content.querySelector("p").textContent,
  element: content.firstElementChild,
}));
let debounceTimer;

function isInRange(value, { low, high }) {
  return low <= value && value <= high;
}

/** Return the number in `text` as the server's `parse_number` does, or NaN where that raises. */
function parseNumber(text, unit) {
  const digits = normalizeDigits(text);
  if (!numberPattern.test(digits)) return NaN;
  const groupedReading = Number(digits.replace(/[.,]/, ""));
  const mayGroupThousands = /^[1-9]/.test(digits.match(thousandsPattern)?.[1]);
  if (!mayGroupThousands || !isInRange(groupedReading, unit)) return parseDecimal(digits);
  return isInRange(parseDecimal(digits), unit) ? NaN : groupedReading;
}

/** Return the answer to field `name` as `Answers.with_rejected_values` holds it. NaN is unknown. */
function readAnswer(name) {
  const { words, units, is_integer: isInteger } = fields[name];
  const text = readText(form, name);
  if (words) return { value: words.includes(text) ? words.indexOf(text) : NaN };
  const unitIndex = Math.max(0, units.findIndex((unit) => unit.name === readText(form, `${name}_unit`)));
  const entered = parseNumber(text, units[unitIndex]);
  const isPlausible = (unit) => isInRange(entered, unit);
  const convert = ({ factor, offset }) => entered * factor + offset;
  if (isPlausible(units[unitIndex]) && (!isInteger || Number.isInteger(entered))) {
    return { value: Number(convert(units[unitIndex]).toFixed(9)), entered, unitIndex };
  }
  // An implausible value may be in another unit, or be a true extreme.
  const value = entered > 0 ? convert(units.find(isPlausible) ?? units[unitIndex]) : NaN;
  return { value, entered: value, unitIndex: 0 };
}

function evaluateExpression([operator, ...operands], answers) {
  const holds = (operand) => evaluateExpression(operand, answers);
  if (operator === "and") return operands.every(holds);
  if (operator === "or") return operands.some(holds);
  if (operator === "not") return !holds(operands[0]);
  const [name, limit] = operands;
  const { value, entered, unitIndex } = answers[name];
  switch (operator) {
    case "known": return !Number.isNaN(value);
    case "reaches": return entered >= limit[unitIndex];
    case "==": return value === limit;
    case "<": return value < limit;
    case ">=": return value >= limit;
    default: throw new Error(`Unknown operator ${operator} in a red flag rule.`);
  }
}

/** Return a notice of the numbers in `answers` that no rule could read, as a list of zero or one. */
function buildUncheckedNotices(answers) {
  const names = Object.keys(fields).filter((name) => readText(form, name) && Number.isNaN(answers[name].value));
  if (!names.length) return [];
  const notice = definition.querySelector("template[data-unchecked]").content.firstElementChild.cloneNode(true);
  notice.querySelector("span").textContent = names.map((name) => fields[name].label).join(", ");
  return [notice];
}

/** Replace the container's red flags with those of the current answers, one for each action. */
export function updateRedFlags() {
  clearTimeout(debounceTimer);
  const answers = Object.fromEntries(Object.keys(fields).map((name) => [name, readAnswer(name)]));
  const flags = rules
    .filter(({ expression }) => evaluateExpression(expression, answers))
    .filter(({ action }, index, metRules) => metRules.findIndex((rule) => rule.action === action) === index)
    .map(({ element }) => element.cloneNode(true));
  for (const element of container.querySelectorAll(".red-flag, .unchecked")) element.remove();
  container.prepend(...flags, ...buildUncheckedNotices(answers));
  const alert = definition.querySelector("[data-red-flag-alert]");
  const text = flags.map((flag) => flag.textContent).join(" ");
  if (alert.textContent !== text) alert.textContent = text;
}

// A number that is still being typed, such as the 12 of 120, would flash a false red flag.
form.addEventListener("input", ({ target }) => {
  clearTimeout(debounceTimer);
  if (target.type === "text") debounceTimer = setTimeout(updateRedFlags, TYPING_DEBOUNCE_MS);
  else updateRedFlags();
});
window.addEventListener("pageshow", updateRedFlags);
