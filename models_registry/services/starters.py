"""Register the shipped starter models and the default policies in a site's database."""

from dataclasses import asdict

from django.db import transaction
from django.db.models import Max

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diseases import list_diseases
from diseases.definition import Disease
from models_registry.models import ModelVersion
from models_registry.selectors import get_active_version
from models_registry.services.activation import lock_disease, record_activation, refresh_offsets
from models_registry.services.default_policies import create_default_policies
from models_registry.starters import Starter, load_starters

# Checksums of the starters of release 0.1.0.
SUPERSEDED_CHECKSUMS = frozenset(
    {
        "469ed9cd89878e544979f07b699cf33597e22e177090cfce9a23f9aa7ebe83b8",  # tb
        "46e14187b2452c87de60ff8d24b1d389112b2e10077f3e0c2d7fa86a48274af3",  # diabetes
        "9fe077a03f41c9d8cc1caa5ca61fb07ed2e6a585da572da012c58dc1d967aafb",  # heart
    }
)


def install_starters() -> None:
    """Create each missing default policy and starter version. Idempotent."""
    create_default_policies()
    installed = set(ModelVersion.objects.filter(is_starter=True).values_list("sha256", flat=True))
    for disease in list_diseases():
        for index, starter in enumerate(load_starters(disease.key)):
            if starter.package.sha256 not in installed:
                _install_starter(disease, starter, is_default=index == 0)


@transaction.atomic
def _install_starter(disease: Disease, starter: Starter, *, is_default: bool) -> None:
    """Register `starter`. If `is_default`, it replaces a superseded starter but no other model."""
    lock_disease(disease.key)
    latest = ModelVersion.objects.filter(disease=disease.key).aggregate(n=Max("number"))["n"]
    version = ModelVersion.objects.create(
        disease=disease.key,
        number=(latest or 0) + 1,
        method=starter.method,
        is_starter=True,
        card=starter.card.to_json(),
        validation=starter.validation,
        profile=starter.profile,
        **asdict(starter.package),
    )
    if not is_default:
        return
    active = get_active_version(disease.key)
    if active is None:
        record_activation(version, "Starter model", user=None)
    elif active.is_starter and active.sha256 in SUPERSEDED_CHECKSUMS:
        reason = f"Upgrade: this release’s starter model replaces version {active.number}"
        record_activation(version, reason, user=None)
        record_audit_entry(
            User.objects.get_command_line_user(), "model.activated", subject=version.id
        )
    else:
        refresh_offsets(disease, user=None)
