"""A tree model as an ONNX graph that decides as `Model.judge` does. Needs the `onnx` extra."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nidsmith.model.episode_part import EpisodeNamer
from nidsmith.model.model import Model
from nidsmith.model.scorer import Scorer, attack_log_odds
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.schema.feature import Feature

_ML = "ai.onnx.ml"
# The first set of ML operators whose trees add up in float64, as ours do.
_OPSETS = {"": 21, _ML: 5}
_OUTPUTS = {"alert": TensorProto.BOOL, "score": TensorProto.DOUBLE, "class": TensorProto.STRING}
# A runtime adds the leaves in its own order. This keeps a tie with the first class, in any order.
_TIE_STEP = 1e-12


class _Graph:
    """Calling it adds a node. Text names another node's output, and anything else becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, kind: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self("Constant", value=_tensor(each)) for each in inputs]
        out = out or f"nidsmith/{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [out], **attributes))
        return out


def _tensor(values: Any) -> onnx.TensorProto:
    return numpy_helper.from_array(np.asarray(values))


def input_name(feature: Feature) -> str:
    """The feature's name, unless an output has it."""
    return f"input/{feature.name}" if feature.name in _OUTPUTS else feature.name


def to_onnx(model: Model, inputs: Mapping[Feature, str], notes: str) -> onnx.ModelProto:
    """`inputs` describes each feature that the trees read. Only trees and thresholds are written."""
    graph = _Graph()
    columns = [graph("Unsqueeze", _number(graph, feature), [1]) for feature in inputs]
    rows = graph("Cast", graph("Concat", *columns, axis=1), to=TensorProto.DOUBLE)
    places = np.zeros(len(model.schema.features), np.int64)
    places[[model.schema.index[feature.name] for feature in inputs]] = range(len(inputs))
    _judge(graph, model, lambda scorer: _trees(graph, scorer, rows, places))
    described = [
        helper.make_tensor_value_info(
            input_name(feature),
            TensorProto.STRING if feature.kind == "category" else TensorProto.FLOAT,
            ["flows"],
            text,
        )
        for feature, text in inputs.items()
    ]
    outputs = [helper.make_tensor_value_info(name, kind, ["flows"]) for name, kind in _OUTPUTS.items()]
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "nidsmith", described, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="nidsmith",
        doc_string=notes,
    )
    facts = {"meter": model.schema.meter, "classes": model.verdict_names, "threshold": model.threshold}
    helper.set_model_props(exported, {name: json.dumps(value) for name, value in facts.items()})
    return exported


def _number(graph: _Graph, feature: Feature) -> str:
    """A category becomes its code, or NaN if the model does not know it."""
    if feature.kind != "category":
        return input_name(feature)
    codes: dict[str, Any] = {
        "keys_strings": feature.values,
        "values_floats": map(float, range(len(feature.values))),
    }
    return graph("LabelEncoder", input_name(feature), domain=_ML, default_float=np.nan, **codes)


def _judge(graph: _Graph, model: Model, predict: Callable[[Any], str]) -> None:
    outputs = [predict(head.scorer) for head in model.heads]
    margins = [
        graph("Sub", _log_odds(graph, head.scorer, own), head.threshold)
        for head, own in zip(model.heads, outputs, strict=True)
    ]
    named = _attack_class(graph, model, outputs[0] if model.namer is None else predict(model.namer))
    if any(model.class_margins):
        raised = graph("Sub", margins[0], graph("Gather", np.array(model.class_margins, float), named))
        margins[0] = graph("Where", graph("Greater", margins[0], 0.0), raised, margins[0])
    margin = graph("Max", *margins)
    label = graph("Where", graph("Greater", margin, 0.0, out="alert"), len(model.classes), 0)
    heads = list(zip(model.heads, margins, strict=True))
    if model.episodes and (staged := {head.name: own for head, own in heads if head.role == "episode"}):
        namer = model.episodes.namer
        places = graph(
            "Gather",
            [model.classes.index(name) for name in namer.classes],
            _episode_class(graph, namer, predict(namer.trees), staged),
        )
        label = graph("Where", graph("Greater", graph("Max", *staged.values()), 0.0), places, label)
    if naming := [own for head, own in heads if head.role not in ("novelty", "episode")]:
        label = graph("Where", graph("Greater", graph("Max", *naming), 0.0), graph("Add", named, 1), label)
    graph("Gather", np.array(model.verdict_names, object), label, out="class")
    graph("Sigmoid", graph("Add", margin, model.heads[0].threshold), out="score")


