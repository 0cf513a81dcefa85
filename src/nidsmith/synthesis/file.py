"""A fitted synthesizer as a file, in the container that models have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nidsmith import progress
from nidsmith.errors import InputError, ModelFileError, TrainingError
from nidsmith.files import PathLike, write_bytes
from nidsmith.io.restore import to_input_frame
from nidsmith.model.container import Arrays, Container
from nidsmith.model.scorer import require
from nidsmith.records import Record, parse, to_plain
from nidsmith.schema.schema import Schema
from nidsmith.synthesis.base import LABEL, Fitted, Synthesizer
from nidsmith.synthesis.checks import checked
from nidsmith.synthesis.domain import Domain
from nidsmith.synthesis.registry import METHODS, synthesizer
from nidsmith.table.flows import Flows, make_tags
from nidsmith.table.layout import Layout

SYNTHESIZER_FILE = Container("synthesizer", 1, "nidsmith synth --save")
MAX_ROWS = 100_000_000
MAX_ROWS_IN_MEMORY = 5_000_000
PART_ROWS = 200_000


@dataclass(frozen=True)
class _SynthesizerManifest(Record):
    method: dict[str, Any]
    class_name: str
    benign: str
    real_rows: int
    flow_schema: Schema
    layout: Layout


@dataclass(frozen=True, repr=False)
class SavedSynthesizer:
    """A fitted method that gives tables in the columns, order and units of the one it learnt from."""

    fitted: Fitted

    def __repr__(self) -> str:
        return f"SavedSynthesizer({self.method}, class {self.class_name!r})"

    @property
    def class_name(self) -> str:
        return self.fitted.class_name

    @property
    def method(self) -> str:
        return self.fitted.method.name

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        """The rows that `synth` gave with this seed. Another seed gives others."""
        check_count(rows, least=0, to_file=False)
        return pl.concat(self.parts(rows, seed), how="vertical_relaxed")

    def parts(self, rows: int, seed: int = 0) -> Iterator[pl.DataFrame]:
        """The same rows as a stream, for more than memory holds."""
        if seed < 0:
            raise InputError(f"The seed is {seed}, but must be 0 or more.")
        with progress.task("Making rows", rows) as advance:
            for number, start in enumerate(range(0, max(rows, 1), PART_ROWS)):
                part = self.fitted.sample(min(PART_ROWS, rows - start), seed + (number << 32))
                yield to_input_frame(part)
                advance(len(part))


def check_count(rows: int, least: int, to_file: bool) -> None:
    most, where = (MAX_ROWS, "") if to_file else (MAX_ROWS_IN_MEMORY, " without a file")
    if not least <= rows <= most:
        raise InputError(f"--rows is {rows:,}, but must be from {least} to {most:,}{where}.")


def load_synthesizer(path: PathLike) -> SavedSynthesizer:
    """Open what `synth(..., save=path)` wrote. Nothing in it is run, and every index is checked first."""
    return SavedSynthesizer(read_fitted(path))


def require_savable(method: Synthesizer) -> None:
    if method.name not in METHODS or type(method) is not type(synthesizer(method.name)) or not method.repair:
        raise InputError(f"Only nidsmith's own methods can be saved without pickle: {', '.join(METHODS)}.")


def write_fitted(fitted: Fitted, path: PathLike) -> None:
    method, domain, like = fitted.method, fitted.domain, fitted.template
    require_savable(method)
    settings = {name: value for name, value in vars(method).items() if name != "repair"}
    manifest = _SynthesizerManifest(
        {"name": method.name, **settings},
        fitted.class_name,
        like.benign,
        fitted.real_rows,
        domain.schema,
        like.layout,
    )
    arrays = {f"values{index}": values for index, values in enumerate(domain.values)}
    arrays |= {"always_finite": domain.always_finite, **fitted.arrays}
    write_bytes(path, SYNTHESIZER_FILE.pack(to_plain(manifest), arrays))


def read_fitted(path: PathLike) -> Fitted:
    return SYNTHESIZER_FILE.load(path, _build)


def _build(content: Any, arrays: Arrays) -> Fitted:
    manifest = parse(_SynthesizerManifest, content, "its manifest")
    schema, method = manifest.flow_schema, synthesizer(manifest.method)
    require(schema.names[-1:] == (LABEL,) and schema[LABEL].kind == "category", "it has no labels")
    values = tuple(checked(arrays, f"values{index}", np.float64, None) for index in range(len(schema.names)))
    ordered = (np.isfinite(seen).all() and (seen[1:] > seen[:-1]).all() for seen in values)
    require(all(ordered), "a feature's values are out of order")
    domain = Domain(schema, values, checked(arrays, "always_finite", np.bool_, len(values)))
    own = replace(schema, features=schema.features[:-1])
    tags = make_tags(1, [manifest.class_name])
    template = Flows(own, pl.DataFrame(), tags, manifest.benign, layout=manifest.layout)
    fitted = Fitted(method, template, manifest.real_rows, domain, arrays, method.proposer(domain, arrays))
    try:
        fitted.sample(1)
    except TrainingError:
        raise ModelFileError("it makes no valid row") from None
    return fitted
