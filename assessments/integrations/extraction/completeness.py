"""Detect that a Bundle holds only part of what was requested."""

from collections.abc import Iterator

from assessments.integrations.extraction.elements import Element
from diseases.messages import mark_text as _

# Translators: this and the next two follow "The record is incomplete:".
FAILED = _("part of it could not be fetched")
PAGED = _("only one page of a search was sent")
WITHHELD = _("part of it was withheld")
WITHHELD_TAGS = {"SUBSETTED", "REDACTED", "MASKED"}


def find_missing_parts(resource: Element) -> Iterator[str]:
    """Yield a reason for each indicator that `resource`, or a nested resource, is incomplete."""
    if resource.resource_type == "OperationOutcome":
        issues = resource.list_children("issue")
        levels = {(issue.get_string("severity"), issue.get_string("code")) for issue in issues}
        if levels != {("information", "informational")}:
            yield FAILED
    if resource.resource_type != "Bundle":
        return
    meta, entries = resource.get_child("meta"), resource.list_children("entry")
    if any(
        tag.get_string("code") in WITHHELD_TAGS
        for k in ("tag", "security")
        for tag in meta.list_children(k)
    ):
        yield WITHHELD
    relations = {link.get_string("relation") for link in resource.list_children("link")}
    match_count = sum(
        entry.get_child("search").get_string("mode") not in ("include", "outcome")
        for entry in entries
    )
    if (
        relations & {"next", "prev", "previous"}
        or (resource.get_number("total") or 0) > match_count
    ):
        yield PAGED
    for entry in entries:
        if entry.get_child("response").get_string("status").startswith(("4", "5")):
            yield FAILED
        elif "resource" not in entry and "fullUrl" in entry:
            yield WITHHELD
        yield from find_missing_parts(entry.get_child("resource"))
