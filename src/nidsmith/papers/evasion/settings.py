"""The paper's configuration file (section 2.3.1). The defaults give all of its tables."""

from dataclasses import dataclass

from nidsmith.papers.choices import chosen, counted
from nidsmith.records import Record
from nidsmith.synthesis.registry import DEFAULT_METHOD, METHODS

DETECTORS = {"knn": "kNN", "tree": "decision tree", "forest": "random forest", "svm": "SVM", "mlp": "network"}
ATTACKS = {"Probe": ("Probe",), "DoS": ("DoS",), "R2L+U2R": ("R2L", "U2R")}
# The defaults of Keras, which the paper used.
LEARNING_RATES = {"adam": 0.001, "sgd": 0.01}


@dataclass(frozen=True)
class EvasionSettings(Record):
    """`detectors` are those attacked; all five are scored. `methods` generate rows for R2L and U2R.

    The paper does not say how many `trees` its forest has. Its errors on training rows point to a small one.
    With `restore_after`, the generator learns as if it could change everything, and the functional features
    are put back afterwards.
    """

    detectors: tuple[str, ...] = ("mlp", "forest", "knn")
    attacks: tuple[str, ...] = tuple(ATTACKS)
    optimizers: tuple[str, ...] = tuple(LEARNING_RATES)
    epochs: int = 32
    batch_size: int = 32
    retain: bool = True
    restore_after: bool = False
    trees: int = 10
    methods: tuple[str, ...] = ("oversample", "smote", "gan", DEFAULT_METHOD)
    seeds: tuple[int, ...] = (0, 1, 2)

    def __post_init__(self) -> None:
        counted("epochs", [self.epochs], 1, 10_000)
        counted("trees", [self.trees], 1, 1000)
        counted("batch_size", [self.batch_size], 1, 4096)
        vars(self).update(
            detectors=chosen("detectors", self.detectors, DETECTORS, {"ann": "mlp", "rf": "forest"}),
            attacks=chosen("attacks", self.attacks, ATTACKS, {"r2l": "R2L+U2R", "u2r": "R2L+U2R"}),
            optimizers=chosen("optimizers", self.optimizers, LEARNING_RATES),
            methods=chosen("methods", self.methods, METHODS),
            seeds=counted("seeds", self.seeds, 0, 2**31 - 1),
        )
