"""Read the three public cohorts from their files as published."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from diseases import get_disease
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.fields import Choice, Number
from diseases.messages import mark_text as _
from diseases.validation import validate_answers
from patients.cohorts import UCI_COLUMNS, Cohort
from patients.cohorts.public_files import FILES, PublicFile

__all__ = ["FILES", "CohortUnavailableError", "PublicFile", "read_cohort"]

YES_NO = {1: 1, 2: 0}
MALE_FEMALE = {1: 1, 2: 0}
# The middle of each band, which is how the default model expects a banded measurement.
TB_AGES = {"[15,25)": 20, "[25,35)": 30, "[35,45)": 40, "[45,55)": 50, "[55,99)": 77}
TB_SYMPTOMS = ("cough", "fever", "weight_loss", "night_sweats", "chest_pain")
TB_DAYS_PER_UNIT = {"days": 1, "wk": 7, "mnt": 30, "yr": 365}
STOMP_SYMPTOM_CODES = {"cough": 1, "fever": 3, "night_sweats": 5, "chest_pain": 7}
# The file name pattern of each survey cycle.
NHANES_CYCLES = {
    "*_E.xpt.gz": "NHANES 2007-08",
    "*_F.xpt.gz": "NHANES 2009-10",
    "*_G.xpt.gz": "NHANES 2011-12",
    "*_H.xpt.gz": "NHANES 2013-14",
    "*_I.xpt.gz": "NHANES 2015-16",
    "P_*.xpt.gz": "NHANES 2017-20",
}
# Codes of RIDRETH3. Those from 1 to 4 are RIDRETH1's too. Its code 5, which covers both Asian and
# other ancestry, is unknown.
NHANES_ANCESTRIES = {
    1: "hispanic",
    2: "hispanic",
    3: "european",
    4: "african",
    6: "asian",
    7: "other",
}
UCI_HOSPITALS = {
    "cleveland": "Cleveland",
    "hungarian": "Hungary",
    "switzerland": "Switzerland",
    "va": "VA Long Beach",
}


class CohortUnavailableError(ValueError):
    """A cohort file is missing or fails its checksum."""


def read_cohort(disease_key: str, data_dir: Path) -> Cohort:
    """Read the cohort of `disease_key` from its subdirectory of `data_dir`, verifying checksums."""
    for file in FILES[disease_key]:
        path = data_dir / file.path
        if not path.is_file():
            raise CohortUnavailableError(f"{path} is missing. It is published at {file.url}")
        if hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
            raise CohortUnavailableError(f"{path} differs from the file published at {file.url}")
    reader = {"tb": _read_tb_studies, "diabetes": _read_nhanes, "heart": _read_uci}[disease_key]
    return reader(get_disease(disease_key), data_dir / disease_key)


def _read_tb_studies(disease: Disease, directory: Path) -> Cohort:
    rows = pd.concat([_read_kharitode(directory), _read_stomp(directory)])
    outcome, site = rows.pop("outcome"), rows.pop("site")
    return Cohort(
        disease=disease,
        answers=_build_answers(disease, {name: rows[name] for name in rows.columns}),
        outcome=outcome.to_numpy().astype(np.intp),
        site=site.to_numpy(dtype=str),
        sampling="case_control",
        population=disease.population,
        credit="Kharitode study, South Africa, and STOMP study, Uganda. Baik et al., PLoS Med "
        "2020;17(11):e1003420, through the R package HDSinRdata. CC BY 4.0.",
    )


def _read_kharitode(directory: Path) -> pd.DataFrame:
    rows = pd.read_csv(directory / "Kharitodestudy.csv")
    rows = rows.rename(columns={f"symp_fac___{n}": name for n, name in enumerate(TB_SYMPTOMS, 1)})
    rows = rows[rows[list(TB_SYMPTOMS[:4])].any(axis=1)]
    durations = [
        rows[f"length_symp_{unit}_fac"].replace(999, np.nan) * days
        for unit, days in TB_DAYS_PER_UNIT.items()
    ]
    has_unreported_conditions = rows[
        ["other_conditions_fac___88", "other_conditions_fac___99"]
    ].any(axis=1)
    columns = {
        "age": rows["age_group"].map(TB_AGES),
        "sex": rows["sex"].map(MALE_FEMALE),
        **{name: rows[name] for name in TB_SYMPTOMS},
        "symptom_days": pd.concat(durations, axis=1).max(axis=1),
        "hiv": rows["hiv_status_fac"].map(YES_NO),
        "diabetes": rows["other_conditions_fac___3"].mask(has_unreported_conditions),
        "past_tb": rows["dx_tb_past_fac"].map(YES_NO),
        "ever_smoked": rows["smk_fac"].map({1: 1, 2: 1, 3: 0}),
        "outcome": rows["xpert_status_fac"] == 1,
    }
    return pd.DataFrame(columns).assign(site="Kharitode")


def _read_stomp(directory: Path) -> pd.DataFrame:
    rows = pd.read_csv(directory / "STOMPstudy.csv")
    columns = {
        "age": rows["age_group"].map(TB_AGES),
        "sex": 1 - rows["sex_female"],
        **{
            name: rows[f"symptoms_past_week___{code}"] for name, code in STOMP_SYMPTOM_CODES.items()
        },
        "weight_loss": rows["weight_loss"],
        "symptom_days": 7 * rows.filter(regex="_weeks$").max(axis=1),
        "hiv": rows["hivcat1"],
        "diabetes": rows["medical_conditions___3"],
        "past_tb": rows["treated_past"],
        "ever_smoked": rows[["smoke_tobacco", "smoked_tobacco_in_past"]].max(axis=1),
        "outcome": (rows[["why_a_case_xpert", "com_why_a_case_xpert"]] == 1).any(axis=1),
    }
    return pd.DataFrame(columns).assign(site="STOMP")


def _read_nhanes(disease: Disease, directory: Path) -> Cohort:
    rows = pd.concat([_read_nhanes_cycle(directory, pattern) for pattern in NHANES_CYCLES])
    undiagnosed = (rows["RIDEXPRG"] != 1) & (rows["DIQ010"] != 1)
    rows = rows[(rows["RIDAGEYR"] >= 20) & rows["LBXGH"].notna() & undiagnosed]
    activity = rows[["PAQ605", "PAQ620", "PAQ650", "PAQ665"]]
    active, inactive = (activity == 1).any(axis=1), (activity == 2).all(axis=1)
    never_pregnant = rows["RHQ131"] == 2
    ancestry = disease.fields["ancestry"]
    assert isinstance(ancestry, Choice)
    ancestry_indices = {
        code: ancestry.words.index(word) for code, word in NHANES_ANCESTRIES.items()
    }
    columns = {
        "age": rows["RIDAGEYR"],
        "sex": rows["RIAGENDR"].map(MALE_FEMALE),
        "bmi": rows["BMXBMI"],
        "waist": rows["BMXWAIST"],
        "systolic_bp": _compute_mean_pressure(rows, "SY"),
        "diastolic_bp": _compute_mean_pressure(rows, "DI"),
        "family_history": rows["MCQ300C"].map(YES_NO),
        "hypertension": rows["BPQ020"].map(YES_NO),
        "physically_active": active.astype(float).where(active | inactive),
        "gestational_diabetes": rows["RHQ162"].map(YES_NO).mask(never_pregnant, 0),
        "prediabetes_history": rows["DIQ160"].map(YES_NO).mask(rows["DIQ010"] == 3, 1),
        "ancestry": rows["RIDRETH3"].fillna(rows["RIDRETH1"]).map(ancestry_indices),
        # In the fasting subsample, the serum glucose is a second fasting value.
        "random_glucose": rows["LBXSGL"].where(rows["LBXGLU"].isna()),
        "fasting_glucose": rows["LBXGLU"],
        "ogtt_glucose": rows["LBXGLT"],
    }
    return Cohort(
        disease=disease,
        answers=_build_answers(disease, columns),
        outcome=(rows["LBXGH"] >= 6.5).to_numpy().astype(np.intp),
        site=rows["site"].to_numpy(dtype=str),
        sampling="cohort",
        population=disease.population,
        credit="National Health and Nutrition Examination Survey 2007 to 2020, CDC/NCHS. "
        "US public-use data.",
    )


def _read_nhanes_cycle(directory: Path, pattern: str) -> pd.DataFrame:
    paths = [directory.parent / file.path for file in FILES["diabetes"]]
    tables = [
        pd.read_sas(path, format="xport", encoding="latin-1").set_index("SEQN")
        for path in paths
        if path.match(pattern)
    ]
    rows = pd.concat(tables, axis=1).sort_index()
    rows = rows.loc[:, ~rows.columns.duplicated()].select_dtypes("number")
    # Rounding restores zero, which pandas reads from this format as 5.4e-79.
    return rows.round(6).copy().assign(site=NHANES_CYCLES[pattern])


def _compute_mean_pressure(rows: pd.DataFrame, code: str) -> pd.Series[float]:
    """Average the manual or, from 2017, oscillometric readings. `code` is "SY" or "DI"."""
    readings = rows.filter(regex=rf"^BPXO?{code}\d$")
    return readings.where(readings > 0).mean(axis=1).round(1)


def _read_uci(disease: Disease, directory: Path) -> Cohort:
    rows = pd.concat(
        pd.read_csv(
            directory / f"processed.{name}.data", names=[*UCI_COLUMNS, "num"], na_values="?"
        ).assign(site=site)
        for name, site in UCI_HOSPITALS.items()
    )
    columns = {}
    for name in UCI_COLUMNS:
        field, column = disease.fields[name], rows[name]
        if isinstance(field, Choice):
            column = column.map({option.code: index for index, option in enumerate(field.options)})
        elif isinstance(field, Number) and field.zero_is_unknown:
            column = column.where(column != 0)
        columns[name] = column
    return Cohort(
        disease=disease,
        answers=_build_answers(disease, columns),
        outcome=(rows["num"] > 0).to_numpy().astype(np.intp),
        site=rows["site"].to_numpy(dtype=str),
        sampling="cohort",
        population=_("patients referred for angiography"),
        credit="UCI Heart Disease. Janosi, Steinbrunn, Pfisterer and Detrano, "
        "doi:10.24432/C52P4X. CC BY 4.0.",
    )


def _build_answers(disease: Disease, columns: Mapping[str, pd.Series[Any]]) -> Answers:
    """Return `columns` as validated answers. An invalid cell becomes unknown; its row is kept."""
    entered = np.full((len(columns["age"]), len(disease.fields)), np.nan)
    for name, column in columns.items():
        entered[:, disease.fields.column[name]] = column.to_numpy(dtype=float)
    for problem in validate_answers(disease, entered)[1]:
        entered[problem.row, disease.fields.column[problem.field]] = np.nan
    return validate_answers(disease, entered)[0]
