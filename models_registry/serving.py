"""Loading and caching of each disease's active model and policy."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal
from uuid import UUID

from diagnosis_site.clinics.access import get_current_clinic_id
from diagnosis_site.clinics.models import FIRST_CLINIC_ID, Clinic
from diagnosis_site.db.active_model import fetch_active_ids
from models_registry.learning.calibration.predictor import CalibratedPredictor
from models_registry.learning.predictor import Predictor
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.model_card import ModelCard
from models_registry.models import Activation, Dataset, ModelVersion, SitePolicy
from models_registry.serialization import ModelLoadError, SerializedModel, deserialize_model

logger = logging.getLogger(__name__)
MODEL_DESTROYED_MESSAGE = (
    "This model was destroyed, because it held the data of a patient who has been erased."
)


@dataclass(frozen=True, eq=False)
class ServedModel:
    """A deserialized model version that has passed its integrity checks."""

    id: UUID
    number: int
    method: str
    is_starter: bool
    card: ModelCard
    predictor: Predictor
    prevalence_clinic_ids: frozenset[int] = frozenset()  # see `load_prevalence_clinic_ids`

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.predictor.features)

    @property
    def max_batch_rows(self) -> int | None:
        """The most rows that one request may score, or None if the model sets no limit."""
        predictor = self.predictor
        return predictor.max_batch_rows if isinstance(predictor, CalibratedPredictor) else None


@dataclass(frozen=True)
class Policy:
    """An immutable copy of a `SitePolicy` row, safe to cache."""

    id: int
    prevalence: float | None
    intermediate_from: float
    high_from: float
    unavailable_tests: frozenset[str] = frozenset()
    is_prevalence_assumed: bool = False
    prevalence_offset: float | None = None
    offset_version_id: UUID | None = None
    clinic_id: int = FIRST_CLINIC_ID


@dataclass(frozen=True)
class Prevalence:
    """The prevalence at which a model is served. `offset` is added to the model's log-odds.

    `value` is None for a published equation that states no prevalence. `origin` is "assumed" for
    a value that no admin has entered: a default, or that of records which include other clinics'.
    `is_from_other_clinics` is true if none of those records is from the policy's clinic.
    """

    value: float | None
    offset: float
    origin: Literal["model", "assumed", "site"]
    is_from_other_clinics: bool = False


def resolve_prevalence(model: ServedModel, policy: Policy) -> Prevalence | None:
    """Return the prevalence of `model` under `policy`, or None if it needs one and has none."""
    prevalence = resolve_card_prevalence(model.card, model.id, policy)
    clinic_ids = model.prevalence_clinic_ids
    if prevalence and prevalence.origin == "model" and clinic_ids - {policy.clinic_id}:
        is_absent = policy.clinic_id not in clinic_ids
        return replace(prevalence, origin="assumed", is_from_other_clinics=is_absent)
    return prevalence


def resolve_card_prevalence(card: ModelCard, version_id: UUID, policy: Policy) -> Prevalence | None:
    """As `resolve_prevalence`, but an unshifted cohort model always has the origin "model"."""
    if card.needs_prevalence:
        if policy.prevalence is None or card.prevalence is None:
            return None
        offset = compute_prevalence_offset(card.prevalence, policy.prevalence)
        origin: Literal["assumed", "site"] = "assumed" if policy.is_prevalence_assumed else "site"
        return Prevalence(policy.prevalence, offset, origin)
    if policy.prevalence_offset is not None and policy.offset_version_id == version_id:
        return Prevalence(policy.prevalence, policy.prevalence_offset, "site")
    return Prevalence(card.prevalence, 0.0, "model")


def get_active_model_and_policy(disease: str) -> tuple[ServedModel | None, Policy]:
    """Return the active model of `disease`, or None, and the current clinic's policy.

    The ids are queried on every call, so that an activation reaches every process immediately.
    """
    model, policy_id = _fetch_active_model(disease, get_current_clinic_id())
    return model, get_policy(policy_id)


def get_active_model(disease: str) -> ServedModel | None:
    """Return the active model of `disease`, which all clinics share, or None if it is unusable."""
    return _fetch_active_model(disease, None)[0]


def _fetch_active_model(disease: str, clinic_id: int | None) -> tuple[ServedModel | None, int]:
    version_id, policy_id = fetch_active_ids(
        disease, clinic_id, versions=ModelVersion, activations=Activation, policies=SitePolicy
    )
    try:
        model = load_cached_model(version_id) if version_id else None
    except ModelLoadError as error:
        logger.error("Active %s model %s failed to load: %s", disease, version_id, error)
        model = None
    return model, policy_id


def get_served_model(version_id: UUID) -> ServedModel:
    """Return the cached model `version_id`. Raises `ModelLoadError` if it is unusable."""
    if ModelVersion.objects.filter(id=version_id, destroyed_at__isnull=False).exists():
        load_cached_model.cache_clear()
        raise ModelLoadError(MODEL_DESTROYED_MESSAGE)
    return load_cached_model(version_id)


def load_model(version_id: UUID) -> ServedModel:
    """Read and verify the model `version_id`, bypassing the cache. Raises `ModelLoadError`."""
    version = ModelVersion.objects.get(id=version_id)
    if version.destroyed_at:
        raise ModelLoadError(MODEL_DESTROYED_MESSAGE)
    serialized = SerializedModel(
        version.format,  # type: ignore[arg-type]
        bytes(version.content),
        version.sha256,
        version.reference,
    )
    return ServedModel(
        id=version.id,
        number=version.number,
        method=version.method,
        is_starter=version.is_starter,
        card=ModelCard(**version.card),
        predictor=deserialize_model(serialized),
        prevalence_clinic_ids=load_prevalence_clinic_ids(version),
    )


def load_prevalence_clinic_ids(version: ModelVersion) -> frozenset[int]:
    """Return the ids of the clinics whose records determine the prevalence of `version`."""
    if not ModelCard(**version.card).has_local_prevalence:
        return frozenset()
    summaries = Dataset.objects.filter(runs__versions=version).values_list("summary", flat=True)
    if (summary := summaries.first()) is None:
        return frozenset()
    if "clinics" not in summary:  # the site had one clinic
        return frozenset([FIRST_CLINIC_ID])
    return frozenset(Clinic.objects.filter(key__in=summary["clinics"]).values_list("id", flat=True))


load_cached_model = lru_cache(maxsize=12)(load_model)


@lru_cache(maxsize=1024)
def get_policy(policy_id: int) -> Policy:
    row = SitePolicy.objects.get(id=policy_id)
    return Policy(
        id=row.id,
        prevalence=row.prevalence,
        intermediate_from=row.intermediate_from,
        high_from=row.high_from,
        unavailable_tests=frozenset(row.unavailable_tests),
        is_prevalence_assumed=row.is_prevalence_assumed,
        prevalence_offset=row.prevalence_offset,
        offset_version_id=row.offset_version_id,
        clinic_id=row.clinic_id,
    )
