// Reads the inputs of an intake form.

export const TYPING_DEBOUNCE_MS = 350;

/** Return `text` with the decimal digits of any script as ASCII digits. */
export function normalizeDigits(text) {
  return text.replace(/\p{Nd}/gu, (digit) => {
    // Unicode encodes each script's digits consecutively, from zero.
    let offset = 0;
    while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - offset - 1))) offset += 1;
    return offset % 10;
  });
}

/** Return the number in `text`, whose decimal mark is a comma or a point. */
export function parseDecimal(text) {
  return Number(normalizeDigits(text).replace(",", "."));
}

/** Return the trimmed value of input `name`. A field with no input in `form` is blank. */
export function readText(form, name) {
  return form.elements[name]?.value.trim() ?? "";
}
