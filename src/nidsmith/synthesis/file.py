"""A fitted synthesizer as a file, in the container that models have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError, ModelFileError, TrainingError
from nidsmith.files import PathLike, write_bytes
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


@dataclass(frozen=True)
class _SynthesizerManifest(Record):
    method: dict[str, Any]
    class_name: str
    benign: str
    real_rows: int
    flow_schema: Schema
    layout: Layout


def require_savable(method: Synthesizer) -> None:
    if method.name not in METHODS or type(method) is not type(synthesizer(method.name)) or not method.repair:
        raise InputError(f"Only nidsmith's own methods can be saved without pickle: {', '.join(METHODS)}.")


def write_fitted(fitted: Fitted, path: PathLike) -> None:
    method, domain, like = fitted.method, fitted.domain, fitted.template
    require_savable(method)
    settings = {name: value for name, value in vars(method).items() if name != "repair"}
    manifest = _SynthesizerManifest(
        {"name": method.name, **settings},
        like.classes[0],
        like.benign,
        fitted.real_rows,
        domain.schema,
        like.layout,
    )
    arrays = {f"values{index}": values for index, values in enumerate(domain.values)}
    arrays |= {"always_finite": domain.always_finite, **fitted.arrays}
    write_bytes(path, SYNTHESIZER_FILE.pack(to_plain(manifest), arrays))


def read_fitted(path: PathLike) -> Fitted:
    """Nothing in the file is run, and every index is checked before use."""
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
