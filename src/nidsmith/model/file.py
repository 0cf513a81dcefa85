"""model.nids: a safetensors file, with arrays in its body and one versioned JSON manifest in its header."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nidsmith.files import PathLike, write_bytes
from nidsmith.model.baseline import Baseline
from nidsmith.model.container import Arrays, Container
from nidsmith.model.episode_part import EpisodePart
from nidsmith.model.model import Head, HeadRole, Model
from nidsmith.model.provenance import Provenance
from nidsmith.model.scorer import Scorer, require, require_array, scorer_type
from nidsmith.records import Record, parse, to_plain
from nidsmith.schema.builtin import with_own_relations_declared
from nidsmith.schema.schema import Schema
from nidsmith.schema.threat import ThreatModel

# Format 2 only adds to format 1, and each new member has a default that keeps the old behaviour.
FORMAT_VERSION = 2
MODEL_FILE = Container("model", FORMAT_VERSION, "nidsmith train")


@dataclass(frozen=True)
class _HeadEntry(Record):
    name: str
    role: HeadRole
    scorer: str
    threshold: float
    share: float
    abstains_without: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Manifest(Record):
    flow_schema: Schema
    classes: tuple[str, ...]
    heads: tuple[_HeadEntry, ...]
    namer: str | None
    class_margins: tuple[float, ...]
    baseline: Baseline
    provenance: Provenance
    threat_model: ThreatModel | None = None
    episode_classes: dict[str, tuple[str, ...]] = field(default_factory=dict)


def save_model(model: Model, path: PathLike) -> None:
    parts = {f"head{index}": head.scorer for index, head in enumerate(model.heads)}
    if model.namer is not None:
        parts["namer"] = model.namer
    arrays = {
        f"{part}.{name}": array for part, scorer in parts.items() for name, array in scorer.arrays().items()
    }
    arrays["fitted_keys"] = model.fitted_keys
    arrays |= model.episodes.arrays() if model.episodes else {}
    manifest = _Manifest(
        model.schema,
        model.classes,
        tuple(
            _HeadEntry(h.name, h.role, h.scorer.kind, h.threshold, h.share, h.abstains_without)
            for h in model.heads
        ),
        None if model.namer is None else model.namer.kind,
        model.class_margins,
        model.baseline,
        model.provenance,
        model.threat_model,
        model.episodes.namer.by_head if model.episodes else {},
    )
    write_bytes(path, MODEL_FILE.pack(to_plain(manifest), arrays), private=model.episodes is not None)


def load_model(model: PathLike | Model) -> Model:
    """Open a saved model. Nothing in it is run, and every index is checked before use."""
    return model if isinstance(model, Model) else MODEL_FILE.load(model, _build)


def _build(content: Any, arrays: Arrays) -> Model:
    manifest = parse(_Manifest, content, "its manifest")
    features, classes = len(manifest.flow_schema.features), len(manifest.classes)

    def scorer(part: str, kind: str) -> Scorer:
        own = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{part}.")}
        return scorer_type(kind).from_arrays(own, features)

    require(features and classes and manifest.heads, "it has no features, classes or heads")
    require(len(set(manifest.classes)) == classes, "it lists a class twice")
    heads = tuple(
        Head(
            entry.name,
            entry.role,
            scorer(f"head{index}", entry.scorer),
            entry.threshold,
            entry.share,
            entry.abstains_without,
        )
        for index, entry in enumerate(manifest.heads)
    )
    namer = None if manifest.namer is None else scorer("namer", manifest.namer)
    episodes = None
    if by_head := manifest.episode_classes:
        episodes = EpisodePart.checked(arrays, scorer("episode_namer", "trees"), by_head)
    staged = episodes.classes if episodes else ()
    require(set(staged) <= set(manifest.classes[1:]), "an episode has no class")
    require(all(head.name in by_head for head in heads if head.role == "episode"), "a head has no episodes")
    # The classes that labelled rows taught come first, and some of them may be episodes' too.
    taught = range(max(classes - len(staged), 1), classes + 1)
    require(all(head.scorer.outputs in (1, *taught) for head in heads), "a head does not fit the classes")
    require(
        all(0 <= at < features for head in heads for at in head.abstains_without), "a head reads no feature"
    )
    named = namer.outputs if namer else max(heads[0].scorer.outputs - 1, 1)
    needs_none = all(head.role in ("novelty", "episode") for head in heads)
    require(named + 1 in taught or needs_none, "it cannot name its classes")
    require(len(manifest.class_margins) == classes - 1, "its thresholds do not fit the classes")
    numbers = [*manifest.class_margins, *(head.share for head in heads)]
    require(all(0 <= number < math.inf for number in numbers), "a margin or share is out of range")
    require(heads[0].share > 0, "its first head has no share of the budget")
    require(all(math.isfinite(head.threshold) for head in heads), "a threshold is not a number")
    manifest.baseline.check(features)
    calibration = manifest.provenance.calibration
    require(
        0 < calibration.false_alarms < 1 and calibration.benign_rows > 0, "its calibration is out of range"
    )
    keys = arrays.get("fitted_keys", np.zeros(0))
    require_array("fitted_keys", keys, np.uint64, None)
    return Model(
        with_own_relations_declared(manifest.flow_schema),
        manifest.classes,
        heads,
        namer,
        manifest.class_margins,
        manifest.baseline,
        manifest.provenance,
        keys,
        manifest.threat_model,
        episodes,
    )
