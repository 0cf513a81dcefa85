"""Section 2.2.1: from NSL-KDD's 41 features to 31 in [0, 1], and two halves of the training file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nidsmith.detectors.examples import Examples, examples_from
from nidsmith.errors import InputError
from nidsmith.schema.feature import Feature
from nidsmith.schema.schema import Schema
from nidsmith.table.arrays import with_categories
from nidsmith.table.flows import Flows
from nidsmith.table.keys import row_keys
from nidsmith.table.scaling import Scaling

CLASSES = ("Normal", "DoS", "Probe", "R2L", "U2R")
RARE = ("R2L", "U2R")
DETECTOR_HALF, GAN_HALF = "Detector's half", "GAN's half"
# The paper gives no limit. Those from 0.87 to 0.89 leave its 31 features.
CORRELATION_LIMIT = 0.88


@dataclass(frozen=True)
class Preprocessing:
    """`dropped` gives the reason for each feature. `seen` is a test file's share of training rows."""

    correlated: list[str]
    correlations: list[list[float]]
    dropped: dict[str, str]
    features: tuple[str, ...]
    rows: dict[str, dict[str, int]]
    seen: dict[str, float]


@dataclass(frozen=True, eq=False)
class Encoding:
    """Min-max scaling of numbers and category codes alike. Values past the training range are clipped."""

    schema: Schema
    scaling: Scaling

    def examples(self, flows: Flows) -> Examples:
        raw = examples_from(flows, self.schema, CLASSES, balance=False)
        numbers = Schema(self.schema.meter, tuple(Feature(name) for name in self.schema.names))
        return replace(raw, schema=numbers, rows=self.scaling.forward(raw.rows))

    def adjust(self, unit: np.ndarray) -> np.ndarray:
        """Section 2.3.4: binary and discrete features go to the nearest whole value, and all into [0, 1]."""
        values = self.scaling.backward(unit)
        whole = [feature.is_whole for feature in self.schema.features]
        return self.scaling.forward(np.where(whole, np.rint(values), values))


@dataclass(frozen=True, eq=False)
class KddData:
    """`rare` holds the detector's R2L and U2R rows in their own units, for synthesizers."""

    encoding: Encoding
    detector_half: Examples
    gan_half: Examples
    tests: dict[str, Examples]
    rare: dict[str, Flows]

    @property
    def parts(self) -> dict[str, Examples]:
        return {DETECTOR_HALF: self.detector_half, GAN_HALF: self.gan_half, **self.tests}


def prepare(train: Flows, tests: Mapping[str, Flows]) -> tuple[KddData, Preprocessing]:
    first = np.arange(len(train)) < (len(train) + 1) // 2
    halves = train.take(first), train.take(~first)
    for flows in (*halves, *tests.values()):
        _require_five_classes(flows, train)
    schema = with_categories(train.schema, train.features)
    rows = train.to_array(schema)
    names, correlations, dropped = _correlated(schema, rows)
    kept = schema.select(set(schema.names) - dropped.keys())
    encoding = Encoding(kept, Scaling.fit(train.to_array(kept), log=False))
    narrow = replace(halves[0], schema=kept, features=halves[0].features.select(kept.names))
    prepared = KddData(
        encoding,
        encoding.examples(halves[0]),
        encoding.examples(halves[1]),
        {name: encoding.examples(flows) for name, flows in tests.items()},
        {name: narrow.take(narrow.is_class(name)) for name in RARE},
    )
    counts = {
        part: dict(zip(CLASSES, np.bincount(examples.labels).tolist(), strict=True))
        for part, examples in prepared.parts.items()
    }
    keys = row_keys(rows)
    seen = {
        name: float(np.isin(row_keys(test.to_array(schema)), keys).mean()) for name, test in tests.items()
    }
    return prepared, Preprocessing(names, correlations.round(3).tolist(), dropped, kept.names, counts, seen)


def _require_five_classes(flows: Flows, train: Flows) -> None:
    if flows.schema.meter != "nsl-kdd" or flows.schema.names != train.schema.names:
        raise InputError(
            f"{flows.source} lacks the features of NSL-KDD. Give --data the folder of KDDTrain+."
        )
    if (found := set(flows.classes.unique())) != set(CLASSES):
        raise InputError(
            f"{flows.source} has the classes {sorted(map(str, found))[:10]}, but a test file and each half "
            f"of the training file must hold exactly {', '.join(CLASSES)}. Use the files with attack names."
        )


def _correlated(schema: Schema, rows: np.ndarray) -> tuple[list[str], np.ndarray, dict[str, str]]:
    """The numeric features that vary, their correlations, and the features to drop."""
    rows = np.nan_to_num(rows, posinf=0.0, neginf=0.0)
    varies = np.ptp(rows, axis=0) > 0
    dropped = {"service": "dropped by the paper"} | dict.fromkeys(
        np.array(schema.names)[~varies].tolist(), "constant"
    )
    numeric = [
        index for index, feature in enumerate(schema.features) if varies[index] and not feature.is_nominal
    ]
    if len(numeric) < 2:
        raise InputError(
            "Fewer than two numeric features of the training file vary. Use the whole KDDTrain+."
        )
    names, correlations = [schema.names[index] for index in numeric], np.corrcoef(rows[:, numeric].T)
    for index, earlier in enumerate(np.abs(np.tril(correlations, -1))):
        if earlier.max() > CORRELATION_LIMIT:
            dropped[names[index]] = f"correlation {earlier.max():.3f} with {names[earlier.argmax()]}"
    return names, correlations, dropped
