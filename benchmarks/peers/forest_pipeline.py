"""The pandas and scikit-learn pipeline of Zhao, Fok and Thing: clean, top 32 by chi-squared, forest.

Usage: JOB FILE TRAINING_FILE. Jobs that need a forest fit one first, and report that time, so that it
can be taken off.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler


def read(path):
    table = pd.read_csv(path).rename(columns=str.strip).replace([np.inf, -np.inf], np.nan).dropna()
    return table.drop(columns="Label"), table["Label"]


def fit(features, labels):
    forest = RandomForestClassifier(random_state=0, n_jobs=-1)
    return make_pipeline(MinMaxScaler(), SelectKBest(chi2, k=32), forest).fit(features, labels)


def main(job, path, training_path):
    start = time.perf_counter()
    model = None if job in ("train", "inspect") else fit(*read(training_path))
    setup_seconds = time.perf_counter() - start
    features, labels = read(path)
    if job == "train":
        features, _, labels, _ = train_test_split(features, labels, test_size=0.2, random_state=0)
        fit(features, labels)
    elif job == "inspect":
        print(labels.value_counts(), features.duplicated().sum(), features.describe(), file=sys.stderr)
    elif job == "evaluate":
        classification_report(labels, model.predict(features), zero_division=0)
    else:
        np.quantile(model.predict_proba(features[labels == "BENIGN"])[:, 0], 0.001)
    print(json.dumps(setup_seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
