"""Dividing a class into more uniform parts, which small GANs learn far better than the whole."""

import numpy as np
from scipy.stats import rankdata

MAX_SEGMENTS = 8
MIN_SEGMENT_ROWS = 16
# A column is few-valued if its three commonest values cover this share of a segment.
_FEW_VALUED_SHARE = 0.9


def find_segments(
    rows: np.ndarray, nominal: list[int], most: int, first: np.ndarray | None
) -> list[np.ndarray]:
    """Row numbers of each segment, largest first. `first` is a mask to split by before anything else.

    Each split parts the rows that have the commonest value of a port, category or few-valued column from the
    rest. Of all such splits, the one that leaves the rows most alike is taken.
    """
    values = np.nan_to_num(rows, nan=-np.inf)
    ranks = rankdata(values, axis=0) / len(rows)
    everything = np.arange(len(rows))
    segments = (
        [everything] if first is None else [p for p in (everything[first], everything[~first]) if len(p)]
    )
    offers = [_best_split(values[part], ranks[part], nominal) for part in segments]
    while len(segments) < most and max(gain for gain, _ in offers) > 0:
        best = int(np.argmax([gain for gain, _ in offers]))
        whole, (_, mask) = segments.pop(best), offers.pop(best)
        for part in (whole[mask], whole[~mask]):
            segments.append(part)
            offers.append(_best_split(values[part], ranks[part], nominal))
    return sorted(segments, key=len, reverse=True)


def with_strays_apart(rows: np.ndarray, segments: list[np.ndarray]) -> list[np.ndarray]:
    """One more segment gathers the rows that differ from nearly all of theirs, and are too few for a split.

    Under min-max scaling, one such row can squeeze all the others into a sliver that no GAN hits.
    """
    kept, strays = [], []
    for part in segments:
        odd, most = np.zeros(len(part), bool), min(MIN_SEGMENT_ROWS - 1, (1 - _FEW_VALUED_SHARE) * len(part))
        for column in np.nan_to_num(rows[part], nan=-np.inf).T:
            distinct, counts = np.unique(column, return_counts=True)
            if len(part) - counts.max() <= most:
                odd |= column != distinct[counts.argmax()]
        kept.append(part[~odd])
        strays.append(part[odd])
    return sorted(filter(len, [*kept, np.concatenate(strays)]), key=len, reverse=True)


def _best_split(values: np.ndarray, ranks: np.ndarray, nominal: list[int]) -> tuple[float, np.ndarray]:
    best = 0.0, np.zeros(len(values), bool)
    for index, column in enumerate(values.T):
        distinct, counts = np.unique(column, return_counts=True)
        inside, outside = counts.max(), len(column) - counts.max()
        few_valued = np.sort(counts)[-3:].sum() >= _FEW_VALUED_SHARE * len(column)
        if (few_valued or index in nominal) and min(inside, outside) >= MIN_SEGMENT_ROWS:
            mask = column == distinct[counts.argmax()]
            apart = ranks[mask].mean(axis=0) - ranks[~mask].mean(axis=0)
            gain = float(apart @ apart) * inside * outside / len(column)
            if gain > best[0]:
                best = gain, mask
    return best
