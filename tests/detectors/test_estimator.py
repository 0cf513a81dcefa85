import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import toy_table

from nidsmith import Detector, InputError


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
