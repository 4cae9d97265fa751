"""Matching a heading to a field, a unit or a visit detail."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple, Protocol

from diseases.definition import Disease
from diseases.fields import Field, Number, YesNo
from patients.parsing import header_aliases
from patients.parsing.dataset_conventions import NHANES_VARIABLES
from patients.parsing.units import get_file_units, get_unit_keys
from patients.parsing.words import make_key, split_words

IGNORE = "ignore"
UNIT_SUFFIX = "_unit"
# Targets that are not form fields. Each has its label, then its synonyms.
DETAILS = {
    "patient": (
        *("Record number", "patient id", "patient number", "patient no", "patient code", "mrn"),
        *("medical record number", "record no", "hospital number", "hospital no", "hosp no"),
        *("nhs number", "nhs no", "uhid", "pid", "patid", "pt id", "patient identifier", "mr no"),
        *("folder number", "file number", "file no", "chart number", "patient ref", "subject id"),
        *("participant id", "registration number", "reg no", "patient mrn", "patient nbr"),
        *("ip no", "op no", "ipd no", "opd no", "ip number", "op number"),
    ),
    "date": (
        *("Visit date", "date of visit", "encounter date", "date seen", "assessment date"),
        *("consultation date", "clinic date", "screening date", "exam date", "date of assessment"),
        *("attendance date", "appointment date", "date of service", "visit datetime", "visit dt"),
    ),
    "site": (
        *("Site", "hospital", "clinic", "facility", "centre", "center", "dataset", "site name"),
        *("hospital name", "clinic name", "facility name", "health facility", "study site"),
    ),
    "outcome": (
        *("Outcome", "target", "class", "label", "diagnosis", "final diagnosis", "output"),
        *("confirmed diagnosis", "disease"),
    ),
    "outcome_status": ("Outcome status",),
    "outcome_test": ("Outcome test", "confirming test"),
    "outcome_date": ("Outcome date", "date of outcome", "diagnosis date", "date of diagnosis"),
    "outcome_type": ("Outcome type",),
    "birth_date": ("Date of birth", "dob", "birthdate", "birthday", "born"),
    "visit": ("Visit number", "visit id", "visit no", "encounter id", "encounter number"),
    "source": ("Record source",),
}
BARE_IDS = ("id", "recordid", "subject")  # record numbers, unless they merely count the rows
OUTCOME_HINTS = ("result", "status", "dx", "y", "case", "confirmed", "positive", "testresult")
STOP_WORDS = {
    *("patient", "pt", "has", "any", "the", "of", "level", "levels", "value", "serum", "plasma"),
    *("reading", "flag", "yn", "present", "baseline", "do", "does", "you", "your", "have", "is"),
    *("what", "an"),
}
WORD_SYNONYMS = {
    **dict.fromkeys(("plas", "glycaemia", "glycemia"), "glucose"),
    **dict.fromkeys(("bp", "pres", "ap"), "pressure"),
    **dict.fromkeys(("male", "female"), "sex"),
    **dict.fromkeys(("chd", "ihd", "cardio"), "cad"),
    **{"hr": "rate", "hyp": "hypertension", "glyhb": "hba1c"},
}
# A heading that contains one of these words is never considered similar to a field.
EXCLUDED_WORDS = {
    *("hdl", "ldl", "vldl", "ratio", "pedigree", "date", "time", "id", "name", "phone", "number"),
    *("medication", "meds", "treatment", "group", "band", "category", "onset", "notes", "comment"),
    *("probability", "score", "risk", "unit", "units"),
}
ANSWER_HINT = re.compile(r"(?i)\s*[(\[]([^()\[\]]*=[^()\[\]]*|\w+(\s*/\s*\w+)+)[)\]]\s*$")
YES_NO_HINT = re.compile(r"(?i)\W*(y\W*n|yes\W*no|m\W*f|male\W*female|[01]\W*[01]|true\W*false)\W*")
DATE_HINT = re.compile(r"(?i)[(\[]?\b(dd|mm|yyyy)\W?(dd|mm)\W?(dd|yy|yyyy)\b[)\]]?")
GROUP_SEPARATOR = re.compile(r"(/|_{3}|:\s*| [-–] )(?![^(]*\))")
UNIT_HEADING = re.compile(r"(result|value|test)?(units?|uom)(ofmeasure(ment)?)?\d*")
DUPLICATE_SUFFIX = re.compile(r" \[\d+]$")  # added to a heading that occurs twice
CHOICE_SUFFIX = re.compile(r"(.*?)\s*\(choice=(.*)\)")
# Words that make a heading about another person, another time or the opposite answer.
OTHER_SUBJECT = re.compile(
    r"(?i)(?<![a-z])(family|fam|relatives?|parents?|mother|father|partner|spouse|contacts?|"
    r"household|child(ren)?|baby|birth|previous|past|prior|follow\W?up|target|ideal|no[nt]|never|"
    r"ruled out|excluded)"
    r"(?![a-z])"
)
REPEAT_MARKER = re.compile(
    r"(?i)[\s_.#(\[]*(\d{1,3}|ii)[)\]]?$|\b(repeat|second|2nd|first|1st|final|corrected)\b"
)


class MatchRank(IntEnum):
    """The quality of a heading match. Lower is better."""

    NAME = 0
    SYNONYM = 1
    LOOSE = 2


class HeadingMatch(NamedTuple):
    target: str
    rank: MatchRank
    unit: int | None = None


class NamedColumn(Protocol):
    @property
    def heading(self) -> str: ...

    @property
    def name(self) -> str: ...


def has_units(field: Field) -> bool:
    return isinstance(field, Number) and len(field.units) > 1


def is_metadata(heading: str) -> bool:
    """Return whether a data collection tool added the column `heading` to its export."""
    return (
        heading.startswith("_")
        or heading.endswith("_complete")
        or make_key(DUPLICATE_SUFFIX.sub("", heading)) in header_aliases.METADATA
    )


def get_field(disease: Disease, target: str) -> Field | None:
    return disease.fields[target] if target in disease.fields.names else None


def get_target_label(disease: Disease, target: str) -> str:
    if target in disease.fields:
        return disease.fields[target].label
    if target in DETAILS:
        return DETAILS[target][0]
    if target.endswith(UNIT_SUFFIX):
        return f"{get_target_label(disease, target.removesuffix(UNIT_SUFFIX))}: unit"
    return "Leave it out"


class HeadingVocabulary:
    """An index of the headings recognized for `disease`."""

    def __init__(self, disease: Disease) -> None:
        self.disease = disease
        self._exact: dict[str, HeadingMatch] = {}
        self._loose: defaultdict[tuple[str, ...], set[HeadingMatch]] = defaultdict(set)
        self._word_sets: list[tuple[str, set[str]]] = []
        synonyms_by_target = {field.name: _list_synonyms(field) for field in disease.fields}
        synonyms_by_target |= {
            name: (*synonyms, *header_aliases.DETAIL_ALIASES.get(name, ()))
            for name, synonyms in DETAILS.items()
        }
        synonyms_by_target["outcome"] += header_aliases.OUTCOME_ALIASES.get(disease.key, ())
        synonyms_by_target["outcome"] += (
            *disease.outcome_synonyms,
            disease.name,
            f"{disease.key} outcome",
        )
        for target in synonyms_by_target:
            self._add_name(target, HeadingMatch(target, MatchRank.NAME))
        for target, synonyms in synonyms_by_target.items():
            for synonym in synonyms:
                self._add_name(synonym, HeadingMatch(target, MatchRank.SYNONYM))
            if target in disease.fields or target == "outcome":
                self._word_sets += [(target, _get_keywords(name)) for name in (target, *synonyms)]
        self._names = list(self._exact)
        for field in disease.fields:
            for name, match in _generate_unit_headings(field):
                self._add_name(name, match)
        multi_unit_fields = [
            field.name
            for field in disease.fields
            if isinstance(field, Number) and len(get_file_units(field)) > 1
        ]
        self.targets = (*synonyms_by_target, *(name + UNIT_SUFFIX for name in multi_unit_fields))
        self.match = lru_cache(maxsize=4096)(self._match_heading)

    def _add_name(self, name: str, match: HeadingMatch) -> None:
        self._exact.setdefault(make_key(name), match)
        if match.target not in DETAILS or match.target == "outcome":
            self._loose[_get_sorted_words(name)].add(
                HeadingMatch(match.target, MatchRank.LOOSE, match.unit)
            )

    def _match_heading(self, heading: str) -> HeadingMatch | None:
        if match := self._match_name(heading):
            return match
        for group, name in _split_group_prefixes(heading):
            if match := self._match_name(name):
                return None if self._changes_meaning(heading, group, name, match) else match
        return None

    def _changes_meaning(self, heading: str, group: str, name: str, match: HeadingMatch) -> bool:
        """Return whether `group` changes the meaning of `name`, as in "mother/hiv"."""
        group_words = set(_get_sorted_words(group))
        if match.target == "outcome" and group_words & {"history", "treatment"}:
            return True
        if "history" in group_words and isinstance(get_field(self.disease, match.target), YesNo):
            group = " ".join(group_words - {"previous"})  # a past medical history is the patient's
        if OTHER_SUBJECT.search(group) or make_key(name) == "date":
            return True
        group_match = self._match_name(group)
        if group_match is None or set(split_words(group)) <= set(split_words(name)):
            return False
        return group_match.target in self.disease.fields or f"{group}/{name}" == heading.title()

    def match_repeat(self, heading: str) -> HeadingMatch | None:
        """Match a heading such as "Weight 2" or "Repeat FBS" without its repeat marker."""
        name, marker_count = REPEAT_MARKER.subn("", heading)
        return self.match(name) if marker_count else None

    def _match_name(self, heading: str) -> HeadingMatch | None:
        if match := self._exact.get(make_key(NHANES_VARIABLES.get(make_key(heading), heading))):
            return match
        loose_matches = self._loose.get(_get_sorted_words(heading), set())
        if len({match.target for match in loose_matches}) == 1 and _get_sorted_words(heading):
            return max(loose_matches, key=lambda match: match.unit is not None)
        if _is_record_number(heading):
            return HeadingMatch("patient", MatchRank.LOOSE)
        hint = ANSWER_HINT.search(heading)
        if hint and ("=" in hint[1] or YES_NO_HINT.fullmatch(hint[1])):
            return self._match_name(heading[: hint.start()])
        if DATE_HINT.search(heading):
            return self._match_name(DATE_HINT.sub("", heading))
        *name, last = split_words(heading) or [""]
        if last in ("unit", "units", "uom") and (match := self._match_name(" ".join(name))):
            target = match.target + UNIT_SUFFIX
            return HeadingMatch(target, match.rank) if target in self.targets else None
        return None

    def count_headings(self, row: Iterable[str]) -> int:
        """Return the number of distinct targets that the cells of `row` name."""
        matches = (self.match(cell) for cell in row if 0 < len(cell) < 200 and not cell.isdigit())
        return len({match.target for match in matches if match})

    def find_similar_targets(self, heading: str) -> list[str]:
        """Return the targets that an unmatched `heading` resembles, to offer in a question."""
        if is_metadata(heading):
            return []
        heading = DUPLICATE_SUFFIX.sub("", heading)
        parts = [heading.partition("(")[0], *(name for _, name in _split_group_prefixes(heading))]
        matches = (self.match_repeat(heading), *map(self.match, parts))
        targets = [match.target for match in matches if match]
        return list(dict.fromkeys(targets + self._compute_similar_targets(heading)))

    def _compute_similar_targets(self, heading: str) -> list[str]:
        keywords = _get_keywords(heading)
        if "date" in keywords and not keywords & {
            "birth",
            "death",
            "export",
            "exported",
            "printed",
        }:
            return ["date"]
        if make_key(heading) in OUTCOME_HINTS:
            return ["outcome"]
        subject_words = set(split_words(heading)) & {
            "patient",
            "pt",
            "pat",
            "record",
            "case",
            "hospital",
        }
        if subject_words and keywords & {"id", "no", "number", "num", "ref", "key"}:
            return ["patient"]
        if not keywords or keywords & EXCLUDED_WORDS:
            return []
        targets = [
            target
            for target, target_keywords in self._word_sets
            if target_keywords
            and (
                keywords <= target_keywords
                or (target_keywords <= keywords and len(keywords - target_keywords) <= 3)
            )
        ]
        close_names = get_close_matches(make_key(heading), self._names, n=2, cutoff=0.85)
        return targets + [self._exact[name].target for name in close_names]


@cache
def get_vocabulary(disease: Disease) -> HeadingVocabulary:
    return HeadingVocabulary(disease)


def match_column(disease: Disease, column: NamedColumn) -> HeadingMatch | None:
    return get_vocabulary(disease).match(column.name or column.heading)


def get_target(disease: Disease, column: NamedColumn) -> str | None:
    """Return the field or detail that the heading of `column` names."""
    match = match_column(disease, column)
    return match.target if match else None


def _list_synonyms(field: Field) -> tuple[str, ...]:
    return (field.label, *field.synonyms, *header_aliases.FIELD_ALIASES.get(field.name, ()))


def _is_record_number(heading: str) -> bool:
    *names, last = split_words(heading) or [""]
    return (
        last in ("no", "number", "num", "nr", "id")
        and not header_aliases.RECORD_NUMBER_WORDS.isdisjoint(names)
        and set(names)
        <= header_aliases.RECORD_NUMBER_WORDS | header_aliases.RECORD_NUMBER_QUALIFIERS
    )


def _split_group_prefixes(heading: str) -> Iterator[tuple[str, str]]:
    """Yield each split of `heading` into a group and a name, longest name first."""
    if choice := CHOICE_SUFFIX.fullmatch(heading):
        yield choice[1], choice[2]
    for separator in GROUP_SEPARATOR.finditer(heading):
        yield heading[: separator.start()], heading[separator.end() :]


def _generate_unit_headings(field: Field) -> Iterator[tuple[str, HeadingMatch]]:
    if not isinstance(field, Number):
        return
    units = get_file_units(field)
    unit_keys = {unit_key for unit in units for unit_key in get_unit_keys(unit)}
    for name in (field.name, *_list_synonyms(field)):
        rank = MatchRank.NAME if name == field.name else MatchRank.SYNONYM
        base_name = " ".join(word for word in split_words(name) if word not in unit_keys)
        for index, unit in enumerate(units):
            for unit_text in {unit.name, *unit.synonyms, *get_unit_keys(unit)}:
                unit_key = make_key(unit_text)
                # "Age M" is as likely to be a man's age as an age in months.
                is_ambiguous = len(unit_key) < 2 and index >= len(field.units)
                if unit_key in get_unit_keys(unit) and not is_ambiguous:
                    for stem in {name, base_name, f"{base_name} in"}:
                        yield f"{stem} {unit_text}", HeadingMatch(field.name, rank, index)


def _get_sorted_words(name: str) -> tuple[str, ...]:
    words = (word for word in split_words(name) if word not in STOP_WORDS)
    return tuple(sorted(header_aliases.ABBREVIATIONS.get(word, word) for word in words))


def _get_keywords(name: str) -> set[str]:
    keywords = {WORD_SYNONYMS.get(word, word) for word in _get_sorted_words(name)}
    return keywords - {"a", "blood", "in", "mg", "dl", "mmol", "l", "mmhg"}
