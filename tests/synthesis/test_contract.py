"""What every synthesizer must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from model.mutations import forged

from nidsmith.errors import InputError, ModelFileError, TrainingError
from nidsmith.io.load import read_flows
from nidsmith.io.restore import to_input_frame
from nidsmith.schema.validity import violations
from nidsmith.synthesis.file import SYNTHESIZER_FILE, load_synthesizer, write_fitted
from nidsmith.synthesis.registry import METHODS, synthesizer
from nidsmith.table.flows import concat
from nidsmith.table.relations import with_relations

pytestmark = pytest.mark.parametrize("method", METHODS)
FORGERIES = 25
PORTS = {80, 443, 8080}


@cache
def beacons():
    """An unknown table with a total, a rate, an order, a port, a category and a column with gaps."""
    random, rows = np.random.default_rng(0), 300
    table = pl.DataFrame(
        {
            "dst_port": random.choice(sorted(PORTS), rows),
            "service": random.choice(["web", "proxy"], rows),
            "sent": random.integers(100, 5000, rows),
            "received": random.integers(100, 5000, rows),
            "seconds": random.lognormal(0, 1, rows),
            "jitter": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
            "label": ["beacon"] * rows,
        }
    ).with_columns(total=pl.col("sent") + pl.col("received"), rate=pl.col("sent") / pl.col("seconds"))
    return with_relations(read_flows(table))


def brief(method):
    found = synthesizer(method)
    return replace(found, steps=30) if hasattr(found, "steps") else found


@cache
def fitted(method):
    return brief(method).fit(beacons())


@pytest.mark.parametrize("count", [0, 1, 9000])
def test_gives_the_count_and_marks_the_rows(method, count):
    made = fitted(method).sample(count)
    assert len(made) == made.is_class("beacon").sum() == count
    assert made.schema == beacons().schema and not len(made.observed())


def test_rows_are_valid_by_the_schema_and_by_plain_arithmetic(method):
    made = fitted(method).sample(2000)
    rows = made.features
    assert violations(made.schema, made.to_array()) == {}
    assert (rows["total"] == rows["sent"] + rows["received"]).all() and (rows["sent"] % 1 == 0).all()
    assert np.allclose(rows["rate"], rows["sent"] / rows["seconds"]) and rows["seconds"].min() > 0
    assert set(rows["service"]) <= {"web", "proxy"} and set(rows["dst_port"]) <= PORTS


def test_the_seed_decides_the_rows(method):
    rows = fitted(method).sample(50, seed=1).features
    assert brief(method).fit(beacons()).sample(50, seed=1).features.equals(rows)
    assert not fitted(method).sample(50, seed=2).features.equals(rows)


def test_never_learns_from_made_up_rows(method):
    rows = beacons().to_array() * np.where(np.array(beacons().schema.names) == "seconds", 1000, 1)
    mixed = concat([beacons(), beacons().with_rows(rows, "synthetic")])
    assert brief(method).fit(mixed).sample(50).features.equals(fitted(method).sample(50).features)


@pytest.mark.parametrize("rows", [1, 2, 11])
def test_a_class_too_small_for_it_gets_another_method(method, rows):
    made = synthesizer(brief(method), rows).fit(beacons().take(np.arange(rows))).sample(20)
    assert len(made) == 20 and violations(made.schema, made.to_array()) == {}


def test_a_saved_one_makes_the_same_rows(method, tmp_path):
    write_fitted(fitted(method), tmp_path / "saved")
    loaded = load_synthesizer(tmp_path / "saved")
    assert (loaded.method, loaded.class_name) == (method, "beacon")
    assert loaded.sample(300, seed=4).equals(to_input_frame(fitted(method).sample(300, seed=4)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forged_file_is_refused_or_harmless(method, tmp_path):
    write_fitted(fitted(method), tmp_path / "saved")
    random, refused = np.random.default_rng(0), 0
    for _ in range(FORGERIES):
        (tmp_path / "forged").write_bytes(forged(tmp_path / "saved", random, SYNTHESIZER_FILE))
        try:
            assert len(load_synthesizer(tmp_path / "forged").sample(40)) == 40
        except ModelFileError, TrainingError:
            refused += 1
    assert refused > FORGERIES / 3


def test_refuses_several_classes(method):
    other = replace(beacons(), tags=beacons().tags.with_columns(pl.lit("scan").alias("class")))
    with pytest.raises(InputError, match="one class"):
        brief(method).fit(concat([beacons(), other]))
