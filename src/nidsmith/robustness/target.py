"""The detector under audit, as the searches see it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nidsmith.model.model import Model


class Target(ABC):
    """Rows are float64, in the order and category codes of the audited schema.

    `sources` gives the place in the audited table of the flow that each row was made from.
    """

    @abstractmethod
    def scores(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Lower is nearer to passing as benign. Scores guide a search, and decide nothing."""

    @abstractmethod
    def alerts(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray: ...

    def names(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray | None:
        """The class given to each row, or None if the detector only says attack or benign."""
        return None


@dataclass(frozen=True)
class ModelTarget(Target):
    model: Model

    def scores(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.model.margins(rows)

    def alerts(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.model.margins(rows) > 0

    def names(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return np.array(self.model.verdict_names)[self.model.judge(rows).labels]
