"""Whether ONNX Runtime decides as `detect` does on real rows: python -m benchmarks.export"""

import onnxruntime
import polars as pl

import nidsmith
from benchmarks.harness import CIC_SUBSET, DATA, scratch

KDD = DATA / "nsl-kdd"
TRAINING_ROWS = 20_000


def differences(model, data):
    """Rows, rows with a value that is not finite, alerts, and rows whose alert or class differs."""
    path, features = scratch("model.onnx"), model.prepare(nidsmith.read_flows(data)).features
    nidsmith.export(model, path)
    session, feed = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        column = features[each.name]
        is_text = each.type == "tensor(string)"
        feed[each.name] = (
            column.cast(pl.String).fill_null("") if is_text else column.cast(pl.Float32)
        ).to_numpy()
    alert, score, name = session.run(None, feed)
    expected = nidsmith.detect(model, data, all_rows=True).table
    odd = features.select(
        pl.any_horizontal(~pl.selectors.numeric().is_finite().fill_null(False)).sum()
    ).item()
    wrong = (name != expected["class"].to_numpy()) | (alert != (expected["class"] != model.benign).to_numpy())
    gap = abs(score - expected["score"].to_numpy()).max()
    return (
        f"{len(alert):,}",
        odd,
        f"{alert.sum():,}",
        wrong.sum(),
        f"{gap:.0e}",
        f"{path.stat().st_size / 1e6:.1f}",
    )


def models():
    """Each with its name and the data that it scores."""
    for training, scored in ((KDD / "KDDTrain+.txt", KDD / "KDDTest+.txt"), (CIC_SUBSET, CIC_SUBSET)):
        flows = nidsmith.read_flows(training)
        flows = flows.take(pl.int_range(len(flows), eager=True).sample(TRAINING_ROWS, seed=0).to_numpy())
        boost = nidsmith.train(flows, benign_share=0.99).model
        yield scored, "boost", boost
        yield from ((scored, kind, nidsmith.train(flows, detector=kind).model) for kind in ("forest", "tree"))
        yield scored, "hardened", nidsmith.harden(boost, flows).model
        yield scored, "novelty", nidsmith.train(flows.take(flows.is_class(flows.benign))).model
    other = DATA / "cse-cic-ids2018"
    yield (
        other / "test.csv.gz",
        "--network",
        nidsmith.train(flows, network=other / "own-traffic.csv.gz").model,
    )
    unlabelled = nidsmith.train(min((DATA / "networks" / "quiet").iterdir())).model
    yield from ((path, "no labels", unlabelled) for path in sorted((DATA / "networks" / "attacks").iterdir()))


def main():
    print("| Scored | Model | Rows | With NaN or infinity | Alerts | Differ | Largest score gap | MB |")
    for scored, kind, model in models():
        print("|", " | ".join(map(str, (scored.name, kind, *differences(model, scored)))), "|", flush=True)


if __name__ == "__main__":
    main()
