"""One measured property of a flow."""

from dataclasses import dataclass
from typing import Literal

from nidsmith.errors import InputError
from nidsmith.records import Record

# A code is a number that names something, such as a port: values between two codes mean nothing.
Kind = Literal["real", "count", "binary", "code", "category"]


@dataclass(frozen=True)
class Feature(Record):
    """A feature's kind, unit and bounds. A category's values are text, coded by their place in `values`."""

    name: str
    kind: Kind = "real"
    unit: str = ""
    low: float | None = None
    high: float | None = None
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError(f"feature {self.name!r} has low {self.low} above high {self.high}")
        if len(set(self.values)) < len(self.values):
            raise InputError(f"feature {self.name!r} lists a value twice")

    @property
    def is_whole(self) -> bool:
        return self.kind != "real"

    @property
    def is_nominal(self) -> bool:
        return self.kind in ("code", "category")

    @property
    def bounds(self) -> tuple[float, float]:
        if self.kind == "binary":
            return 0.0, 1.0
        if self.kind == "category":
            return 0.0, len(self.values) - 1.0
        return (
            float("-inf") if self.low is None else self.low,
            float("inf") if self.high is None else self.high,
        )
