import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import toy_table

from nidsmith import Detector, InputError, detect, read_flows
from nidsmith.commands.demo import write_sample


@parametrize_with_checks([Detector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_works_in_cross_validation_whatever_the_order_of_the_labels():
    table = toy_table(sizes={"normal": 600, "flood": 100, "attack": 60})
    scores = cross_val_score(
        Detector(false_alarms=0.01), table.drop("service", "label"), table["label"], cv=2
    )
    assert scores.min() > 0.96


def test_a_benign_class_that_is_absent_is_named():
    with pytest.raises(InputError, match="'ok'"):
        Detector(benign="ok").fit([[0], [1], [2]], [0, 0, 1])


def test_importances_go_by_the_columns():
    table = toy_table(sizes={"benign": 300, "flood": 60})
    shares = Detector("tree", 0.02).fit(table.select("size", "packets"), table["label"]).feature_importances_
    assert shares == pytest.approx([0, 1], abs=0.05)


def test_named_columns_give_a_model_of_their_meter(tmp_path):
    sample = write_sample(tmp_path, size=400)
    table = pl.read_csv(sample.flows)
    X, y = table.drop("Label"), table["Label"]
    detector = Detector("tree", 0.02).fit(X, y)
    assert detector.model_.schema.meter == read_flows(sample.flows).schema.meter != "unknown"
    assert detect(detector.model_, sample.capture).rows > 0
    assert (detector.predict(X) == y.to_numpy()).mean() > 0.9
    shares = dict(zip(X.columns, detector.feature_importances_, strict=True))
    assert shares["Src IP"] == 0 and sum(shares.values()) == pytest.approx(1)
