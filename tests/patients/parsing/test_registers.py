"""Each kind of register layout and cell is read correctly, or after the suggested answers."""

import pytest

Y, N = "yes", "no"
# By case: the disease, the file, each question's suggestion, and the expected columns.
CASES = {
    "unlabelled_months_beside_weight": (
        "tb",
        "age,weight,cough // 18,10.2,y // 36,13.5,y // 24,11,n",
        {"unit:age": "months"},
        {"age": [1.5, 3, 2], "weight": [10.2, 13.5, 11]},
    ),
    "unlabelled_months_beside_height": (
        "tb",
        "age,Height (cm),cough // 18,80,y // 36,94,y",
        {"unit:age": "months"},
        {"age": [1.5, 3]},
    ),
    "unlabelled_pounds_of_children": (
        "tb",
        "age,weight,cough // 5,40,y // 10,70,y",
        {"unit:weight": "lb"},
        {"weight": [18.14, 31.75]},
    ),
    "unlabelled_pounds_beside_height": (
        "diabetes",
        "age,weight,height // 40,90,148 // 50,96,150",
        {"unit:weight": "lb"},
        {"weight": [40.82, 43.54]},
    ),
    "wasted_adults_and_children": (
        "tb",
        "age,weight,cough // 40,31,y // 35,34,y // 3,9,y",
        {},
        {"age": [40, 35, 3], "weight": [31, 34, 9]},
    ),
    "unit_in_title": (
        "tb",
        "Under-fives (ages in months) // age,sex,cough // 18,f,y // 36,m,y",
        {"unit:age": "months"},
        {"age": [1.5, 3]},
    ),
    "agreeing_key_in_footnote": (
        "tb",
        "age,sex,hiv // 30,f,1 // 40,m,0 // Key: 1=yes 0=no",
        {},
        {"hiv": [Y, N]},
    ),
    "foreign_subtotals": (
        "tb",
        "MRN,age,sex,cough // A1,30,f,1 // Moyenne,30,, // A2,41,m,0 // Jumla,2,,1",
        {},
        {"age": [30, 41]},
    ),
    "test_done_column": (
        "tb",
        "age,HIV test,CXR // 30,yes,no // 31,no,yes",
        {"column:HIV test": "ignore", "column:CXR": "ignore"},
        {"hiv": [None, None], "xray_abnormal": [None, None]},
    ),
    "cd4_percentage": ("tb", "age,CD4 % // 1,18", {"column:CD4 %": "ignore"}, {"cd4": [None]}),
    "cd4_per_litre": ("tb", "age,hiv,CD4 (10^9/L) // 30,y,0.35", {}, {"cd4": [350]}),
    "resting_heart_rate": (
        "heart",
        "age,Heart rate,ST depression (mV),Cath result // 50,72,0.2,positive",
        {"column:Heart rate": "ignore"},
        {"max_heart_rate": [None], "st_depression": [2], "outcome": [Y]},
    ),
    "unlabelled_grams_per_litre": (
        "diabetes",
        "age,FBS // 50,1.62 // 51,1.26",
        {"unit:fasting_glucose": "g/L"},
        {"fasting_glucose": [162, 126]},
    ),
    "tick_columns": (
        "tb",
        "MRN,Sex,,HIV,,,TB, // ,F,M,Neg,Pos,Unknown,No,Yes // A1,x,,,✓,,1, // A2,,x,,,✓,,1",
        {},
        {"sex": ["female", "male"], "hiv": [Y, None], "outcome": [N, Y]},
    ),
    "coded_tick_columns": ("tb", "MRN,HIV, // ,0,1 // A1,,x // A2,x,", {}, {"hiv": [Y, N]}),
    "result_tick_columns": (
        "tb",
        "MRN,age,Xpert,,, // ,,N,T,RR,I // A1,30,1,,, // A2,31,,,1, // A3,32,,,,1",
        {},
        {"outcome": [N, Y, None], "rifampicin_resistant": [None, Y, None]},
    ),
    "history_group": (
        "diabetes",
        "Age,Past history,,BMI // ,Hypertension,Diabetes, // 50,Y,Y,30",
        {"column:Past history: Diabetes": "ignore"},
        {"hypertension": [Y], "outcome": [None]},
    ),
    "unit_letters": ("tb", "age,Y/M/D,cough // 6,Y,y // 6,M,y", {}, {"age": [6, 0.5]}),
    "months_beside_age": ("tb", "Age,Months,cough // 30,,y // 0,6,y", {}, {"age": [30, 0.5]}),
    "age_against_birth_date": (
        "tb",
        "DOB,age,date // 2024-09-01,6,2025-03-04 // 1980-01-01,44,2025-03-04",
        {"source:age": "birth_date"},
        {"age": [0, 44]},
    ),
    "numbered_lists": (
        "tb",
        "age,Symptom 1,Symptom 2 // 30,cough,fever // 31,fever,",
        {"unlisted:Symptom": N},
        {"cough": [Y, N], "fever": [Y, Y]},
    ),
    "tests_under_other_headings": (
        "diabetes",
        "MRN,Examen,Valeur // M1,FBS,162 // M1,HbA1c,7.9",
        {},
        {"fasting_glucose": [162], "hba1c": [7.9]},
    ),
    "header_on_each_page": (
        "tb",
        "MRN,age,Cough, // ,,No,Yes // A1,30,1, // MRN,age,Cough, // ,,No,Yes // A2,31,,1",
        {},
        {"cough": [N, Y]},
    ),
    "one_hot_columns": ("tb", "age,sex_male,sex_female // 50,0,1", {}, {"sex": ["female"]}),
    "ticks_and_blanks": ("tb", "age,cough // 30,✓ // 31,", {"blank:cough": N}, {"cough": [Y, N]}),
    "age_under_sex": (
        "tb",
        "MRN,Age,,Cough // ,M,F, // A1,30,,y // A2,,44,n",
        {},
        {"age": [30, 44], "sex": ["male", "female"]},
    ),
    "age_and_sex": ("tb", "Age/Sex,Cough // 30 yrs/F,y", {}, {"age": [30], "sex": ["female"]}),
    "label_row": ("tb", "v1,age,v3 // Gender,Age in months,Cough // M,30,y", {}, {"age": [2.5]}),
    "legend_row": (
        "tb",
        "age,cough // years,1=No 2=Yes // 30,1 // 40,2",
        {},
        {"cough": [N, Y]},
    ),
    "age_unit_column": ("tb", "age,Unit,cough // 9,mths,y // 9,Years,y", {}, {"age": [0.75, 9]}),
    "years_and_months": (
        "tb",
        "MRN,Age,,Cough // ,Years,Months, // A1,2,3,y // A2,,6,y // A3,2,27,y",
        {},
        {"age": [2.25, 0.5, 2.25]},
    ),
    "durations": (
        "tb",
        "age,Days Sick // 9/12,2/52 // 1y 6m,1 month // 73 d,3",
        {},
        {"age": [0.75, 1.5, 0.2], "symptom_days": [14, 30.44, 3]},
    ),
    "age_in_days": (
        "tb",
        "age,cough // 14610,y // 7305,n",
        {"unit:age": "days"},
        {"age": [40, 20]},
    ),
    "unit_beside_each": (
        "diabetes",
        "age,Weight,Unit,RBS,Unit // 50,100,lb,25,mmol/L // 51,60,kg,90,mg/dl",
        {},
        {"weight": [45.36, 60], "random_glucose": [450.4, 90]},
    ),
    "distant_unit_column": (
        "diabetes",
        "FBS,age,UoM // 25,50,mmol/L",
        {"column:UoM": "fasting_glucose_unit", "unit:fasting_glucose": "mmol/L"},
        {"fasting_glucose": [450.4]},
    ),
    "fasting_column": (
        "diabetes",
        "age,Glucose (mg/dL),Fasting? // 50,140,Yes // 51,150,No",
        {},
        {"fasting_glucose": [140, None], "random_glucose": [None, 150]},
    ),
    "comparator_column": (
        "diabetes",
        "age,Sign,FBS // 50,>,500 // 51,=,100",
        {"limits:fasting_glucose": "at_limit"},
        {"fasting_glucose": [500, 100]},
    ),
    "pounds_beside_inches": (
        "diabetes",
        "age,waist (in),weight // 50,30,100",
        {"unit:weight": "lb"},
        {"weight": [45.36]},
    ),
    "compound_units": (
        "diabetes",
        "age,Height,Weight // 50,5’6”,10 st 3 // 51,1m70,70kg",
        {},
        {"height": [167.64, 170], "weight": [64.86, 70]},
    ),
    "feet_point_inches": (
        "diabetes",
        "age,Height (ft) // 50,5.6 // 51,5.11 // 52,6",
        {"unit:height": "ft.in"},
        {"height": [167.64, 180.34, 182.88]},
    ),
    "fraction": (
        "diabetes",
        "age,HbA1c // 50,0.061 // 51,0.09",
        {"unit:hba1c": "fraction"},
        {"hba1c": [6.1, 9]},
    ),
    "flags": (
        "diabetes",
        "age,RBS (mg/dL) // 50,240 H // 51,L 52 // 52,5 mmol/L (N) // 53,410* // 54,HI",
        {"limits:random_glucose": "at_limit"},
        {"random_glucose": [240, 52, 90.08, 410, 500]},
    ),
    "cd4_threshold": ("tb", "age,CD4 count // 30,<200", {"limits:cd4": "at_limit"}, {"cd4": [199]}),
    "other_scripts": ("diabetes", "date,bmi // ۲۰۲۴/۰۵/۲۰,٢٧٫٥", {}, {"bmi": [27.5]}),  # noqa: RUF001
    "missing_codes": (
        "diabetes",
        "age,weight // 99,777 // 40,777 // 45,.c // 50,88",
        {"code:age:99": "unknown", "code:weight:777": "unknown"},
        {"age": [40, 45, 50], "weight": [None, None, 88]},
    ),
    "ordinary_99": ("diabetes", "age,FBS // 77,99 // 77,99", {}, {"fasting_glucose": [99, 99]}),
    "birth_dates": (
        "tb",
        "DOB,age,date // 1990-06-02,,2024-06-01 // 03/04/1980,44,2024-06-01",
        {},
        {"age": [33, 44]},
    ),
    "subtotals_and_captions": (
        "tb",
        "MRN,age,sex,cough // A1,30,M,y // March total,1,, // April // A2,40,F,n // Mean,40,, "
        "// A3,50,F,n",
        {},
        {"age": [30, 40, 50]},
    ),
    "written_once": (
        "tb",
        "Date,age // 14/03/2025,30 // ,31 // ,32 // 15/03/2025,33",
        {"blank:date": "as_above"},
        {"date": ["2025-03-14"] * 3 + ["2025-03-15"]},
    ),
    "swapped_date_cells": (
        "tb",
        "date,age // 2026-12-02,30 // 02/20/2026,31",
        {"date_cells:date": "swapped"},
        {"date": ["2026-02-12", "2026-02-20"]},
    ),
    "xpert_wording": (
        "tb",
        "age,MTB/RIF // 30,MTB detected low; RIF resistance detected // 31,MTB NOT DETECTED // "
        "32,MTB Detected (High) Rif not detected // 33,Error 5007 // 34,MTB trace detected",
        {"code:outcome:trace": Y},
        {
            "outcome": [Y, N, Y, None, Y],
            "sputum_test_positive": [Y, N, Y, None, Y],
            "rifampicin_resistant": [Y, None, N, None, None],
            "sputum_trace": [None, None, None, None, Y],
        },
    ),
    "xpert_codes": ("tb", "age,TB // 30,TI // 31,I // 32,N", {}, {"outcome": [Y, None, N]}),
    "smear_and_xpert": (
        "tb",
        "age,Smear 1,Smear 2,GeneXpert // 30,Neg,Neg,RR // 31,0,Scanty 4,I // 32,No AFB seen,,",
        {},
        {"sputum_test_positive": [Y, Y, N], "sputum_test_type": ["xpert", "smear", "smear"]},
    ),
    "reactive": ("tb", "age,HIV // 30,R // 31,NR", {}, {"hiv": [Y, N]}),
    "ketone_grades": (
        "diabetes",
        "age,Ketones // 30,2+ // 31,nil",
        {},
        {"ketones_positive": [Y, N]},
    ),
    "treatment_outcome": (
        "tb",
        "age,Outcome,Culture // 30,Cured,Growth // 31,F,No growth",
        {"column:Outcome": "ignore"},
        {"outcome": [Y, N]},
    ),
    "rival_columns": (
        "tb",
        "age,cough,Gender,sex // 30,y,M, // 31,y,F,M",
        {"column:Gender": "sex", "column:sex": "ignore"},
        {"sex": ["male", "female"]},
    ),
    "repeated_heading": ("tb", "age,Wt kg,Wt kg // 30,60,55", {"column:Wt kg [3]": "ignore"}, {}),
    "leftover_columns": (
        "tb",
        "S/N,Ref,age,sex,cough,fever,Wt Loss,Nt sweats,Verdict // 7,K-100,30,M,y,y,y,y,Pos",
        {"field:patient": "Ref", "field:outcome": "Verdict"},
        {"patient": ["K-100"], "outcome": [Y]},
    ),
    "finding_list": (
        "tb",
        "age,Complaints // 30,dry cough; no fever // 31,cough night_sweats // 32,none // 33,",
        {"item:dry cough": "cough", "unlisted:Complaints": N},
        {"cough": [Y, Y, N, None], "night_sweats": [N, Y, N, None]},
    ),
    "kobo": (
        "tb",
        "intake/age,intake/cough,mother/hiv,_id // 30,yes,yes,5511",
        {"column:mother/hiv": "ignore"},
        {"cough": [Y], "hiv": [None], "patient": [None]},
    ),
    "odk": ("tb", "intake-age,screen-cough,KEY // 30,yes,uuid:1", {}, {"cough": [Y]}),
    "dhis2": (
        "tb",
        "Event,Event date,Organisation unit name,GEN - Age,TB: HIV status // "
        "e1,2025-03-04 00:00:00.0,North,40,true",
        {},
        {"date": ["2025-03-04"], "site": ["North"], "age": [40], "hiv": [Y]},
    ),
    "redcap_events": (
        "tb",
        "Record ID,Event Name,Sex,Visit date,Symptoms (choice=Cough),Complete? // "
        "1,Baseline,Male,2025-01-14,Checked,Complete // 1,Month 2,,2025-03-14,Unchecked,Complete",
        {},
        {"patient": ["1", "1"], "sex": ["male", "male"], "cough": [Y, N]},
    ),
    "redcap_instruments": (
        "diabetes",
        "record_id,redcap_repeat_instrument,redcap_repeat_instance,age,date,fbs // 1,,,58,, // "
        "1,visit,1,,2025-03-04, // 1,visit,2,,2025-04-04, // 1,lab,1,,,150 // 1,lab,2,,,160",
        {"instances": "same_visit"},
        {"age": [58, 58], "fasting_glucose": [150, 160]},
    ),
    "one_row_per_test": (
        "diabetes",
        "MRN,Collected,Analyte,Specimen,Result,Unit,Status // "
        "M1,2025-03-04 08:00,Glucose fasting,Plasma,9,mmol/L,Final // "
        "M1,2025-03-04 09:00,HbA1c,Blood,7,%,Final // M1,2025-03-04 09:00,A1c,Blood,9,%,Cancelled "
        "// M1,2025-03-04 09:00,Glucose,Urine,500,mg/dL,Final // M1,2025-06-04,A1c,Blood,6,%,Final",
        {},
        {"fasting_glucose": [162.14, None], "hba1c": [7, 6], "random_glucose": [None, None]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_read_register_with_suggested_answers_gives_expected_columns(parse, case):
    disease_key, text, suggestions, expected = CASES[case]
    assert parse(disease_key, text).questions == suggestions
    parsed = parse(disease_key, text, suggestions)
    problems = [(row, code) for row, code in parsed.problems if code != "empty"]
    assert (parsed.questions, problems) == ({}, [])
    assert {name: parsed.get_column(name) for name in expected} == expected
