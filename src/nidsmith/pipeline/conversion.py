"""A classifier that the user fitted, as a Model that gives its verdicts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nidsmith.errors import InputError
from nidsmith.io.load import Data, ReadOptions, as_items, stream_flows
from nidsmith.io.streams import is_pipe
from nidsmith.model.baseline import Baseline
from nidsmith.model.file import load_model
from nidsmith.model.model import Head, Model
from nidsmith.model.own.conversion import NO_TREES, ClassTrees, InMemory
from nidsmith.model.own.families import UnconvertibleError, family_of
from nidsmith.model.provenance import Calibration, Provenance, library_versions
from nidsmith.model.scorer import Scorer
from nidsmith.model.settings import DEFAULT_FALSE_ALARMS, OWN, TrainingSettings
from nidsmith.robustness.foreign import ForeignTarget, dtypes_of
from nidsmith.table.flows import Flows
from nidsmith.table.keys import fingerprint, row_keys
from nidsmith.table.sampling import sample_stream

_CHECKED_ROWS = 2000
_STRAY_VERDICTS = 0.001
# Parts a tie between two classes from the rounding of a sum.
_TIE = 1e-9
# Spreads a difference of two shares, from -1 to 1, over a useful range of log-odds.
_SHARE_SCALE = 4.0
_UNNAMED = (
    "Its answers are not the table's class names, so go by detection and false alarms, not by F1. "
    "nidsmith.convert(classifier, rows, classes=[...]) names them."
)


def is_ours(model: Any) -> bool:
    return isinstance(model, str | os.PathLike | Model)


def model_for(model: Any, data: Data, options: ReadOptions) -> tuple[Model, tuple[str, ...]]:
    """The Model of a path, a Model or a fitted classifier, with notes. For the last, `data` is read first."""
    if is_ours(model):
        return load_model(model), ()
    if any(is_pipe(item) or hasattr(item, "read") for item in as_items(data)):
        raise InputError(
            "A pipe or an open file can be read only once, and a classifier of your own needs a look at the "
            "rows first. Make a Model of it with nidsmith.convert(classifier, rows), and pass that."
        )
    converted = as_model(model, sample_of(data, options), dtypes_of(data))
    return converted, converted.provenance.steps


def sample_of(data: Data, options: ReadOptions) -> Flows:
    return sample_stream(stream_flows(data, options), 0).with_own_categories()


def as_model(
    classifier: Any,
    flows: Flows,
    dtypes: dict[str, Any],
    names: Sequence[str] | None = None,
    seen: bool = False,
) -> Model:
    """`names` are those of its classes, in its own order. With `seen`, it was fitted on `flows`."""
    kind, rows = type(classifier).__name__, flows.to_array()
    # Many classifiers refuse what their trees, once converted, can score.
    sound = np.isfinite(rows).all(axis=1)
    kept = np.flatnonzero(sound if sound.any() else ~sound)
    some = flows.take(kept[:: 1 + len(kept) // _CHECKED_ROWS])
    target = ForeignTarget(classifier, flows.take(kept), dtypes, names)
    attacks = [index for index, option in enumerate(target.options) if option not in target.harmless]
    classes = _class_names(target, attacks, flows)
    checked = some.to_array(), np.arange(len(kept))[:: 1 + len(kept) // _CHECKED_ROWS]
    alerts = target.alerts(*checked)
    try:
        heads, namer = _tree_heads(classifier, target, attacks, classes, checked)
        margins = np.max([head.log_odds(checked[0]) - head.threshold for head in heads], axis=0)
        if ((margins > 0) != alerts).mean() > _STRAY_VERDICTS:
            raise UnconvertibleError("its verdict is not always its likeliest class")
        step = f"Converted the {kind} to trees that give its own verdicts."
    except UnconvertibleError as reason:
        target.input.require_features_only()
        scorer = InMemory(partial(_shares, target, attacks), len(classes), kind, str(reason))
        heads, namer = (Head("main", "main", scorer),), None
        step = f"The {kind} scores in memory. It cannot be saved or proved, because {reason}."
    is_benign = some.is_class(some.benign)
    benign = is_benign if is_benign.any() else ~alerts | alerts.all()
    rate = float(np.clip(alerts[benign].mean(), DEFAULT_FALSE_ALARMS, 0.5))
    # Where several labels of one class are told apart, they are the classes.
    own_labels = {name: name for name in classes[1:] if target.class_of.get(name, name) != name}
    has_numbers = any(
        name not in target.class_of.values() and not isinstance(target.options[index], str)
        for name, index in zip(classes[1:], attacks, strict=True)
    )
    provenance = Provenance(
        TrainingSettings(classifier if hasattr(classifier, "fit") else OWN + kind, rate),
        Calibration(rate, int(benign.sum()), int(alerts[benign].sum())),
        {name: flows.class_counts().get(name, 0) for name in classes},
        fingerprint(rows),
        replace(flows.layout, classes=flows.layout.classes | own_labels),
        (step, *target.notes, *[_UNNAMED] * has_numbers),
        library_versions(),
    )
    keys = np.unique(row_keys(rows)) if seen else np.ones(1, np.uint64)
    no_margins = (0.0,) * len(attacks)
    return Model(
        flows.schema, classes, heads, namer, no_margins, Baseline.of(checked[0][benign]), provenance, keys
    )


def as_trees(classifier: Any, flows: Flows, dtypes: dict[str, Any]) -> tuple[Model | None, list[str]]:
    """The classifier as a Model that can be proved, or a note on why there is none."""
    try:
        model = as_model(classifier, flows, dtypes)
    except InputError as error:
        return None, [f"Nothing is proved. {error}"]
    scorer = model.heads[0].scorer
    if isinstance(scorer, InMemory):
        return None, [f"Nothing is proved of the {scorer.name}, because {scorer.reason}."]
    return model, []


def _class_names(target: ForeignTarget, attacks: list[int], flows: Flows) -> tuple[str, ...]:
    if not attacks:
        raise InputError("The model gave only its harmless answer, and does not list its classes_. Add them.")
    labels = [target.labels[index] for index in attacks]
    classes = [target.class_of.get(label, label) for label in labels]
    if not target.gives_names and len(labels) == 1 and not isinstance(target.options[attacks[0]], str):
        found = [name for name in flows.class_counts() if name != flows.benign]
        return flows.benign, found[0] if len(found) == 1 else "Attack"
    return flows.benign, *(classes if len({flows.benign, *classes}) > len(classes) else labels)


def _tree_heads(
    classifier: Any,
    target: ForeignTarget,
    attacks: list[int],
    classes: tuple[str, ...],
    checked: tuple[Any, Any],
) -> tuple[tuple[Head, ...], Scorer | None]:
    """It alerts where some attack class outscores the benign one. So each gets a provable head."""
    classifier = getattr(classifier, "best_estimator_", classifier)
    if family_of(classifier) is None:
        raise UnconvertibleError(NO_TREES)
    if len(target.harmless) > 1:
        raise UnconvertibleError("it has several harmless classes")
    columns, scales = target.input.plain_numbers()
    found = ClassTrees.of(classifier, checked[0][:, columns] / scales, target.probabilities(*checked))
    trees = [
        tree._replace(feature=columns[read], threshold=tree.threshold * scales[read])
        for tree in found.trees
        for read in [tree.feature.clip(0)]
    ]
    found, unit = replace(found, trees=trees), np.eye(len(target.options))
    benign = target.options.index(target.harmless[0])

    def head(name: str, attack: int) -> Head:
        lead = (unit[:, [attack]] - unit[:, [benign]]) * (1.0 if found.boosted else _SHARE_SCALE)
        matrix = lead if found.boosted or len(attacks) > 1 else unit[:, [benign, attack]]
        # Of two equal classes, the first wins.
        return Head(name, "main", found.mixed(matrix), _TIE * np.sign(attack - benign), 1 / len(attacks))

    heads = tuple(map(head, classes[1:], attacks, strict=True))
    namer = found.mixed(unit[:, attacks]) if len(attacks) > 1 else None
    return heads, namer


def _shares(target: ForeignTarget, attacks: list[int], rows: np.ndarray) -> np.ndarray:
    """Class probabilities that put the benign class below a half just where the classifier alerts."""
    asked = rows.astype(np.float64), np.zeros(len(rows), int)
    answers, strength = target.answers(*asked), np.abs(target.scores(*asked)).clip(1e-6, 25)
    named = answers[:, None] == np.array([target.options[index] for index in attacks])
    benign = 1 / (1 + np.exp(np.where(named.any(axis=1), strength, -strength)))
    by_class = (named + _TIE) / (named + _TIE).sum(axis=1, keepdims=True)
    return np.column_stack([benign, (1 - benign)[:, None] * by_class])
