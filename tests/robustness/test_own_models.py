"""Auditing scikit-learn, XGBoost and LightGBM objects, however they were fed."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from tables import toy_table

import nidsmith
from nidsmith.robustness.searches.searching import OPENING_SEARCHES
from nidsmith.schema.threat import Allowance, ThreatModel

THREAT = ThreatModel(allow=(Allowance(free=("packets", "service")),))
NUMBERS = ["packets", "flow seconds", "size"]
TABLE = pd.DataFrame(toy_table(sizes={"benign": 300, "flood": 60, "scan": 30}).to_dict(as_series=False))
TABLE = TABLE.rename(columns={"seconds": "flow seconds"})
IS_ATTACK = TABLE["label"] != "benign"
# The harmless class is neither the first nor the last.
CODES = TABLE["label"].map({"flood": 0, "benign": 1, "scan": 2})
SMALL = {"n_estimators": 10, "n_jobs": 1}


def features(table):
    return table[[*NUMBERS, "service"]].astype({"service": pd.CategoricalDtype(["dns", "mail", "web"])})


def dummies(table):
    return pd.get_dummies(features(table))


def reordered(table):
    return table[NUMBERS[::-1]]


def pipeline(X):
    encoder = make_column_transformer((OneHotEncoder(), ["service"]), remainder="passthrough")
    return make_pipeline(encoder, RandomForestClassifier(**SMALL, random_state=0)).fit(X, TABLE["label"])


# How the user prepares a table, fits a model on it, and reads an alert from its answers.
CASES = {
    "pipeline": (features, pipeline, lambda said: said != "benign"),
    "dummies": (
        dummies,
        lambda X: DecisionTreeClassifier(random_state=0).fit(X, CODES),
        lambda said: said != 1,
    ),
    "no probabilities": (reordered, lambda X: LinearSVC(dual=False).fit(X, IS_ATTACK), lambda said: said),
    "xgboost": (
        features,
        lambda X: xgboost.XGBClassifier(**SMALL, enable_categorical=True).fit(X, CODES),
        lambda said: said != 1,
    ),
    "lightgbm": (
        features,
        lambda X: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X, IS_ATTACK),
        lambda said: said,
    ),
    "booster": (
        reordered,
        lambda X: lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, IS_ATTACK), 20),
        lambda said: said > 0.5,
    ),
}


@pytest.fixture(autouse=True)
def without_the_gan(monkeypatch):
    monkeypatch.delitem(OPENING_SEARCHES, "gan")


@pytest.mark.parametrize("case", CASES)
def test_the_figures_are_what_the_model_itself_says(case):
    prepare, fit, alerts = CASES[case]
    model = fit(prepare(TABLE))
    result = nidsmith.audit(model, TABLE, threat_model=THREAT)
    said, flood = alerts(model.predict(prepare(TABLE))), result.per_class["flood"]
    assert flood.clean == said[TABLE["label"] == "flood"].mean() > 0.9
    assert result.false_alarm_rate.value == said[~IS_ATTACK].mean()
    assert (flood.survived, next(iter(flood.leans_on))) == (0, "packets")
    if case == "booster":
        assert (flood.proved, result.per_class["scan"].proved) == (0, result.per_class["scan"].survived)
    else:
        assert flood.proved is None and any("Nothing is proved" in note for note in result.notes)
    assert flood.named_clean == (1 if case == "pipeline" else None)
    evasive = pd.DataFrame(result.evasive_frame().to_dict(as_series=False))
    assert not alerts(model.predict(prepare(evasive))).any()


def test_a_model_fitted_on_an_array_gets_the_features_in_order():
    model = xgboost.train({}, xgboost.DMatrix(TABLE[NUMBERS].to_numpy(), IS_ATTACK), 10)
    threat = ThreatModel(allow=(Allowance(free=("packets",)),))
    found = nidsmith.audit(model, TABLE.drop(columns="service"), threat_model=threat).per_class
    assert (found["flood"].clean, found["flood"].survived, found["scan"].survived) == (1, 0, 1)


class Margin:
    def predict(self, X):
        return np.linspace(-3.3, 3.3, len(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (object(), "no predict method"),
        (Margin(), "labels or probabilities"),
        (DecisionTreeClassifier(), "refused the rows.*NotFitted"),
        (DecisionTreeClassifier().fit(np.eye(2), [0, 1]), "2 unnamed columns"),
        (DecisionTreeClassifier().fit(pd.DataFrame({"ttl": [1, 2]}), [0, 1]), "'ttl'"),
    ],
)
def test_a_model_that_does_not_fit_the_table_gets_a_remedy(model, message):
    with pytest.raises(nidsmith.InputError, match=message):
        nidsmith.audit(model, TABLE, threat_model=THREAT)
