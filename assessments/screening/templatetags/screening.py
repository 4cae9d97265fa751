"""Tags for the links to screenings and the queue on other pages."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any
from uuid import UUID

from django import template

from assessments.screening.models import ScreeningVisit
from assessments.screening.selectors.queue import QueueCounts, count_waiting_entries
from assessments.screening.selectors.screenings import (
    ScreeningState,
    find_outdated_visit_ids,
    get_screening_state,
)

register = template.Library()


@register.simple_tag(takes_context=True)
def count_queue_entries(context: Any) -> QueueCounts:
    return count_waiting_entries(context["request"].user)


@register.simple_tag(takes_context=True)
def find_screening_state(context: Any, visit_id: UUID) -> ScreeningState | None:
    """Return the state of the screening that created `visit_id`, if one did."""
    if not (link := ScreeningVisit.objects.filter(visit=visit_id).first()):
        return None
    return get_screening_state(user=context["request"].user, screening_id=link.screening_id)


@register.simple_tag
def find_outdated_visits(rows: Iterable[Any], attribute: str) -> set[UUID]:
    """Return the ids of out-of-date visits. `attribute` is the path from a row to its visit id."""
    return find_outdated_visit_ids(list(map(attrgetter(attribute), rows)))
