"""Per-token rate limiting, shared between web processes through the database.

A process counts in memory, and flushes after every 1% of the limit. A low-volume token therefore
causes no write, and each process can exceed the limit by at most 1%.
"""

import threading
import time
from collections import Counter
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from rest_framework.throttling import BaseThrottle

from diagnosis_site.api.models import CallCount

FLUSHES_PER_LIMIT = 100


def get_current_minute() -> int:
    return int(time.time() // 60)


class LocalCallCounter:
    """One process's call counts for the current minute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._minute = 0
        self._call_counts: Counter[UUID] = Counter()
        self._exhausted_callers: set[UUID] = set()

    def allow_call(self, caller: UUID, limit: int) -> bool:
        """Count a call by `caller`, and return whether it is within `limit`."""
        batch_size, minute = max(1, limit // FLUSHES_PER_LIMIT), get_current_minute()
        with self._lock:
            if minute != self._minute:
                self._minute, self._call_counts, self._exhausted_callers = minute, Counter(), set()
            exhausted_callers = self._exhausted_callers
            if caller in exhausted_callers:
                return False
            self._call_counts[caller] += 1
            if self._call_counts[caller] % batch_size:
                return True
        total = _add_shared_count(caller, minute, batch_size)
        if total >= limit:
            exhausted_callers.add(caller)
        return total <= limit


@transaction.atomic
def _add_shared_count(caller: UUID, minute: int, call_count: int) -> int:
    """Add `call_count` to the shared count of `caller` in `minute`, and return the total."""
    CallCount.objects.bulk_create([CallCount(caller=caller, minute=minute)], ignore_conflicts=True)
    counter_row = CallCount.objects.filter(caller=caller, minute=minute)
    counter_row.update(calls=F("calls") + call_count)
    return counter_row.get().calls


class TokenRateThrottle(BaseThrottle):
    counter = LocalCallCounter()

    def allow_request(self, request: Any, view: Any) -> bool:
        return request.auth is None or self.counter.allow_call(
            request.auth.id, settings.API_RATE_LIMIT
        )

    def wait(self) -> float:
        return 60 - time.time() % 60
