"""Generators and imbalanced-learn samplers that users bring. Their rows are repaired as ours are."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import Parameter, signature
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from nidsmith.choices import seeded_copy
from nidsmith.errors import TrainingError
from nidsmith.model.container import Arrays
from nidsmith.synthesis.base import Proposer, Synthesizer
from nidsmith.synthesis.domain import Domain
from nidsmith.table.flows import Flows, concat, make_tags
from nidsmith.table.keys import row_keys

_SMOTE_NEIGHBOURS = 5


@dataclass(frozen=True)
class OwnGenerator(Synthesizer):
    """An object with `fit(rows)` and `sample(count)`. A copy of it learns each class, from an array.

    Either method is given `seed` or `random_state` if it takes one.
    """

    generator: Any = field(default=None, hash=False)

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.generator).__name__

    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        return {"rows": rows, "seed": np.array(seed)}

    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        rows, labels, seed = _filled(arrays["rows"][:, :-1]), arrays["rows"][:, -1], int(arrays["seed"])
        fitted, lock = seeded_copy(self.generator, seed), Lock()
        with _blaming(self.name, f"learn from {len(rows):,} rows"):
            wants_labels = (
                getattr(signature(fitted.fit).parameters.get("y"), "default", None) is Parameter.empty
            )
            _seeded_call(fitted.fit, seed, rows, *[np.zeros(len(rows), int)] * wants_labels)

        def propose(count: int, rng: np.random.Generator) -> np.ndarray:
            own_seed = int(rng.integers(2**31))
            with lock, _blaming(self.name, f"give {count:,} rows of {rows.shape[1]} numbers"):
                # With a fixed state, every call would give the same rows.
                if isinstance(getattr(fitted, "random_state", None), int):
                    fitted.random_state = own_seed
                made = _seeded_call(fitted.sample, own_seed, count)
                # A Gaussian mixture gives its components too.
                made = np.asarray(made[0] if isinstance(made, tuple) else made, np.float64)
                if made.shape != (count, rows.shape[1]):
                    raise ValueError(f"sample gave the shape {made.shape}")
            return np.column_stack([made, rng.choice(labels, count)])

        return propose


def resampled(
    sampler: Any, flows: Flows, added: Mapping[str, int] | None, seed: int
) -> tuple[Flows, np.ndarray]:
    """The rows that `sampler.fit_resample` adds to `flows`, and the mask of those that it takes away.

    An over-sampler whose strategy is "auto" adds `added` rows to those classes, if given. It passes over
    classes that are too small for its neighbours, which would otherwise stop it.
    """
    copy, counts = seeded_copy(sampler, seed), flows.class_counts()
    real, classes = flows.to_array(), flows.classes.to_numpy().astype(str)
    rows = _filled(real)
    strategy = getattr(copy, "sampling_strategy", None)
    if strategy == "auto" and getattr(copy, "_sampling_type", "over-sampling") == "over-sampling":
        wanted = (
            {name: max(counts.values()) - count for name, count in counts.items()} if added is None else added
        )
        enough = (name for name in wanted if wanted[name] and counts.get(name, 0) > _neighbours(copy))
        copy.sampling_strategy = {name: counts[name] + wanted[name] for name in enough}
    with _blaming(type(sampler).__name__, f"resample the classes {counts}"):
        new_rows, new_classes = copy.fit_resample(rows.copy(), classes)
        new_rows, new_classes = np.asarray(new_rows, np.float64), np.asarray(new_classes).astype(str)
        before, after = _numbered(rows, classes), _numbered(new_rows, new_classes)
    is_new = ~after.is_in(before.implode()).to_numpy()
    parts = [flows.take(np.arange(0))]
    for name in counts:
        made = np.asfortranarray(new_rows[is_new & (new_classes == name)])
        if len(made):
            made = made[Domain.of(flows.schema, real[classes == name]).mend(made)]
            like = flows.take(np.full(len(made), (classes == name).argmax())).with_rows(made, "synthetic")
            parts.append(replace(like, tags=make_tags(len(made), like.classes, origin="synthetic")))
    return concat(parts), ~before.is_in(after.implode()).to_numpy()


def _neighbours(sampler: Any) -> int:
    if hasattr(sampler, "smote"):
        return _neighbours(sampler.smote) if sampler.smote else _SMOTE_NEIGHBOURS
    count = getattr(sampler, "k_neighbors", getattr(sampler, "n_neighbors", 0))
    return int(getattr(count, "n_neighbors", count))


def _numbered(rows: np.ndarray, classes: np.ndarray) -> pl.Series:
    """A key for each row, which tells the second copy of a row from the first."""
    table = pl.DataFrame({"row": row_keys(rows), "class": classes})
    return table.select(pl.struct("row", "class", copy=pl.int_range(pl.len()).over("row", "class")).hash())[
        :, 0
    ]


def _filled(rows: np.ndarray) -> np.ndarray:
    """Few libraries take NaN or infinity, so a column's median stands in."""
    known = np.isfinite(rows)
    filled = np.array(rows, order="C")
    for index in np.flatnonzero(~known.all(axis=0)):
        own = known[:, index]
        filled[~own, index] = np.median(rows[own, index]) if own.any() else 0.0
    return filled


def _seeded_call(method: Callable[..., Any], seed: int, *arguments: Any) -> Any:
    return method(
        *arguments, **dict.fromkeys(signature(method).parameters.keys() & {"seed", "random_state"}, seed)
    )


@contextmanager
def _blaming(name: str, task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise TrainingError(
            f"{name} failed to {task} ({type(error).__name__}: {error!s:.300}). Check its settings."
        ) from error
