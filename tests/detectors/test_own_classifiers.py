"""Users' own classifiers: as `detector=`, and already fitted."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from tables import toy_table
from xgboost import XGBClassifier

import nidsmith
from nidsmith.model.settings import TrainingSettings
from nidsmith.model.trees.ensemble import TreeEnsemble

SIZES = {"benign": 300, "flood": 50, "scan": 30}
TABLE = toy_table(sizes=SIZES)
TREES = [
    DecisionTreeClassifier(min_samples_leaf=3),
    ensemble.RandomForestClassifier(4),
    ensemble.BaggingClassifier(n_estimators=12, max_features=3),
    ensemble.AdaBoostClassifier(n_estimators=6),
    ensemble.GradientBoostingClassifier(n_estimators=5, learning_rate=0.5),
    ensemble.HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5),
    LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1),
    XGBClassifier(n_estimators=5, n_jobs=1),
]
each_ensemble = pytest.mark.parametrize("classifier", TREES, ids=lambda each: type(each).__name__)


def frame(table):
    return pd.DataFrame(table.drop("service").to_dict(as_series=False))


@each_ensemble
def test_a_tree_ensemble_is_trained_saved_and_left_unfitted(classifier, tmp_path):
    nidsmith.train(TABLE, tmp_path / "m.nids", detector=classifier, false_alarms=0.05)
    model = nidsmith.load_model(tmp_path / "m.nids")
    found = nidsmith.evaluate(model, toy_table(1, SIZES)).scores.metrics
    assert isinstance(model.heads[0].scorer, TreeEnsemble) and not hasattr(classifier, "n_features_in_")
    assert found.macro_f1.value > 0.75 and found.false_alarm_rate.value < 0.1
    assert model.provenance.settings.detector == type(classifier).__name__
    assert np.isfinite(model.margins(np.array([[np.nan, np.inf, -np.inf, np.nan]]))).all()


@each_ensemble
@pytest.mark.parametrize(
    "codes", [{"flood": 0, "benign": 1, "scan": 2}, {"benign": 0, "flood": 1, "scan": 1}]
)
def test_a_fitted_ensemble_keeps_its_verdicts_in_a_file(classifier, codes, tmp_path):
    random, known, fresh = np.random.default_rng(0), frame(TABLE), frame(toy_table(1, SIZES))
    # Noisy labels give close votes and ties.
    y = (
        known["label"]
        .map(codes)
        .where(random.random(len(known)) > 0.25, random.choice([*codes.values()], len(known)))
    )
    columns = ["size", "packets", "seconds"]
    fitted = clone(classifier).set_params(random_state=0).fit(known[columns], y)
    nidsmith.save_model(nidsmith.convert(fitted, known), tmp_path / "m.nids")
    found, said = (
        nidsmith.detect(tmp_path / "m.nids", fresh, all_rows=True).table,
        fitted.predict(fresh[columns]),
    )
    assert np.array_equal(found["alert"], said != codes["benign"])
    if codes["scan"] == 2:
        assert np.array_equal(found.filter("alert")["class"].cast(str), said[said != 1].astype(str))


@pytest.mark.parametrize(
    "classifier", [LinearSVC(), make_pipeline(KNeighborsClassifier())], ids=["margins", "no weights"]
)
def test_other_classifiers_work_in_memory_and_say_why_they_are_not_saved(classifier, tmp_path):
    trained = nidsmith.train(TABLE, detector=classifier, false_alarms=0.05, split="random")
    assert trained.scores.metrics.detection_rate.value > 0.9
    assert nidsmith.detect(trained.model, TABLE).table["features"].str.contains("packets").any()
    for save in (
        lambda p: nidsmith.save_model(trained.model, p),
        lambda p: nidsmith.train(TABLE, p, detector=classifier),
    ):
        with pytest.raises(nidsmith.InputError, match=r"cannot be saved.*no tree ensemble"):
            save(tmp_path / "m.nids")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "classifier", [ensemble.RandomForestClassifier(5), LogisticRegression(max_iter=1000)]
)
def test_evaluate_and_detect_take_a_fitted_classifier(classifier):
    table = frame(TABLE)
    rows = table.drop(columns="label")
    said = classifier.fit(rows, table["label"]).predict(rows)
    metrics = nidsmith.evaluate(classifier, table).scores.metrics
    assert metrics.accuracy.value == pytest.approx((said == table["label"]).mean()) and metrics.roc_auc > 0.95
    found = nidsmith.detect(classifier, rows, all_rows=True).table
    assert found["class"].cast(str).str.to_lowercase().to_list() == list(said)


def test_a_saved_model_knows_how_to_make_its_classifier_again(tmp_path):
    nidsmith.train(TABLE, tmp_path / "m.nids", detector=XGBClassifier(n_estimators=3, n_jobs=1))
    settings = nidsmith.load_model(tmp_path / "m.nids").provenance.settings
    again = nidsmith.train(
        TABLE, tmp_path / "again.nids", detector={"name": settings.detector, **settings.detector_settings}
    )
    assert again.path.read_bytes() == (tmp_path / "m.nids").read_bytes()


def test_settings_and_switches_come_from_a_config_file(nidsmith_command, tmp_path):
    TABLE.write_csv(tmp_path / "flows.csv")
    (tmp_path / "c.toml").write_text(
        'detector = {name = "forest", n_estimators = 3}\nclass-weights = false\nwithout-features = "Packets"'
    )
    nidsmith_command(
        "train", tmp_path / "flows.csv", "--config", tmp_path / "c.toml", "--out", tmp_path / "m"
    )
    model = nidsmith.load_model(tmp_path / "m")
    assert len(model.heads[0].scorer.output) == 3 and not model.provenance.settings.class_weights
    assert model.schema.names == ("seconds", "size", "service")
    assert (
        nidsmith.detect(model, TABLE).rows == nidsmith.detect(model, TABLE.drop("packets")).rows == len(TABLE)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": {"name": "svm", "kernel": "poly"}}, "no setting 'kernel'"),
        ({"detector": {"name": "tree", "max_depth": -1}}, "tree cannot be fitted.*max_depth"),
        ({"detector": {"name": "knn", "n_neighbors": 0}}, "above 0"),
        ({"detector": '{"max_depth": 3}'}, "needs the key 'name'"),
        ({"detector": LogisticRegression}, "an object with fit"),
        ({"without_features": "ttl"}, "'ttl', which is no feature"),
    ],
)
def test_a_bad_choice_is_named(options, message):
    with pytest.raises(nidsmith.InputError, match=message):
        nidsmith.train(TABLE, **options)


def test_an_unknown_kind_of_head_is_named():
    with pytest.raises(nidsmith.InputError, match="must be one of novelty"):
        TrainingSettings(without_heads=("main",))


def test_run_leaves_out_the_heads_and_features_that_are_switched_off(tmp_path):
    off = {"without_heads": ["novelty", "guard", "retrained"], "without_features": "size"}
    model = nidsmith.run(TABLE, tmp_path, detector="tree", augment="none", false_alarms=0.05, **off).model
    assert [head.role for head in model.heads] == ["main"] and "size" not in model.schema.names
    assert not any("Left out the heads" in step for step in model.provenance.steps)
