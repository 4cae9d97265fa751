"""Abbreviations and other headings that registers use, beyond each field's own synonyms."""

# Applied to each word of a heading before it is compared with the fields' names.
ABBREVIATIONS = {
    **dict.fromkeys(("wt", "wgt"), "weight"),
    **dict.fromkeys(("ht", "hgt"), "height"),
    **dict.fromkeys(("prev", "prior", "past", "previously"), "previous"),
    **dict.fromkeys(("hx", "hist"), "history"),
    **dict.fromkeys(("sx", "symptoms", "sympt"), "symptom"),
    **dict.fromkeys(("sick", "unwell", "illness"), "ill"),
    **dict.fromkeys(("sugar", "glu", "gluc"), "glucose"),
    **dict.fromkeys(("sys", "syst"), "systolic"),
    **dict.fromkeys(("dia", "diast"), "diastolic"),
    **dict.fromkeys(("res", "rslt", "results"), "result"),
    **dict.fromkeys(("sweat", "swt", "swts"), "sweats"),
    **dict.fromkeys(("nt", "nite", "ngt"), "night"),
    **dict.fromkeys(("preg", "pregnancy"), "pregnant"),
    **dict.fromkeys(("smk", "smokes", "smoke"), "smoker"),
    **dict.fromkeys(("htn", "hpt"), "hypertension"),
    **{"fam": "family", "dur": "duration", "circ": "circumference", "abn": "abnormal"},
    **{"dm": "diabetes", "tuberculosis": "tb", "hemoglobin": "haemoglobin", "fast": "fasting"},
    **{"rif": "rifampicin", "rifampin": "rifampicin", "genexpert": "xpert", "gxp": "xpert"},
}
FIELD_ALIASES = {
    "weight_loss": ("wl", "losing weight"),
    "night_sweats": ("ns", "night sweating", "n sweats", "drenching night sweats"),
    "haemoptysis": ("haemop", "hemop", "coughing up blood", "blood stained sputum"),
    "symptom_days": ("days sick", "illness duration", "symptom days"),
    "hiv": ("hiv test", "hiv test result", "hiv serostatus", "plhiv", "rvd"),
    "past_tb": ("h/o tb", "previous tb treatment", "previously treated", "previous tb history"),
    "tb_contact": ("contact history", "tb contact history"),
    "ever_smoked": ("smoking status", "tobacco use"),
    "appetite_loss": ("loa",),
    "xray_abnormal": ("cxr", "cxr result", "chest xray", "chest xray result", "xray"),
    "sputum_test_positive": (
        *("smear", "afb", "afb result", "afb smear", "smear grade", "smear microscopy"),
        *("microscopy", "microscopy result", "sputum afb", "zn stain", "sputum smear result"),
    ),
    "sputum_test_type": ("test type", "type of test"),
    "rifampicin_resistant": ("rif", "rif result"),
    "cd4": ("cd4 count", "absolute cd4"),
    "ketones_positive": ("ketones",),
    "calcium_score": ("agatston score",),
    "fasting_glucose": ("fasting blood glucose", "fbsl", "bsf"),
    "random_glucose": ("random blood glucose", "rbsl", "grbs", "rpg"),
    "hba1c": ("haemoglobin a1c", "glycosylated haemoglobin", "hgba1c"),
    "family_history": ("family history of diabetes", "fh diabetes", "fhx diabetes"),
}
DETAIL_ALIASES = {
    "date": ("event date", "occurred at", "date screened", "date of screening", "today"),
    "site": (
        *("organisation unit name", "org unit name", "health centre", "health center"),
        *("redcap data access group", "data access group"),
    ),
}
# By disease key. The reference tests whose result is the outcome.
OUTCOME_ALIASES = {
    "tb": (
        *("mtb", "mtb result", "mtb detected", "gene xpert", "gene xpert result", "xpert mtb"),
        *("xpert mtb/rif", "xpert mtb/rif result", "mtb/rif", "mtb/rif result", "xpert ultra"),
        *("xpert mtb/rif ultra", "xpert ultra result", "xpert mtb result", "cbnaat", "truenat"),
        *("cbnaat result", "truenat result", "culture", "culture result", "tb culture"),
        *("sputum culture", "tb result", "tb diagnosis", "bacteriologically confirmed"),
    ),
    "diabetes": ("diabetes diagnosis",),
    "heart": ("cath result", "angiogram result", "angiography result", "angiogram", "angiography"),
}
# A heading of these words that ends in "No" or "ID" is a record number, such as "TB Reg No".
RECORD_NUMBER_WORDS = {
    *("reg", "regn", "register", "registration", "patient", "pt", "client", "card", "opd", "case"),
    *("study", "person", "record", "participant", "presumptive", "unique", "chart", "folder"),
}
RECORD_NUMBER_QUALIFIERS = {"tb", "dm", "ncd", "clinic", "hospital", "hosp", "medical", "district"}
SERIAL_NUMBERS = {"sn", "sno", "no", "slno", "srno", "serial", "serialno", "row", "index", "n"}
# Columns that Kobo, ODK, REDCap and DHIS2 add to an export, besides those that start with "_".
METADATA = {
    *("start", "end", "deviceid", "metainstanceid", "instanceid", "key", "submitterid", "edits"),
    *("submittername", "attachmentspresent", "attachmentsexpected", "reviewstate", "formversion"),
    *("event", "programstage", "program", "enrollment", "storedby", "createdby", "lastupdatedby"),
    *("lastupdatedon", "longitude", "latitude", "geometry", "organisationunit", "programinstance"),
    *("organisationunitcode", "orgunit", "scheduleddate", "duedate", "completeddate", "complete"),
    *("redcaprepeatinstrument", "redcaprepeatinstance", "redcapeventname", "repeatinstrument"),
    *("repeatinstance", "eventname", "eventstatus", "programstatus", "providedelsewhere"),
}
