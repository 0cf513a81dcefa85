"""The contract of a synthesizer: a method only proposes rows; count, label and validity are kept here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError, TrainingError
from nidsmith.executors import open_executor
from nidsmith.model.container import Arrays
from nidsmith.records import Record
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import is_valid, repair
from nidsmith.synthesis.domain import Domain
from nidsmith.table.arrays import to_frame, with_categories
from nidsmith.table.flows import Flows, make_tags

# Gives that many rows, in the order and codes of the schema. Called from several threads.
Proposer = Callable[[int, np.random.Generator], np.ndarray]

# More rows than this teach a synthesizer little, and would make its cost grow with the table.
MAX_FITTED_ROWS = 10_000
CHUNK_ROWS = 8000
_FAIR_TRIAL = 256
# A class may group several of the file's labels. The label then travels as one more feature.
LABEL = "\0label"


@dataclass(frozen=True)
class Synthesizer(Record, ABC):
    """A method and its settings. With `repair` off, proposals come out as they are, valid or not."""

    repair: bool = True

    name: ClassVar[str]
    min_rows: ClassVar[int] = 1
    # What a saved file gives away.
    keeps: ClassVar[str] = "the real rows themselves"

    def fit(self, flows: Flows, seed: int = 0) -> Fitted:
        """Learn from the observed rows of `flows`, which are all of one class."""
        real = flows.observed()
        if len(real) < self.min_rows:
            raise InputError(
                f"{self.name} needs at least {self.min_rows} rows to learn from, not {len(real)}."
            )
        if real.classes.n_unique() > 1:
            raise InputError(f"A synthesizer learns one class, but was given {list(real.class_counts())}.")
        if (count := len(real)) > MAX_FITTED_ROWS:
            real = real.take(np.random.default_rng(seed).choice(len(real), MAX_FITTED_ROWS, replace=False))
        features = real.features.with_columns(real.tags["label"].alias(LABEL))
        labelled = replace(real.schema, features=(*real.schema.features, Feature(LABEL, "category")))
        schema = with_categories(labelled, features)
        rows = self._usable(schema, replace(real, features=features).to_array(schema))
        domain = Domain.of(schema, rows)
        with progress.task(f"Fitting {self.name}"):
            arrays = self._learn(domain, rows, seed)
        return Fitted(self, real.take(np.arange(1)), count, domain, arrays, self.proposer(domain, arrays))

    def _usable(self, schema: Schema, rows: np.ndarray) -> np.ndarray:
        """Without the meter's faults, such as infinite rates, unless they are most of the class."""
        sound = ~np.isinf(rows).any(axis=1)
        if self.repair:
            sound &= is_valid(schema, rows)
        kept = rows[sound] if sound.mean() >= 0.5 else rows
        return repair(schema, kept) if self.repair else np.asfortranarray(kept)

    @abstractmethod
    def _learn(self, domain: Domain, rows: np.ndarray, seed: int) -> Arrays:
        """All that `proposer` needs, which is also what a file keeps."""

    @abstractmethod
    def proposer(self, domain: Domain, arrays: Arrays) -> Proposer:
        """Raises ModelFileError unless the arrays, which may come from a file, are safe to run."""


@dataclass(frozen=True, eq=False)
class Fitted:
    method: Synthesizer
    template: Flows
    real_rows: int
    domain: Domain
    arrays: Arrays
    propose: Proposer

    @property
    def class_name(self) -> str:
        return self.template.classes[0]

    def sample(self, count: int, seed: int = 0) -> Flows:
        """Exactly `count` rows of the class, marked as synthetic."""
        if count < 0:
            raise InputError(f"Cannot make {count} rows: ask for 0 or more.")
        chunks = max(1, -(-count // CHUNK_ROWS))

        rows = np.empty((count, len(self.domain.values)), order="F")

        def make(number: int) -> None:
            start, end = count * number // chunks, count * (number + 1) // chunks
            rows[start:end] = self._chunk(end - start, np.random.default_rng([seed, number]))

        with open_executor() as pool:
            list(pool.map(make, range(chunks)) if chunks > 1 else map(make, range(chunks)))
        features = self._frame(rows)
        classes = self.template.classes.new_from_index(0, count)
        return replace(
            self.template,
            features=features.drop(LABEL),
            tags=make_tags(count, classes, features[LABEL], origin="synthetic"),
            extras=pl.DataFrame(),
            endpoints=pl.DataFrame(),
            notes=(),
        )

    def _chunk(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not count:
            return np.empty((0, len(self.domain.values)))
        rows = np.asfortranarray(self.propose(count, rng), np.float64)
        if not self.method.repair:
            return rows
        # Repair suffices for the built-in relations. Others may undo one another, or divide by zero.
        valid = self.domain.mend(rows)
        good, bad = np.flatnonzero(valid), np.flatnonzero(~valid)
        if not len(good) and count < _FAIR_TRIAL:
            return self._chunk(_FAIR_TRIAL, rng)[:count]
        if not len(good):
            raise TrainingError(
                f"{self.method.name} made no valid row. Check that the schema's relations, applied in "
                "order, can all hold at once."
            )
        rows[bad] = rows[np.resize(good, len(bad))]
        return rows

    def _frame(self, rows: np.ndarray) -> pl.DataFrame:
        """Numbers stay floats, as the reader gives them, so that nothing is copied."""
        schema = self.domain.schema
        named = [index for index, feature in enumerate(schema.features) if feature.kind == "category"]
        texts = to_frame(
            Schema(schema.meter, tuple(schema.features[index] for index in named)), rows[:, named]
        )
        return pl.from_numpy(rows, list(schema.names), orient="row").with_columns(texts)
