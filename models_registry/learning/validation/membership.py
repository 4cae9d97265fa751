"""A Bloom filter that detects a model's training rows when they recur without identifiers."""

import base64
import hashlib

import numpy as np

from models_registry.learning.features import Features, Floats, Ints, Mask
from models_registry.learning.validation.grouping import get_signature_columns, has_usable_signature

BITS_PER_ROW = 16
HASH_COUNT = 8  # false positive rate of about 1 in 1,700
MIN_MATCH_FRACTION = 0.02


def build_bloom_filter(X: Floats, features: Features) -> str:
    """Return a base64 Bloom filter of the signature columns of `X`, or "" if there are none."""
    columns = get_signature_columns(features)
    if not (columns and len(X)):
        return ""
    bits = np.zeros(BITS_PER_ROW * len(X), dtype=bool)
    bits[_compute_bit_indices(X[:, columns], len(bits))] = True
    return base64.b64encode(np.packbits(bits).tobytes()).decode()


def query_bloom_filter(bloom_filter: str, X: Floats, features: Features) -> Mask:
    """Return the mask of rows of `X` that are in `bloom_filter`.

    The mask is all False unless more than `MIN_MATCH_FRACTION` of the usable rows match, which
    rules out false positives alone.
    """
    no_matches = np.zeros(len(X), dtype=bool)
    if not bloom_filter:
        return no_matches
    bits = np.unpackbits(np.frombuffer(base64.b64decode(bloom_filter), dtype=np.uint8)).astype(bool)
    signatures = X[:, get_signature_columns(features)]
    matches = np.asarray(bits[_compute_bit_indices(signatures, len(bits))].all(axis=1))
    is_usable = has_usable_signature(signatures)
    is_beyond_chance = matches[is_usable].sum() > max(MIN_MATCH_FRACTION * is_usable.sum(), 2)
    return matches if is_beyond_chance else no_matches


def _compute_bit_indices(signatures: Floats, bit_count: int) -> Ints:
    """Hash each row of `signatures`, rounded to 0.1, to `HASH_COUNT` indices below `bit_count`."""
    tenths = np.nan_to_num(10 * signatures, nan=-(2**31)).round().astype("<i4")
    digests = (
        hashlib.blake2s(row.tobytes(), digest_size=4 * HASH_COUNT).digest() for row in tenths
    )
    hashes = np.frombuffer(b"".join(digests), dtype="<u4").reshape(-1, HASH_COUNT)
    return hashes.astype(np.intp) % bit_count
