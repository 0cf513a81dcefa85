"""The fastest pipeline that a user would write: polars reads the file, and LightGBM predicts.

Usage: load FILE, fit FILE MODEL, or detect FILE MODEL OUT. The alerts get no class, which favours this side.
"""

import sys

import polars as pl


def read(path):
    *features, label = pl.scan_csv(path, infer_schema=False).collect_schema().names()
    table = pl.read_csv(path, schema=dict.fromkeys(features, pl.Float32) | {label: pl.String})
    return table.drop(label), table[label]


def main(job, path, model=None, out=None):
    features, labels = read(path)
    if job == "load":
        print(features.height)
        return
    import lightgbm

    rows = features.to_numpy(order="c")
    if job == "fit":
        # The size and shape of nidsmith's own ensemble.
        settings = {
            "objective": "binary",
            "num_leaves": 31,
            "max_depth": 6,
            "learning_rate": 0.15,
            "verbose": -1,
        }
        lightgbm.train(settings, lightgbm.Dataset(rows, (labels != "BENIGN").to_numpy()), 150).save_model(
            model
        )
        return
    scores = pl.DataFrame({"score": lightgbm.Booster(model_file=model).predict(rows)})
    scores.with_row_index("row").filter(pl.col("score") > 0.5).write_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
