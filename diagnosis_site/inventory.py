"""The inventory of every table and file, and whether it holds patient data.

Each installed app registers its entries in a module named `patient_data`. A patient's export,
their erasure and the periodic clean-up iterate over the entries, and name no table themselves.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils.module_loading import autodiscover_modules

from diagnosis_site.accounts.models import User

logger = logging.getLogger(__name__)
ExportSections = Mapping[str, list[Any]]


@dataclass(frozen=True)
class DataSubject:
    """The identifiers of one patient: the merge target, then each merged duplicate."""

    patient_ids: tuple[UUID, ...]
    record_numbers: frozenset[str]
    names: frozenset[str]


@dataclass(frozen=True)
class Erasure:
    """An erasure in progress. Each store records what it deleted in the last three fields."""

    user: User
    subject: DataSubject
    counts: Counter[str] = field(default_factory=Counter)
    destroyed_models: list[str] = field(default_factory=list)
    deleted_ids: set[UUID] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class Store:
    """Tables and files with one purpose and one retention period.

    Attributes:
        name: A unique name.
        tables: Model labels, such as `patients.Visit`.
        storage_prefixes: Prefixes of names in the file store, such as `imports/`.
        home_paths: Glob patterns relative to the site's directory.
        delete_expired: Deletes what is past its retention. It is called every minute, so it must
            be quick and idempotent.
    """

    name: str
    tables: tuple[str, ...] = ()
    storage_prefixes: tuple[str, ...] = ()
    home_paths: tuple[str, ...] = ()
    delete_expired: Callable[[], object] | None = None


@dataclass(frozen=True, kw_only=True)
class PatientDataStore(Store):
    """A store that holds patient data.

    Attributes:
        retention: How long the data is kept.
        find_matches: Returns the keys of the items that mention the subject. It runs before any
            lock is taken, so slow work such as reading files belongs here.
        export: Returns sections of the subject's export. It runs in a read-only snapshot.
        erase: Removes the subject, inside the erasure's transaction, while their rows still
            exist. It is called again after a deadlock, so it deletes files in `on_commit`.
        erase_order: Stores are erased in ascending order. The subject's rows go at 1.
        exemption: Why `export` or `erase` is None. Required if either is.

    `export` and `erase` receive the result of `find_matches` as their second argument.
    """

    retention: str
    find_matches: Callable[[DataSubject], Collection[Any]] = lambda _: ()
    export: Callable[[DataSubject, Collection[Any]], ExportSections] | None = None
    erase: Callable[[Erasure, Collection[Any]], object] | None = None
    erase_order: int = 0
    exemption: str = ""

    def __post_init__(self) -> None:
        if not (self.export and self.erase) and not self.exemption:
            raise ValueError(f"Store {self.name!r} needs `export` and `erase`, or an `exemption`.")


_stores: dict[str, Store] = {}


def register_store(store: Store) -> None:
    if store.name in _stores:
        raise ValueError(f"Store {store.name!r} is already registered.")
    _stores[store.name] = store


def list_stores() -> list[Store]:
    """Return every store, sorted by name."""
    autodiscover_modules("patient_data")
    return [_stores[name] for name in sorted(_stores)]


def list_patient_data_stores() -> list[PatientDataStore]:
    return [store for store in list_stores() if isinstance(store, PatientDataStore)]


def find_all_matches(subject: DataSubject) -> dict[str, Collection[Any]]:
    """Return the result of each patient data store's `find_matches`, by store name."""
    return {store.name: store.find_matches(subject) for store in list_patient_data_stores()}


def export_rows(rows: QuerySet[Any], *excluded_fields: str) -> list[dict[str, Any]]:
    """Return `rows` for a section of an export, with every column but `excluded_fields`."""
    names = [f.name for f in rows.model._meta.concrete_fields if f.name not in excluded_fields]
    return list(rows.order_by("pk").values(*names))


def delete_expired_data() -> None:
    """Call each store's `delete_expired`. A failure is logged, and does not stop the others."""
    for store in list_stores():
        try:
            if store.delete_expired:
                store.delete_expired()
        except Exception:
            logger.exception("Clean-up of store %r failed", store.name)
