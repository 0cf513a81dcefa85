"""ART's HopSkipJump with its default settings: KIND PARAMETERS ARRAYS.

It fits the same seeded model again, and prints the attack's time and the share of rows that still alert.
"""

import json
import sys
import time

import numpy as np
from art.attacks.evasion import HopSkipJump
from art.estimators.classification import SklearnClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

kind, given = {"forest": RandomForestClassifier, "network": MLPClassifier}[sys.argv[1]], np.load(sys.argv[3])
model = kind(**json.loads(sys.argv[2])).fit(given["training"], given["labels"])
rows = given["rows"][model.predict(given["rows"]) == 1]
np.random.seed(0)
start = time.perf_counter()
attack = HopSkipJump(SklearnClassifier(model, clip_values=(0.0, 1.0)), batch_size=1024, verbose=False)
changed = attack.generate(rows, mask=given["mask"])
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "survived": model.predict(changed).sum() / len(given["rows"])}))
