"""Save one small model of each kind, with its scores. Run once, when a new format version is released.

The folders of earlier versions are what later releases must still open: never write them again.
"""

import json
import sys
from pathlib import Path

import polars as pl

import nidsmith
from nidsmith.model.file import FORMAT_VERSION
from nidsmith.model.settings import DETECTORS

sys.path.insert(0, str(Path(__file__).parents[1]))
from networks import attacks, logged, office, write_log
from tables import toy_table

folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
folder.mkdir()
training = toy_table(sizes={"benign": 120, "flood": 30, "scan": 30})
odd = training[:3].with_columns(seconds=pl.Series([None, float("nan"), float("inf")]), service=pl.lit("new"))
rows = pl.concat([training[:10], toy_table(1, {"benign": 9, "flood": 6, "scan": 6, "unseen": 3}), odd])
rows.write_csv(folder / "rows.csv")

models = {kind: nidsmith.train(training, detector=kind, false_alarms=0.05).model for kind in DETECTORS}
models["novelty"] = nidsmith.train(training.filter(label="benign"), false_alarms=0.05).model
models["hardened"] = nidsmith.harden(models["boost"], training, false_alarms=0.1).model
for name, model in models.items():
    nidsmith.save_model(model, folder / f"{name}.nids")
    scores = nidsmith.detect(model, folder / "rows.csv", all_rows=True).table.select("class", "score")
    fitted = model.was_fitted_on(model.encode(nidsmith.read_flows(rows, like=model.schema)))
    (folder / f"{name}.json").write_text(
        json.dumps(scores.with_columns(fitted=fitted).to_dict(as_series=False))
    )

# A model without labels also rests on the context and on its hashes of addresses staying as they are.
(folder := folder / "episodes").mkdir()
log = write_log(folder / "conn.log", office(0, hours=3))
nidsmith.train(log, folder / "model.nids")
write_log(log, logged(office(1, 20_000, hours=1)[:80], *(rows[:25] for rows in attacks(20_000).values())))
scores = nidsmith.detect(folder / "model.nids", log, all_rows=True).table.select("class", "score")
(folder / "scores.json").write_text(json.dumps(scores.to_dict(as_series=False)))
