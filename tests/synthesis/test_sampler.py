import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from tables import toy_table

import nidsmith

TABLE = toy_table(sizes={"benign": 300, "flood": 30})
X, Y = TABLE.select("packets", "seconds", "size").to_numpy(), TABLE["label"].to_numpy()


def test_works_in_an_imbalanced_learn_pipeline():
    pipeline = make_pipeline(nidsmith.Sampler(), DecisionTreeClassifier(random_state=0))
    assert cross_val_score(pipeline, X, Y, cv=3, scoring="balanced_accuracy", error_score="raise").min() > 0.9


def test_tops_classes_up_and_keeps_the_real_rows_first():
    rows, labels = nidsmith.Sampler().fit_resample(X, Y)
    assert np.unique(labels, return_counts=True)[1].tolist() == [300, 300]
    assert np.array_equal(rows[:330], X) and rows[330:, 0].min() > 30


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_frame_comes_back_with_its_own_types(as_pandas):
    frame, labels = TABLE.drop("label"), TABLE["label"]
    if as_pandas:
        frame, labels = pd.DataFrame(frame.to_dict(as_series=False)), pd.Series(Y)
    rows, new_labels = nidsmith.Sampler(sampling_strategy={"flood": 50}).fit_resample(frame, labels)
    assert (type(rows), type(new_labels)) == (type(frame), type(labels))
    assert list(rows.dtypes) == list(frame.dtypes) and len(rows) == len(new_labels) == 350
    assert set(rows["service"]) == {"web", "dns", "mail"}


def test_cannot_take_rows_away():
    with pytest.raises(nidsmith.InputError, match="at least the rows"):
        nidsmith.Sampler(sampling_strategy={"flood": 5}).fit_resample(X, Y)
