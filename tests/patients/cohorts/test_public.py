import shutil

import numpy as np
import pytest

from patients.cohorts import UCI_COLUMNS
from patients.cohorts.public import FILES, CohortUnavailableError, read_cohort

pytestmark = pytest.mark.slow

PATIENTS_AND_CASES = {
    "tb": {"Kharitode": (1407, 702), "STOMP": (387, 106)},
    "diabetes": {
        "NHANES 2007-08": (4635, 190),
        "NHANES 2009-10": (5014, 190),
        "NHANES 2011-12": (4330, 169),
        "NHANES 2013-14": (4651, 148),
        "NHANES 2015-16": (4356, 153),
        "NHANES 2017-20": (6748, 284),
    },
    "heart": {
        "Cleveland": (303, 139),
        "Hungary": (294, 106),
        "Switzerland": (123, 115),
        "VA Long Beach": (200, 149),
    },
}


@pytest.mark.parametrize("key", FILES)
def test_read_cohort_counts_match_publications(public_cohorts, key):
    cohort = public_cohorts[key]
    outcomes = {site: cohort.outcome[cohort.site == site] for site in set(cohort.site)}
    assert {site: (len(y), y.sum()) for site, y in outcomes.items()} == PATIENTS_AND_CASES[key]
    assert len(cohort.answers) == len(cohort.outcome)
    assert not any(rule.when(cohort.answers).any() for rule in cohort.disease.exclusions)


def test_read_tb_cohort_missing_codes_are_unknown(public_cohorts):
    answers = public_cohorts["tb"].answers
    assert (~answers.is_known("hiv")).sum() == 157
    assert np.nanmax(answers["symptom_days"]) == 12 * 365
    assert set(answers["age"]) == {20, 30, 40, 50, 77}


def test_read_nhanes_excludes_zero_pressures_and_hba1c(public_cohorts):
    answers = public_cohorts["diabetes"].answers
    assert np.nanmin(answers["diastolic_bp"]) >= 10
    assert not answers.is_known("hba1c").any()
    assert answers.is_no("gestational_diabetes")[answers.has_choice("sex", "male")].all()


def test_nhanes_random_glucose_and_ancestry_are_known_only_where_recorded(public_cohorts):
    cohort = public_cohorts["diabetes"]
    answers = cohort.answers
    assert not (answers.is_known("random_glucose") & answers.is_known("fasting_glucose")).any()
    assert answers.is_known("systolic_bp")[cohort.site == "NHANES 2017-20"].mean() > 0.85
    is_asian_or_other = answers.has_choice("ancestry", "asian") | answers.has_choice(
        "ancestry", "other"
    )
    assert min(cohort.site[is_asian_or_other]) == "NHANES 2011-12"


def test_read_heart_cohort_decodes_codes_and_zeros(public_cohorts):
    cohort = public_cohorts["heart"]
    answers, y = cohort.answers, cohort.outcome
    assert not answers.is_known("cholesterol")[cohort.site == "Switzerland"].any()
    is_complete = ~np.isnan(answers.get_matrix(UCI_COLUMNS)).any(axis=1)
    assert is_complete[cohort.site == "Cleveland"].sum() == 297
    for pain_type, expected_prevalence in (("asymptomatic", 0.79), ("typical", 0.43)):
        assert y[answers.has_choice("chest_pain_type", pain_type)].mean() == pytest.approx(
            expected_prevalence, abs=0.005
        )


def test_read_cohort_with_wrong_checksum_raises(reference_dir, tmp_path):
    (tmp_path / "tb").mkdir()
    path = shutil.copyfile(
        reference_dir / "data" / FILES["tb"][0].path, tmp_path / FILES["tb"][0].path
    )
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(CohortUnavailableError, match="differs from the file published"):
        read_cohort("tb", tmp_path)
