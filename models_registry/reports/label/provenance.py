"""A label's warnings, its Provenance section, and the items that came with an imported model."""

from collections.abc import Iterator

from diseases.messages import join_sentences, mark_in_context, mark_text
from diseases.messages import mark_text as _
from models_registry.reports.label.context import LabelContext, LabelItems
from models_registry.selectors import get_active_version
from models_registry.serving import MODEL_DESTROYED_MESSAGE


def list_warnings(context: LabelContext) -> Iterator[str]:
    if "synthetic" in context.card.sources:
        yield _("It was trained on synthetic data. Do not use its numbers for a patient.")
    if context.version.is_imported:
        yield _("It was imported. Its validation table is the exporting site’s own account.")
    if context.version.destroyed_at:
        yield mark_text(MODEL_DESTROYED_MESSAGE)
    for activation in context.activations:
        for check in activation.overridden:
            yield join_sentences(
                _("It went live despite a failed check."),
                f"{check['title']}: {check['detail']}",
            )


def list_imported_items(context: LabelContext) -> LabelItems:
    provenance = context.version.import_provenance or {"label": []}
    return {item["name"]: item["text"] for item in provenance["label"]}


def describe_provenance(context: LabelContext) -> LabelItems:
    version, run = context.version, context.version.run
    status = _("Has been live.") if context.activations else _("Never live.")
    if get_active_version(version.disease) == version:
        latest = context.activations[0]
        status = _(
            "Live since {date}, by {user}.",
            date=latest.created_at.date().isoformat(),
            user=str(latest.created_by) if latest.created_by else _("set-up"),
        )
    libraries = sorted(run.libraries.items()) if run else []
    origin = f"{version.created_at:%Y-%m-%d}." if run else _("Shipped with Pretest.")
    provenance = version.import_provenance
    return {
        mark_in_context("model label", "Status"): status,
        mark_in_context("model label", "Made"): _(
            "Elsewhere. Imported on {date}.", date=version.created_at.date().isoformat()
        )
        if provenance
        else origin,
        _("Package SHA-256"): provenance["sha256"] if provenance else "",
        mark_in_context("model label", "Corrects"): _(
            "Version {number}.", number=str(version.parent.number)
        )
        if version.parent
        else "",
        _("Model SHA-256"): version.sha256,
        _("Dataset SHA-256"): context.dataset.sha256 if context.dataset else "",
        mark_in_context("model label", "Seed"): str(run.settings["seed"]) if run else "",
        mark_in_context("model label", "Software"): ", ".join(
            f"{name} {number}" for name, number in libraries
        ),
    }
