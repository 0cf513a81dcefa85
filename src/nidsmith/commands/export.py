"""Writing a tree model as an ONNX file, for programs that cannot run nidsmith."""

from dataclasses import dataclass
from importlib.util import find_spec

from nidsmith.errors import InputError
from nidsmith.features.connection import VIEW
from nidsmith.features.derived import CONTEXT
from nidsmith.features.memory import MEMORY_NAMES
from nidsmith.files import PathLike, refuse_overwrite, write_bytes
from nidsmith.model.file import load_model
from nidsmith.model.model import Model
from nidsmith.model.trees.ensemble import TreeEnsemble
from nidsmith.report.document import Document, Section, Table
from nidsmith.report.result import Result, notes_section
from nidsmith.schema.feature import Feature

# Of nodes, counted once for each value in a leaf. It keeps the file under the 2 GiB that ONNX allows.
MAX_NODES = 40_000_000
_NOTES = {
    "connection view": "No meter writes the inputs of the connection view. Model.prepare derives them.",
    "context": "The graph keeps no state. Inputs from the context say what a flow's hosts did before it: "
    "Model.prepare computes them from addresses and times.",
    "memory": "Inputs from the memory compare a flow with the network's usual destinations. That memory is "
    "private, and is not in this file: Model.prepare needs the model's own.",
}


@dataclass(frozen=True, repr=False)
class Export(Result):
    """`inputs` says what to feed each input of the graph. Features that no tree reads have none."""

    path: PathLike
    meter: str
    inputs: dict[str, str]
    classes: tuple[str, ...]
    threshold: float
    notes: tuple[str, ...]

    def document(self) -> Document:
        outputs = f"The outputs are alert, class and score. A score above {self.threshold:.6g} is an alert."
        inputs = Table("", ["Input", "Value for each flow"], list(self.inputs.items()), outputs)
        title = f"An ONNX model for flows of the meter {self.meter}"
        return Document(
            title, f"Saved as {self.path}", (), [Section("", [inputs]), notes_section(self.notes)]
        )


def export(model: PathLike | Model, out: PathLike) -> Export:
    """Write a tree model, with all its heads and thresholds, as an ONNX file. Needs the `onnx` extra.

    The graph takes one vector for each feature, as in `model.prepare(read_flows(...)).features`.
    """
    if find_spec("onnx") is None:
        raise InputError("'export' needs ONNX. Install nidsmith with its 'onnx' extra.")
    from nidsmith.model.export import input_name, to_onnx

    refuse_overwrite(out, [model])
    loaded = load_model(model)
    inputs = {feature: _described(loaded, feature) for feature in _features_read(loaded)}
    notes = tuple(note for kind, note in _NOTES.items() if any(_origin(each) == kind for each in inputs))
    write_bytes(out, to_onnx(loaded, inputs, " ".join(notes)).SerializeToString())
    named = {input_name(feature): text for feature, text in inputs.items()}
    return Export(out, loaded.schema.meter, named, loaded.verdict_names, loaded.threshold, notes)


def _features_read(model: Model) -> list[Feature]:
    scorers = [head.scorer for head in model.heads] + ([model.namer] if model.namer else [])
    trees = [scorer for scorer in scorers if isinstance(scorer, TreeEnsemble)]
    if other := [scorer.kind for scorer in scorers if scorer not in trees]:
        raise InputError(
            f"Only tree models can be exported, and this one holds a part of the kind {other[0]!r}. Train it "
            "with --detector boost, forest or tree."
        )
    if (nodes := sum(each.value.size for each in trees)) > MAX_NODES:
        raise InputError(
            f"The model has {nodes:,} nodes in ONNX, above the limit of {MAX_NODES:,}. Use boost."
        )
    read = [feature for feature in model.schema.features if feature.name in model.features_read]
    # Trees that read nothing still need an input, to tell the number of flows.
    return read or [model.schema.features[0]]


def _origin(feature: Feature) -> str | None:
    """Of a feature that no meter measures."""
    groups = {"memory": MEMORY_NAMES, "context": CONTEXT.names, "connection view": VIEW.names}
    return next((origin for origin, names in groups.items() if feature.name in names), None)


def _described(model: Model, feature: Feature) -> str:
    text = "text" if feature.kind == "category" else f"float32{feature.unit and f', in {feature.unit}'}"
    if origin := _origin(feature):
        return f"{text}: from the {origin}"
    for column in model.provenance.layout.with_role("feature"):
        if column.name == feature.name and (column.heading != feature.name or column.scale != 1):
            text += f": the column {column.heading!r}" + (
                f" times {column.scale:g}" if column.scale != 1 else ""
            )
    return text
