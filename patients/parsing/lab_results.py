"""Tuberculosis test results as laboratories print them: Xpert, Truenat, smear and culture."""

import re
from typing import NamedTuple

from patients.parsing.mapping import UNKNOWN
from patients.parsing.words import make_key

TRACE = "trace"
GRADE = r"[1-4] ?\+|\+ ?[1-4]|\+{1,4}"


class SputumResult(NamedTuple):
    answer: str  # "yes", "no", UNKNOWN or TRACE
    rifampicin_resistant: str = ""  # "yes", "no", or "" if not reported


# The codes of WHO's laboratory register. TT, a trace result, is a case in that register.
XPERT_CODES = {
    "t": SputumResult("yes", "no"),
    "rr": SputumResult("yes", "yes"),
    "ti": SputumResult("yes"),
    "tt": SputumResult("yes"),
    "n": SputumResult("no"),
    "i": SputumResult(UNKNOWN),
}
TEST_TYPES = {
    "xpert_ultra": "ultra",
    "xpert": "xpert|gxp|cbnaat|mtbrif",
    "truenat": "truenat",
    "culture": "culture|mgit",
    "smear": "smear|afb|microscopy|znstain",
}
TEST_NAME = re.compile(r"\bmtb ?[/-] ?rif\b(?! ?res)|\b(gene ?)?xpert\b|\b(ultra|truenat)\b")
SUBJECT = re.compile(
    r"\b(mtbc?|m|tb|tuberculosis|mycobacterium|complex|dna|afbs?|acid.fast|bacilli|smear|culture|"
    r"sputum|result|for)\b|[.,;:()\[\]_]|\s-\s"
)
RIFAMPICIN = re.compile(r"\b(no )?(rif(ampi(ci)?n)?|rr)\b")
LOAD = r"very low|low|medium|high"
POSITIVE = re.compile(
    rf"((detected|pos(itive)?|\+ve|seen|growth|isolated|scanty|{LOAD}|{GRADE}) ?)+"
    r"|(pos(itive)? )?(scanty|sc) ?\d(-9)?(/100.*)?"
)
NEGATIVE = re.compile(
    r"not (detected|seen|isolated)|no(ne)? (seen|growth|detected)|neg(ative)?|-ve"
)
NO_RESULT = re.compile(r"(error|invalid|contaminated|insufficient|rejected|indeterminate)\b.*")
BACILLUS_COUNT = re.compile(r"[1-9](-9)? ?afbs?\b.*")


def parse_sputum_result(text: str, *, allow_codes: bool) -> SputumResult | None:
    """Return the result in the casefolded `text`, or None unless all of it is understood.

    With `allow_codes`, the letters of `XPERT_CODES` are results too.
    """
    if allow_codes and text in XPERT_CODES:
        return XPERT_CODES[text]
    if BACILLUS_COUNT.fullmatch(text):
        return SputumResult("yes")
    if re.fullmatch(r"no results?", text):
        return SputumResult(UNKNOWN)
    text = TEST_NAME.sub(" ", text[:200].replace("_", " "))
    resistance = ""
    if rifampicin := RIFAMPICIN.search(text):
        text, resistance = text[: rifampicin.start()], parse_resistance(text[rifampicin.start() :])
    finding = " ".join(SUBJECT.sub(" ", text).strip(" /&").split())
    if NEGATIVE.fullmatch(finding) or (finding in ("no", "-") and text.strip() != finding):
        return None if resistance == "yes" else SputumResult("no")
    if NO_RESULT.fullmatch(finding):
        return SputumResult(UNKNOWN)
    if TRACE in finding and POSITIVE.fullmatch(finding.replace(TRACE, "low")):
        return SputumResult(TRACE, resistance)
    if re.fullmatch(LOAD, finding) and not allow_codes:
        return None  # alone, "low" may be a risk category
    if POSITIVE.fullmatch(finding) or (not finding and resistance == "yes"):
        return SputumResult("yes", resistance)
    return None


def parse_resistance(text: str) -> str:
    """Return "yes" or "no" for a casefolded rifampicin result, or "" if it has none."""
    if re.search(r"indeterminate|invalid|unknown|not (done|tested)|n/a", text):
        return ""
    if re.search(r"\b(no|not|non|neg(ative)?|sens(itive)?|susceptible)\b|-ve|-\W*$", text):
        return "no"
    return "yes" if re.search(r"detected|resistant|\bpos|\+|^rr$", text) else ""


def find_test_type(heading: str) -> str | None:
    """Return the sputum test that `heading` names, "" if its type is not named, else None."""
    key = make_key(heading)
    types = (name for name, pattern in TEST_TYPES.items() if re.search(pattern, key))
    return next(types, "" if re.search("mtb|sputum", key) else None)
