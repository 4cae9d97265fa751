"""Load the value set files, once per process."""

import csv
import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from diseases.value_sets.definitions import Code, Concept, ConceptRole, FieldPolicy

DATA_DIRECTORY = Path(__file__).parent
DEFAULT_POLICY = FieldPolicy()
OPENMRS_UUID = re.compile(r"(?=.{36}$)(\d+)A+")


@cache
def load_systems() -> dict[str, dict[str, str]]:
    """Return the `name`, `uri` and `aliases` of each code system, by key."""
    return _read_toml("systems.toml")


@cache
def load_policies() -> dict[str, FieldPolicy]:
    """Return the policy of each field that policies.toml lists, by field name."""
    tables = _read_toml("policies.toml")
    for group in tables.pop("groups"):
        tables |= dict.fromkeys(group.pop("fields"), group)
    return {name: _build_policy(table) for name, table in tables.items()}


def _build_policy(table: dict[str, Any]) -> FieldPolicy:
    tuples: dict[str, Any] = {k: tuple(v) for k, v in table.items() if isinstance(v, list)}
    return FieldPolicy(**table | tuples)


def get_policy(field_name: str) -> FieldPolicy:
    """Return the policy of `field_name`, following `same_as`."""
    policy = load_policies().get(field_name, DEFAULT_POLICY)
    return get_policy(policy.same_as) if policy.same_as else policy


@cache
def load_concepts() -> tuple[Concept, ...]:
    """Return every row of shared_codes.csv and of the files in codes/."""
    concepts = list(_read_concepts(DATA_DIRECTORY / "shared_codes.csv", ""))
    for path in sorted(DATA_DIRECTORY.glob("codes/*.csv")):
        concepts += _read_concepts(path, path.stem)
    return tuple(concepts)


def list_concepts(field_name: str, role: ConceptRole) -> list[Concept]:
    """Return the rows of the file of `field_name` that have `role`."""
    return [c for c in load_concepts() if c.field_name == field_name and c.role is role]


def normalize_code(system: str, code: str) -> Code:
    """Resolve the aliases of `system`, and remove formatting from an ICD-10 or CIEL `code`."""
    key, code = _resolve_system(system.strip()), code.strip()
    if key == "icd10":
        return Code(key, re.sub(r"[^A-Z0-9]", "", code.upper()))
    if key in ("", "ciel") and (match := OPENMRS_UUID.fullmatch(code)):
        return Code("ciel", match[1])
    return Code(key, code)


def get_system_uri(system: str) -> str:
    """Return the canonical URI for the `system` of a normalized code."""
    return load_systems().get(system, {}).get("uri", system)


@lru_cache(maxsize=256)
def _resolve_system(uri: str) -> str:
    for key, system in load_systems().items():
        if re.fullmatch(system["aliases"], uri, re.IGNORECASE):
            return key
    return uri


def _read_toml(file_name: str) -> dict[str, Any]:
    return tomllib.loads((DATA_DIRECTORY / file_name).read_text(encoding="utf-8"))


def _read_concepts(path: Path, field_name: str) -> Iterator[Concept]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield Concept(
                field_name,
                normalize_code(load_systems()[row["system"]]["uri"], row["code"]),
                ConceptRole(row["role"]),
                row["value"],
                int(row["max_age_days"]) if row["max_age_days"] else None,
                int(row["min_duration_days"]) if row["min_duration_days"] else None,
                row["display"],
                row["source"],
            )
