"""Actions that a result can advise. Results store each as a code and parameters beside its text."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypedDict

from diseases.diagnostic_tests import DiagnosticTest
from diseases.formatting import join_phrases
from diseases.messages import format_message, join_sentences
from diseases.messages import mark_text as _

# The patient text of any action whose content could reveal HIV status.
FURTHER_CARE = _("Further care discussed with you.")
PATIENT_REFERRAL = _("You will be referred to another clinic for testing.")


class ActionParameters(TypedDict, total=False):
    """Keys of diagnostic tests. `referrals` and `repeats` are subsets of `tests`."""

    tests: list[str]
    referrals: list[str]
    repeats: list[str]


@dataclass(frozen=True, eq=False)
class ClinicalAction:
    """One piece of advice, with `text` for clinicians and `patient_text` for patients.

    `{tests}` in `text` is replaced by those of `tests` that are still pending for the patient.
    They are alternatives unless `requires_all` is set. An action with no pending test does not
    apply. `fallback` replaces it in that case, and also when the site can order none of them.
    """

    code: str
    text: str
    patient_text: str
    _: KW_ONLY
    tests: tuple[str, ...] = ()
    requires_all: bool = False
    fallback: ClinicalAction | None = None

    def resolve_tests(
        self,
        pending_tests: frozenset[str],
        entered_tests: frozenset[str],
        unavailable_tests: frozenset[str],
    ) -> tuple[ClinicalAction, ActionParameters] | None:
        """Return the action to give with its parameters, or None if it does not apply."""
        if not self.tests:
            return self, {}
        tests = [key for key in self.tests if key in pending_tests]
        available = [key for key in tests if key not in unavailable_tests]
        if self.fallback and not available:
            return self.fallback.resolve_tests(pending_tests, entered_tests, unavailable_tests)
        if not tests:
            return None
        if not self.requires_all:
            tests = available or tests
        return self, {
            "tests": tests,
            "referrals": [key for key in tests if key in unavailable_tests],
            "repeats": [key for key in tests if key in entered_tests],
        }

    def format_text(self, tests: Mapping[str, DiagnosticTest], parameters: ActionParameters) -> str:
        if not self.tests:
            return self.text
        nouns = {
            key: tests[key].format_noun(is_repeat=key in parameters["repeats"])
            for key in parameters["tests"]
        }
        conjunction: Literal["and", "or"] = "and" if self.requires_all else "or"
        referred_nouns = [nouns.pop(key) for key in parameters["referrals"]]
        phrases = list(nouns.values())
        if referred_nouns:
            # Translators: one item of the {tests} list in advice such as "Arrange {tests} today."
            referral = _("a referral for {tests}", tests=join_phrases(referred_nouns, conjunction))
            phrases.append(referral)
        return format_message(self.text, tests=join_phrases(phrases, conjunction))

    def format_patient_text(
        self, tests: Mapping[str, DiagnosticTest], parameters: ActionParameters
    ) -> str:
        """Return this action's text for patients, which never reveals HIV status."""
        is_referral = any(not tests[key].reveals_hiv for key in parameters.get("referrals", ()))
        if is_referral:
            return join_sentences(self.patient_text, PATIENT_REFERRAL)
        return self.patient_text
