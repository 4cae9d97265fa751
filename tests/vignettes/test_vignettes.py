"""Clinical vignettes, scored by each disease's starter model under the default policy.

Expected values come from the guidelines, never from the product's output. Change one only if it
misreads the guideline, or if the guideline changes.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from diseases import get_disease
from tests.support.patients import score_patients

PROBABILITY_TOLERANCE = 0.002


@dataclass(frozen=True, kw_only=True)
class Vignette:
    """One `[[vignettes]]` table of `<disease_key>.toml`.

    Attributes:
        bands: Acceptable bands; "none" accepts a result without a band.
        probability: Expected value, only where published coefficients determine it.
        next_steps: Acceptable codes of the first advice entry.
        required_advice: Codes that must appear, at any index.
        forbidden_advice: Codes that must not appear, at any index.
    """

    disease_key: str
    id: str
    story: str
    answers: dict
    bands: list[str]
    has_probability: bool
    probability: float | None = None
    next_steps: list[str]
    required_advice: Sequence[str] = ()
    forbidden_advice: Sequence[str] = ()
    rationale: str


def load_vignettes():
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for table in tomllib.loads(path.read_text(encoding="utf-8"))["vignettes"]:
            vignette = Vignette(disease_key=path.stem, **table)
            yield pytest.param(vignette, id=f"{path.stem}-{vignette.id}")


@pytest.mark.parametrize("vignette", list(load_vignettes()))
def test_result_for_vignette_matches_guideline(vignette):
    # An undefined code in `forbidden_advice` would make its assertion vacuous.
    referenced_codes = {*vignette.next_steps, *vignette.required_advice, *vignette.forbidden_advice}
    assert referenced_codes <= set(get_disease(vignette.disease_key).actions)

    [result] = score_patients(vignette.disease_key, [vignette.answers])

    advice_codes = [advice["code"] for advice in result["advice"]]
    assert (result["band"] or "none") in vignette.bands, vignette.rationale
    assert advice_codes[0] in vignette.next_steps, vignette.rationale
    assert set(vignette.required_advice) <= set(advice_codes), vignette.rationale
    assert set(vignette.forbidden_advice).isdisjoint(advice_codes), vignette.rationale
    assert (result["probability"] is not None) == vignette.has_probability
    if vignette.probability is not None:
        expected_probability = pytest.approx(vignette.probability, abs=PROBABILITY_TOLERANCE)
        assert result["probability"] == expected_probability
