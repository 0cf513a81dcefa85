"""What a model remembers of its benign rows, to tell when traffic is unlike them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nidsmith.model.scorer import require
from nidsmith.records import Record

WINDOW_ROWS = 500
_SAMPLE_ROWS, _SAMPLE_PER_WINDOW, _MOST_WINDOWS = 20_000, 125, 400
_DECILES = np.arange(1, 10) / 10
_FEWEST_POSITIVE = 50
# A value's bin is the top of its float32 form: the sign, the exponent and one more bit. No edges are needed.
_SHIFT, _BINS = 22, 1024
# A bin may hold so many times its usual share, or its largest in any window, and a little more by chance.
_OVER_USUAL, _OVER_LARGEST, _CHANCE = 5, 1.25, 0.004
# Format 1 has only deciles, which are far wider than bins.
_OVER_DECILE = 1.6

Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Baseline(Record):
    """Each member has a row for each feature. Format 1 has only the first two.

    `edges` are the deciles, and `shares` what falls between them. `sizes` are
    every other decile of the values above 0, if these are not too few. `ceilings` give, for each of the
    `bins`, the most that it holds of ordinary traffic, whose mix changes from hour to hour.
    """

    edges: Table
    shares: Table
    sizes: Table = ()
    bins: tuple[tuple[int, ...], ...] = ()
    ceilings: Table = ()

    @classmethod
    def of(cls, benign_rows: np.ndarray) -> Baseline:
        """The rows are in the order in which they came."""
        sample = _thin(benign_rows, _SAMPLE_ROWS)
        edges = np.quantile(np.nan_to_num(sample), _DECILES, axis=0, method="lower").T
        ceilings = _OVER_USUAL * _histograms(sample)
        windows = np.array_split(benign_rows, np.clip(len(benign_rows) // WINDOW_ROWS, 1, _MOST_WINDOWS))
        for window in windows:
            np.maximum(ceilings, _OVER_LARGEST * _histograms(_thin(window, _SAMPLE_PER_WINDOW)), out=ceilings)
        return cls(
            tuple(map(tuple, edges.tolist())),
            tuple(map(tuple, np.round(_between(edges, sample), 5).tolist())),
            sizes=tuple(tuple(_sizes(column).tolist()) for column in sample.T),
            bins=tuple(tuple(np.flatnonzero(row).tolist()) for row in ceilings),
            ceilings=tuple(tuple(np.round(row[row > 0].clip(max=1), 4).tolist()) for row in ceilings),
        )

    @property
    def medians(self) -> list[float]:
        return [edges[len(edges) // 2] for edges in self.edges]

    @cached_property
    def varying(self) -> np.ndarray:
        return np.array([edges[0] < edges[-1] for edges in self.edges])

    def unfamiliar(self, rows: np.ndarray) -> np.ndarray:
        """For each feature, the share of rows that lies above its bin's ceiling. NaN for an empty column."""
        found = _histograms(rows)
        excess = (
            found - self._ceilings
            if self.bins
            else _between(np.array(self.edges), rows) - _OVER_DECILE * np.array(self.shares)
        )
        is_empty = found[:, _bin_of(np.float32(np.nan))] == 1
        return np.where(is_empty, np.nan, np.maximum(excess - _CHANCE, 0).sum(axis=1))

    def scale(self, feature: int, values: np.ndarray) -> float:
        """By how many powers of ten the values have moved, if small and large ones moved alike. Else 0."""
        edges, found = self.edges[feature], _sizes(values)
        usual = self.sizes[feature] if self.sizes else edges[::2] * (edges[0] > 0)
        if not len(usual) or not len(found):
            return 0.0
        powers = np.log10(found) - np.log10(usual)
        middle = float(np.median(powers))
        # The mix of traffic moves single deciles, by up to a hundred times. A flood makes all values one.
        departures = np.sort(np.abs(powers - middle)) / (abs(middle) or 1)
        is_alike = departures[2] < 0.2 and departures[3] < 0.45 if abs(middle) > 2.4 else departures[3] < 0.12
        is_flood = found[0] == found[-1] and usual[0] < usual[-1]
        return middle if is_alike and (powers * middle > 0).all() and not is_flood else 0.0

    def check(self, features: int) -> None:
        fits = [len(row) for row in self.edges] == [len(_DECILES)] * features
        fits &= [len(row) for row in self.shares] == [len(_DECILES) + 1] * features
        fits &= all(len(table) in (0, features) for table in (self.sizes, self.bins))
        fits &= list(map(len, self.bins)) == list(map(len, self.ceilings))
        fits &= all(0 <= place < _BINS for row in self.bins for place in row)
        fits &= all(len(row) in (0, len(_DECILES[::2])) and min(row, default=1) > 0 for row in self.sizes)
        require(fits, "its baseline does not fit the features")

    @cached_property
    def _ceilings(self) -> np.ndarray:
        table = np.zeros((len(self.edges), _BINS), np.float32)
        for row, bins, ceilings in zip(table, self.bins, self.ceilings, strict=True):
            row[list(bins)] = ceilings
        return table


def _thin(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]


def _bin_of(values: np.ndarray | np.float32) -> np.ndarray:
    with np.errstate(over="ignore"):
        # NaN and 0 each have a second form with a sign.
        cells = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
    return cells.view(np.uint32) >> _SHIFT


def _histograms(rows: np.ndarray) -> np.ndarray:
    places = _bin_of(rows) + _BINS * np.arange(rows.shape[1])
    counts = np.bincount(places.ravel("K"), minlength=_BINS * rows.shape[1])
    return counts.astype(np.float32).reshape(-1, _BINS) / len(rows)


def _between(edges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    rows = np.nan_to_num(rows)
    above = np.stack([(rows > edge).mean(axis=0) for edge in edges.T.astype(rows.dtype)], axis=1)
    return -np.diff(above, axis=1, prepend=1, append=0)


def _sizes(values: np.ndarray) -> np.ndarray:
    positive = values[(values > 0) & (values < np.inf)]
    return (
        np.quantile(positive, _DECILES[::2], method="lower")
        if len(positive) >= _FEWEST_POSITIVE
        else positive[:0]
    )
