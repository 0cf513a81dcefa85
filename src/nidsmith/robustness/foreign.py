"""A user's own model as the target of an audit: any object with `predict`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nidsmith.errors import InputError
from nidsmith.robustness.foreign_input import ForeignInput
from nidsmith.robustness.target import Target
from nidsmith.table.flows import Flows

_SAMPLE_ROWS = 1000
_TINY = 1e-9
BENIGN_NAMES = ("benign", "normal")


class ForeignTarget(Target):
    """`predict` decides, by labels or by probabilities. `predict_proba`, if there is one, guides the search.

    The harmless answer is the benign class's name or label if the model uses those, and otherwise whatever
    it says most often of benign rows. `labels` are its `options` as text, or the `names` given for them.
    """

    def __init__(
        self, model: Any, flows: Flows, dtypes: Mapping[str, Any], names: Sequence[str] | None = None
    ) -> None:
        if not callable(getattr(model, "predict", None)):
            raise InputError(
                f"The model is a {type(model).__name__}, which has no predict method. Pass a saved model's "
                "path, a nidsmith Model, or a fitted classifier."
            )
        self._model, self.input = model, ForeignInput(model, flows, dtypes)
        # An XGBoost Booster's own predict takes only a DMatrix.
        self._predict = getattr(model, "inplace_predict", model.predict)
        self._lock = threading.Lock()
        named = flows.tags.select("label", "class").drop_nulls().unique()
        self.class_of = {**dict(named.iter_rows()), **{name: name for name in named["class"]}}
        benign = np.flatnonzero(flows.is_class(flows.benign))
        indices = np.concatenate([_spread(benign), _spread(np.arange(len(flows)))])
        outputs = self._ask(self._predict, flows.take(indices).to_array(), indices)
        self._graded = outputs.ndim == 2 or (outputs.dtype.kind == "f" and bool((outputs % 1 != 0).any()))
        if self._graded and not ((outputs >= 0) & (outputs <= 1)).all():
            raise InputError(
                f"The model's predict gives values from {outputs.min():.3g} to {outputs.max():.3g}, but must "
                "give labels or probabilities. Wrap it in an object whose predict applies your threshold."
            )
        answers = self._answers(outputs)
        self.options = [0, 1] if outputs.ndim == 1 else list(range(outputs.shape[1]))
        if not self._graded:
            self.options = np.asarray(getattr(model, "classes_", np.unique(answers))).tolist()
        self.labels, self.notes = [str(option) for option in names or self.options], list[str]()
        if len(self.labels) != len(self.options):
            raise InputError(f"classes has {len(self.labels)} names, but the model's are {self.options}.")
        self.gives_names = bool(names) or (not self._graded and self.class_of.keys() >= {*self.labels})
        self.harmless = self._harmless_answers(flows, answers[: len(_spread(benign))], bool(names))
        self._has_scores = hasattr(model, "predict_proba") and hasattr(model, "classes_")

    def _harmless_answers(self, flows: Flows, on_benign: np.ndarray, named: bool) -> list[Any]:
        # Numbers may be the file's own labels or an encoder's, so only text is taken at its word.
        texts = [
            (o, label)
            for o, label in zip(self.options, self.labels, strict=True)
            if named or isinstance(o, str)
        ]
        harmless = [o for o, label in texts if self.class_of.get(label) == flows.benign]
        if harmless := harmless or [o for o, label in texts if label.casefold() in BENIGN_NAMES]:
            return harmless
        if not len(on_benign) and self.options == [0, 1] and not self.class_of:
            self.notes.append("The rows have no labels, so the model's answer 0 is taken to mean harmless.")
            return self.options[:1]
        if not len(on_benign):
            raise InputError(
                f"{flows.source} has no benign rows, so it is unknown which of the model's answers means "
                "harmless. Add some, or pass nidsmith.convert(model, labelled rows)."
            )
        answers, counts = np.unique(on_benign, return_counts=True)
        return [answers[counts.argmax()]]

    def _ask(self, method: Callable[[Any], Any], rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        table = self.input(rows, sources)
        try:
            with self._lock:
                outputs = np.asarray(method(table))
        except Exception as error:
            raise InputError(
                f"The model refused the rows ({type(error).__name__}: {error!s:.300}). Pass the table as "
                "it was prepared for the model, or a Pipeline that does the preparing."
            ) from error
        if outputs.ndim not in (1, 2) or len(outputs) != len(rows):
            raise InputError(
                f"The model gave shape {outputs.shape} for {len(rows)} rows, not an answer for each."
            )
        return outputs[:, 0] if outputs.ndim == 2 and outputs.shape[1] == 1 else outputs

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        if outputs.ndim == 2:
            return outputs.argmax(axis=1)
        return (outputs > 0.5).astype(int) if self._graded else outputs

    def answers(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self._answers(self._ask(self._predict, rows, sources))

    def alerts(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return ~np.isin(self.answers(rows, sources), self.harmless)

    def probabilities(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Rows by options."""
        if not self._graded and not self._has_scores:
            return np.equal.outer(self.answers(rows, sources), self.options) * 1.0
        chances = self._ask(self._predict if self._graded else self._model.predict_proba, rows, sources)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    def scores(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        chances = self.probabilities(rows, sources)
        logs, harmless = np.log(chances.astype(np.float64) + _TINY), np.isin(self.options, self.harmless)
        return logs.max(axis=1, where=~harmless, initial=-1e3) - logs.max(
            axis=1, where=harmless, initial=-1e3
        )

    def names(self, rows: np.ndarray, sources: np.ndarray) -> np.ndarray | None:
        if not self.gives_names:
            return None
        classes = [self.class_of.get(label, label) for label in self.labels]
        return np.array(classes)[np.equal.outer(self.answers(rows, sources), self.options).argmax(axis=1)]


def dtypes_of(data: Any) -> dict[str, Any]:
    """The column types of a pandas frame, which a model that was fitted on it expects again."""
    return dict(data.dtypes) if hasattr(data, "iloc") else {}


def _spread(indices: np.ndarray) -> np.ndarray:
    return indices[:: len(indices) // _SAMPLE_ROWS + 1]
