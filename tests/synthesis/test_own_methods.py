"""Users' own generators and imbalanced-learn samplers, as `augment=`."""

import numpy as np
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.mixture import GaussianMixture
from tables import toy_flows

import nidsmith
from nidsmith.detectors.cross_validation import FINAL
from nidsmith.detectors.training import ModelBuilder
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.chosen_rows import augmented

FLOWS = toy_flows(sizes={"benign": 400, "flood": 40, "scan": 5})
BUILDER = ModelBuilder.of(FLOWS, TrainingSettings("tree"))


class Copier:
    def fit(self, rows):
        self.rows = rows

    def sample(self, count, seed):
        return np.random.default_rng(seed).choice(self.rows, count)


@pytest.mark.parametrize(
    ("method", "amount", "added"),
    [
        (GaussianMixture(), 2, {"flood": 80, "scan": 10}),
        ({"name": "oversample"}, 0.5, {"flood": 20, "scan": 2}),
        (SMOTE(), None, {"flood": 360}),
        (SMOTETomek(), 1, {"flood": 40}),
        (RandomOverSampler(sampling_strategy={"scan": 50}), 3, {"scan": 45}),
    ],
)
def test_adds_valid_rows_that_repeat_with_the_seed(method, amount, added):
    (builder, result), (again, _) = (augmented(BUILDER, method, amount) for _ in range(2))
    made = builder.validation.made_up[FINAL][-1]
    assert result.added == added and not made.observed.any()
    assert np.array_equal(made.rows, again.validation.made_up[FINAL][-1].rows)
    assert set(made.rows[:, 3]) <= {0, 1, 2} and (made.rows[:, 0] % 1 == 0).all()


@pytest.mark.parametrize("method", [Copier(), RandomOverSampler()])
def test_no_fit_gets_copies_of_the_rows_that_it_is_scored_on(method):
    validation = augmented(BUILDER, method, 3)[0].validation
    for fold in range(4):
        made, held_out = validation.made_up[fold][-1], validation.validation(fold)
        assert len(made) and not np.isin(made.rows[:, 2], held_out.rows[:, 2]).any()


def test_an_under_sampler_thins_the_fits_but_not_the_rows_that_set_the_threshold():
    builder, _ = augmented(BUILDER, RandomUnderSampler(sampling_strategy={"benign": 50}))
    assert (builder.validation.training().labels == 0).sum() == 50
    assert builder.with_detector().finish().provenance.calibration.benign_rows == 400


def test_a_generator_is_validated_as_a_named_method_is():
    trials = nidsmith.train(FLOWS, detector="tree", augment=Copier()).augmentation.trials
    assert "Copier" in {trial.method for trial in trials}


def test_a_failing_generator_is_named():
    class Short(Copier):
        def sample(self, count):
            return self.rows[:1]

    with pytest.raises(nidsmith.TrainingError, match=r"Short failed to give.*shape"):
        augmented(BUILDER, Short(), 2)
    with pytest.raises(nidsmith.InputError, match="fit and sample"):
        augmented(BUILDER, object())