def _log_odds(graph: _Graph, scorer: Scorer, outputs: str) -> str:
    first = graph("Gather", outputs, 0, axis=1)
    if scorer.outputs == 1:
        return first
    benign = graph("Clip", first, 0.0, 1.0)
    unbounded = graph("Sub", graph("Log", graph("Sub", 1.0, benign)), graph("Log", benign))
    return graph("Clip", unbounded, *attack_log_odds(np.eye(2)))


def _attack_class(graph: _Graph, model: Model, outputs: str) -> str:
    """Each row's place among the attack classes, from the namer's outputs or else the first head's."""
    count = (model.namer or model.heads[0].scorer).outputs
    if model.namer is None and count > 1:
        outputs, count = graph("Slice", outputs, [1], [count], [1]), count - 1
    return _likeliest(graph, outputs, count)


def _episode_class(graph: _Graph, namer: EpisodeNamer, outputs: str, margins: Mapping[str, str]) -> str:
    """Each row's place among the namer's classes, of which only those of its alerting heads count."""
    allowed: Any = -np.inf
    for head, margin in margins.items():
        alert = graph("Unsqueeze", graph("Greater", margin, 0.0), [1])
        allowed = graph(
            "Where", graph("And", alert, np.isin(namer.classes, namer.by_head[head])), outputs, allowed
        )
    return _likeliest(graph, allowed, len(namer.classes))


def _likeliest(graph: _Graph, outputs: str, count: int) -> str:
    return graph("ArgMax", graph("Sub", outputs, _TIE_STEP * np.arange(count)), axis=1, keepdims=0)


def _trees(graph: _Graph, trees: TreeEnsemble, rows: str, places: np.ndarray) -> str:
    """An ONNX leaf adds to one output, so a tree with several values in a leaf is written once for each."""
    is_leaf, roots, width = trees.is_leaf, trees.bounds[:-1], trees.value.shape[1]
    # ONNX lists branches and leaves apart. A tree of one leaf needs a branch, whose two sides are that leaf.
    branches, leaves = np.union1d(np.flatnonzero(~is_leaf), roots), np.flatnonzero(is_leaf)

    def numbered(nodes: np.ndarray, among: np.ndarray) -> np.ndarray:
        return (np.searchsorted(among, nodes) + len(among) * np.arange(width)[:, None]).ravel()

    def repeated(values: np.ndarray, dtype: type = np.int64) -> np.ndarray:
        return np.tile(values, width).astype(dtype)

    attributes = {
        "tree_roots": numbered(roots, branches),
        "nodes_featureids": repeated(places[trees.feature[branches]]),
        "nodes_missing_value_tracks_true": repeated(~trees.nan_right[branches]),
        "leaf_targetids": np.add.outer(range(width), np.repeat(trees.output, np.diff(trees.bounds))[leaves]),
    }
    left = trees.left[branches]
    for side, children in (("true", left), ("false", left + ~is_leaf[branches])):
        ends = attributes[f"nodes_{side}leafs"] = repeated(is_leaf[children])
        attributes[f"nodes_{side}nodeids"] = np.where(
            ends, numbered(children, leaves), numbered(children, branches)
        )
    return graph(
        "TreeEnsemble",
        rows,
        domain=_ML,
        n_targets=trees.outputs,
        nodes_modes=_tensor(np.zeros(width * len(branches), np.uint8)),  # "at most"
        nodes_splits=_tensor(repeated(trees.threshold[branches], np.float64)),
        leaf_weights=_tensor(trees.value[leaves].ravel("F")),
        **{name: values.ravel().tolist() for name, values in attributes.items()},
    )
