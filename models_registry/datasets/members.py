"""Binary encoding of `Dataset.members`: 49 bytes of ids per record, and no answers."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from models_registry.models import Dataset

UUID_DTYPE = np.dtype("V16")
# `person` is the patient's id, or the visit's if the visit is anonymous.
MEMBER_DTYPE = np.dtype(
    [("revision", UUID_DTYPE), ("outcome", UUID_DTYPE), ("person", UUID_DTYPE), ("part", np.int8)]
)

Members = NDArray[Any]


class Partition(IntEnum):
    TRAINING = 0
    SEPARATE = 1  # the external test set
    DUPLICATE = 2  # unused, but its erasure must destroy the models that embed the original


def pack_ids(ids: Iterable[UUID]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(uuid.bytes for uuid in ids), dtype=UUID_DTYPE)


def unpack_ids(packed: NDArray[np.void]) -> list[UUID]:
    return [UUID(bytes=id_bytes) for id_bytes in packed.tolist()]


def unpack_members(dataset: Dataset) -> Members:
    return np.frombuffer(dataset.members, dtype=MEMBER_DTYPE)
