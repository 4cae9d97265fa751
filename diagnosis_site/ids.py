"""Public ids: version 7 UUIDs, which sort by time, so that indexes grow only at one end."""

import datetime
import os
import time
from uuid import UUID

import numpy as np
from django.db import models

TICKS_PER_MILLISECOND = 4096


def new_ids(count: int, *, after_id: UUID | None = None) -> list[UUID]:
    """Return `count` ascending ids: the time, to 1/4096 ms, then 62 random bits.

    Every id is greater than `after_id`, even if the local clock is behind that id's timestamp.
    Passing the latest id of a history, under that history's lock, makes its ids a sequence.
    """
    ticks = time.time_ns() * TICKS_PER_MILLISECOND // 1_000_000
    if after_id:
        ticks = max(ticks, (after_id.int >> 80 << 12 | after_id.int >> 64 & 0xFFF) + 1)
    milliseconds, fraction = divmod(ticks, TICKS_PER_MILLISECOND)
    prefix = milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62
    random_values = np.sort(np.frombuffer(os.urandom(8 * count), np.uint64)).tolist()
    return [UUID(int=prefix | random_value >> 2) for random_value in random_values]


def new_id() -> UUID:
    return new_ids(1)[0]


def compute_min_id(moment: datetime.datetime) -> UUID:
    """Return a lower bound of the ids that are generated from `moment` on."""
    return UUID(int=int(moment.timestamp() * 1000) << 80)


class UUIDModel(models.Model):
    """An abstract model whose primary key is a UUIDv7, so id order is creation order."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)

    class Meta:
        abstract = True
