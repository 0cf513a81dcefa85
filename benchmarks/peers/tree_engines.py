"""Load one ensemble into each peer, time it, and save its raw scores beside the rows."""

import json
import os
import sys
import timeit
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import xgboost
from onnx import TensorProto, helper
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

CORES = os.cpu_count()


def separate(arrays):
    """Each tree's nodes, numbered from 0."""
    for root, end in zip(arrays["bounds"][:-1], arrays["bounds"][1:], strict=True):
        tree = {name: arrays[name][root:end] for name in ("feature", "threshold", "nan_right")}
        left = arrays["left"][root:end] - root
        yield tree | {
            "left": left,
            "leaf": left == np.arange(end - root),
            "value": arrays["value"][root:end, 0],
        }


def with_xgboost(trees, features):
    data = xgboost.DMatrix(np.zeros((2, features)), [0, 0])
    model = json.loads(xgboost.train({"base_score": 0.0}, data, len(trees)).save_raw("json"))
    for tree, entry in zip(trees, model["learner"]["gradient_booster"]["model"]["trees"], strict=True):
        leaf, left, size = tree["leaf"], tree["left"], len(tree["left"])
        parents = np.full(size, 2**31 - 1)
        parents[left[~leaf]] = parents[left[~leaf] + 1] = np.flatnonzero(~leaf)
        # XGBoost goes left below its threshold, not at it.
        above = np.nextafter(np.minimum(tree["threshold"], np.float32(1e38)), np.float32(np.inf))
        columns = {
            "left_children": np.where(leaf, -1, left),
            "right_children": np.where(leaf, -1, left + 1),
            "parents": parents,
            "split_indices": tree["feature"],
            "split_conditions": np.where(leaf, tree["value"], above),
            "default_left": 1 - tree["nan_right"].astype(int),
            "split_type": np.zeros(size, int),
            **dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), np.ones(size)),
        }
        entry |= {name: column.tolist() for name, column in columns.items()}
        entry["tree_param"]["num_nodes"] = str(size)
    return xgboost.Booster(
        {"nthread": CORES}, model_file=bytearray(json.dumps(model), "ascii")
    ).inplace_predict


def with_scikit_learn(trees, features):
    """The predictor inside HistGradientBoostingClassifier, without that class's input checks."""
    predictors, no_sets = [], np.zeros((0, 8), np.uint32)
    for tree in trees:
        nodes = np.zeros(len(tree["left"]), PREDICTOR_RECORD_DTYPE)
        nodes["value"], nodes["is_leaf"], nodes["feature_idx"] = tree["value"], tree["leaf"], tree["feature"]
        nodes["num_threshold"], nodes["missing_go_to_left"] = tree["threshold"], ~tree["nan_right"]
        nodes["left"], nodes["right"] = tree["left"], tree["left"] + 1
        predictors.append(TreePredictor(nodes, no_sets, no_sets))

    def predict(rows):
        doubles, no_map = rows.astype(np.float64), np.zeros(features, np.uint32)
        return sum(predictor.predict(doubles, no_sets, no_map, CORES) for predictor in predictors)

    return predict


def with_onnx_runtime(trees, features):
    def joined(column):
        return np.concatenate([column(tree) for tree in trees])

    leaf, left = joined(lambda tree: tree["leaf"]), joined(lambda tree: tree["left"])
    node = joined(lambda tree: np.arange(len(tree["left"])))
    number = np.cumsum(node == 0) - 1
    attributes = {
        "nodes_treeids": number,
        "nodes_nodeids": node,
        "nodes_featureids": joined(lambda tree: tree["feature"]),
        "nodes_values": np.where(leaf, 0, joined(lambda tree: tree["threshold"])),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(leaf, 0, left),
        "nodes_falsenodeids": np.where(leaf, 0, left + 1),
        "nodes_missing_value_tracks_true": 1 - joined(lambda tree: tree["nan_right"]).astype(int),
        "target_treeids": number[leaf],
        "target_nodeids": node[leaf],
        "target_ids": 0 * node[leaf],
        "target_weights": joined(lambda tree: tree["value"])[leaf],
    }
    lists = {name: column.tolist() for name, column in attributes.items()}
    ensemble = helper.make_node(
        "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1, **lists
    )
    x, y = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, k]) for n, k in (("x", features), ("y", 1))
    )
    opsets = [helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 17)]
    model = helper.make_model(
        helper.make_graph([ensemble], "trees", [x], [y]), opset_imports=opsets, ir_version=8
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda rows: session.run(None, {"x": rows})[0][:, 0]


def main(folder, repeats):
    rows, trees = np.load(folder / "rows.npy"), list(separate(dict(np.load(folder / "trees.npz"))))
    booster = lightgbm.Booster(model_file=folder / "trees.txt")
    engines = {
        "LightGBM": lambda *_: lambda rows: booster.predict(rows, raw_score=True, num_threads=CORES),
        "XGBoost": with_xgboost,
        "scikit-learn": with_scikit_learn,
        "ONNX Runtime": with_onnx_runtime,
    }
    seconds = {}
    for name, build in engines.items():
        predict = build(trees, rows.shape[1])
        np.save(folder / f"{name}.npy", predict(rows))
        seconds[name] = min(timeit.repeat(lambda predict=predict: predict(rows), number=1, repeat=repeats))
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
