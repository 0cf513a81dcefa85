"""ART's HopSkipJump with its default settings: MODEL ROWS. Prints its time and how many rows still alert."""

import json
import sys
import time

import joblib
import numpy as np
from art.attacks.evasion import HopSkipJump
from art.estimators.classification import SklearnClassifier

model, given = joblib.load(sys.argv[1]), np.load(sys.argv[2])
rows = given["rows"][model.predict(given["rows"]) == 1]
np.random.seed(0)
start = time.perf_counter()
attack = HopSkipJump(SklearnClassifier(model, clip_values=(0.0, 1.0)), batch_size=1024, verbose=False)
changed = attack.generate(rows, mask=given["mask"])
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "survived": model.predict(changed).sum() / len(given["rows"])}))
