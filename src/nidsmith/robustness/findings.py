"""What an audit found. A row counts as detected if it raises an alert of any class."""

from dataclasses import dataclass, field

from nidsmith.evaluation.confidence import Estimate
from nidsmith.records import NOT_IN_JSON
from nidsmith.schema.roles import AttackerRole
from nidsmith.schema.threat import ThreatModel
from nidsmith.table.flows import Flows


@dataclass(frozen=True)
class RobustRecall:
    """Shares of the same `rows` attack rows, so that proved <= survived <= clean.

    `proved` is None if the detector has no proof. The evasion increase rate is 1 - survived / clean.
    """

    rows: int
    clean: float
    survived: float
    proved: float | None
    called_normal: float
    evasion_increase_rate: float


@dataclass(frozen=True)
class ClassFindings(RobustRecall):
    """`available_rows` exceeds `rows` if a sample was audited. `role` is None if it is unknown or unused.

    `named_clean` and `named_evaded` are the shares given their own class, before and after the searches.
    The `by_` tables give detection after each search, within a share of the threat model's amounts, with at
    most so many features set, and within so many queries for each row. `leans_on` gives the share of evasive
    rows that need each feature.
    """

    role: AttackerRole | None
    available_rows: int
    named_clean: float | None
    named_evaded: float | None
    queries: int
    by_search: dict[str, float]
    by_budget: dict[float, float]
    by_features_set: dict[int, float]
    by_queries: dict[int, float]
    leans_on: dict[str, float]
    frozen: tuple[str, ...]


@dataclass(frozen=True)
class Audit:
    """`thresholds` are those of the model's heads: the proof holds for them and its `assumption` alone.

    `overall` weighs each class by its available rows. `evasive` holds the rows that raised an alert, as
    changed so that they raise none.
    """

    threat_model: ThreatModel
    assumption: str
    seed: int
    thresholds: dict[str, float]
    false_alarm_rate: Estimate
    overall: RobustRecall
    per_class: dict[str, ClassFindings]
    notes: tuple[str, ...]
    evasive: Flows = field(metadata=NOT_IN_JSON, repr=False)
