"""Telling identical rows apart from different ones."""

import hashlib

import numpy as np


def row_keys(rows: np.ndarray) -> np.ndarray:
    """A 64-bit key for each row: equal for rows that a detector, which reads float32, cannot tell apart.

    Saved models hold such keys, so the recipe is part of their format.
    """
    keys = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        # Adding zero turns -0.0 into 0.0; every NaN gets one bit pattern.
        values = column.astype(np.float32, copy=False) + np.float32(0)
        keys ^= np.where(np.isnan(values), np.uint32(0x7FC00000), values.view(np.uint32))
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def occurs_once(keys: np.ndarray) -> np.ndarray:
    _, kind, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[kind] == 1


def fingerprint(rows: np.ndarray) -> str:
    """A digest of the rows in their order, whatever file they were read from."""
    return hashlib.sha256(row_keys(rows).tobytes()).hexdigest()
