"""Damaged model files. Run this file with a count, to try more of them than the tests do."""

import copy
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from nidsmith.errors import ModelFileError
from nidsmith.model.explain import driving_features
from nidsmith.model.file import MODEL_FILE, load_model

SAVED_MODELS = sorted((Path(__file__).parents[1] / "saved_models").glob("*/*.nids"))
ODD_JSON = [
    None,
    -1,
    0,
    2**70,
    1e308,
    float("nan"),
    float("inf"),
    "",
    "x",
    "trees",
    "novelty",
    [],
    [[]],
    {},
    True,
]
ODD_NUMBERS = [-1, 0, 1, 2, 255, 2**31 - 1, -(2**31), np.nan, np.inf, -np.inf, 1e38]


def damaged_bytes(path, random):
    content = bytearray(path.read_bytes())
    place = int(random.integers(random.choice([16, 3000, len(content)])))
    match random.integers(3):
        case 0:
            del content[place:]
        case 1:
            content[place] ^= 1 << int(random.integers(8))
        case _:
            content[place : place + int(random.integers(9))] = random.bytes(int(random.integers(1, 9)))
    return bytes(content)


def forged(path, random, container=MODEL_FILE):
    """Wrong content under a right checksum, so that only the structural checks stand in its way."""
    manifest, arrays = container.unpack(path)
    if random.random() < 0.4:
        node = manifest = copy.deepcopy(manifest)
        while True:
            key = (
                list(node)[random.integers(len(node))]
                if isinstance(node, dict)
                else random.integers(len(node))
            )
            if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.8):
                break
            node = node[key]
        if random.random() < 0.2:
            del node[key]
        else:
            node[key] = ODD_JSON[random.integers(len(ODD_JSON))]
        return container.pack(manifest, arrays)
    name = random.choice(sorted(arrays))
    array = np.array(arrays.pop(name))
    match random.integers(6):
        case 0:
            array = array.ravel()[: random.integers(array.size + 1)]
        case 1:
            array = array.astype(random.choice(["i1", "i4", "i8", "f4", "f8", "?"]))
        case 2:
            name += "x"
        case _:
            array.flat[random.integers(array.size)] = np.array(random.choice(ODD_NUMBERS)).astype(array.dtype)
    return container.pack(manifest, {**arrays, name: array})


def try_mutations(count, folder, seed=0):
    """Each file is refused with ModelFileError, or opens and scores. Anything else is raised."""
    random, outcomes, target = np.random.default_rng(seed), Counter(), folder / "mutated.nids"
    for number in range(count):
        mutate = forged if random.random() < 0.6 else damaged_bytes
        with np.errstate(all="ignore"):
            target.write_bytes(mutate(SAVED_MODELS[number % len(SAVED_MODELS)], random))
        try:
            model = load_model(target)
        except ModelFileError:
            outcomes[mutate.__name__, "refused"] += 1
            continue
        rows = random.choice([0, 1, 10, 60, 500, np.nan, np.inf], (20, len(model.schema.features))).astype(
            "f"
        )
        verdicts = model.judge(rows)
        assert verdicts.labels.max() < len(model.verdict_names)
        assert len(driving_features(model, rows, verdicts.head)) == len(model.was_fitted_on(rows))
        outcomes[mutate.__name__, "opened"] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(try_mutations(int(sys.argv[1]), Path(scratch), seed=1))  # noqa: T201
