"""The worst case of attack rows, for heads whose score only rises or only falls with each feature."""

from dataclasses import dataclass, replace

import numpy as np

from nidsmith.detectors.examples import Examples
from nidsmith.robustness.perturbations import PerturbationSet
from nidsmith.schema.causes import set_aside
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import UNLIMITED, Amount, ThreatModel

_LARGEST = 1e30


def narrowing(threat_model: ThreatModel, schema: Schema) -> list[ThreatModel]:
    """The threat model, and weaker attackers to hold out against where it cannot be withstood.

    The second has no unlimited amounts, so that one who owns both ends leaves the replies alone. The third
    only sets what costs nothing, such as the port and the window.
    """

    def limited(amounts: dict[str, Amount]) -> dict[str, Amount]:
        return {name: amount for name, amount in amounts.items() if amount not in (UNLIMITED, np.inf)}

    bounded = [replace(e, grow=limited(e.grow), shrink=limited(e.shrink)) for e in threat_model.allow]
    # A category that every role may set, such as a connection's state, spells out its flags.
    free = [
        replace(
            e, grow={}, shrink={}, free=tuple(n for n in e.free if e.roles or schema[n].kind != "category")
        )
        for e in bounded
    ]
    steps = [replace(threat_model, allow=tuple(allow)) for allow in (threat_model.allow, bounded, free)]
    return [step for number, step in enumerate(steps) if step not in steps[:number]]


def allowed_for(attacks: Examples, threat_model: ThreatModel) -> PerturbationSet:
    classes = np.array(attacks.classes, object)[attacks.labels]
    return PerturbationSet.of(attacks.schema, threat_model, classes, attacks.rows)


@dataclass(frozen=True, eq=False)
class Corners:
    """A guard reads `frozen` features as they are, and others as `rising` or `falling` with its score.

    `low` and `high` are attackers by rows by features, for each attacker of `narrowing`.
    """

    low: np.ndarray
    high: np.ndarray
    frozen: np.ndarray
    rising: np.ndarray
    falling: np.ndarray

    @classmethod
    def of(cls, attacks: Examples, threat_model: ThreatModel) -> Corners:
        schema = attacks.schema
        sets = [allowed_for(attacks, step) for step in narrowing(threat_model, schema)]
        low, high = (np.repeat(attacks.rows[None], len(sets), axis=0) for _ in range(2))
        for least, most, allowed in zip(low, high, sets, strict=True):
            with np.errstate(over="ignore"):
                least[:, allowed.movable], most[:, allowed.movable] = allowed.low, allowed.high
        # What describes only the lab would raise false alarms elsewhere. Limits mark what the peer must do.
        limited = {name for entry in threat_model.allow for name in (*entry.grow, *entry.shrink)}
        read = ~np.isin(schema.names, list(set_aside(schema).keys() - limited))
        moves = np.isin(np.arange(len(read)), sets[0].movable)
        least, most = np.array([feature.bounds for feature in schema.features]).T
        bounded = (low > least).any(axis=(0, 1)), (high < most).any(axis=(0, 1))
        masks = [read & ~moves, *(read & moves & side for side in bounded)]
        return cls(low, high, *map(np.flatnonzero, masks))

    @property
    def columns(self) -> np.ndarray:
        return np.concatenate([self.frozen, self.rising, self.falling])

    def reading(self, features: np.ndarray) -> Corners:
        kept = (np.intersect1d(own, features) for own in (self.frozen, self.rising, self.falling))
        return Corners(self.low, self.high, *kept)

    def worst(self, attackers: np.ndarray) -> np.ndarray:
        """The `columns` of each row at its worst, within the reach of the attacker given for it."""
        low, high = (ends[attackers, np.arange(len(attackers))] for ends in (self.low, self.high))
        return self._cells(low, high)

    def plain(self, rows: np.ndarray) -> np.ndarray:
        return self._cells(rows, rows)

    def _cells(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        bounded = np.hstack([low[:, self.rising], high[:, self.falling]])
        return np.hstack([low[:, self.frozen], as_numbers(bounded)])


def as_numbers(cells: np.ndarray) -> np.ndarray:
    """An empty cell counts as 0, as it does in a tree that was fitted on none."""
    return np.clip(np.nan_to_num(cells), -_LARGEST, _LARGEST)
