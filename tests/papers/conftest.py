"""Small made-up tables with the columns and labels of the two datasets."""

import numpy as np
import polars as pl
import pytest

from nidsmith.schema.builtin import builtin_schema


def kdd_table(seed, rows):
    """DoS shows only in a feature that it may change, Probe only in one that it must keep."""
    random = np.random.default_rng(seed)
    label = np.resize(["normal"] * 4 + ["neptune", "neptune", "satan", "satan", "imap", "perl"], rows)
    columns = {name: np.zeros(rows, int) for name in builtin_schema("nsl-kdd").names}
    errors = random.random(rows).round(2)
    columns |= {
        "protocol_type": random.choice(["tcp", "udp"], rows),
        "service": random.choice(["http", "smtp"], rows),
        "flag": random.choice(["SF", "S0"], rows),
        "src_bytes": random.integers(0, 5000, rows),
        "serror_rate": errors,
        "srv_serror_rate": errors,
        "dst_host_count": random.integers(0, 40, rows) + 200 * (label == "neptune"),
        "count": random.integers(1, 40, rows) + 400 * (label == "satan"),
        "is_guest_login": (label == "imap").astype(int),
        "root_shell": (label == "perl").astype(int),
    }
    return pl.DataFrame(columns | {"label": label})


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """A folder with nsl-kdd/, cic-ids2017/ and a table that belongs to neither."""
    root = tmp_path_factory.mktemp("datasets")
    kdd, cic = root / "nsl-kdd", root / "cic-ids2017"
    kdd.mkdir()
    cic.mkdir()
    train, test = kdd_table(0, 1200), kdd_table(1, 200)
    train.write_csv(kdd / "KDDTrain+.txt", include_header=False)
    test.write_csv(kdd / "KDDTest+.txt", include_header=False)
    pl.concat([train[:150], test[:50]]).write_csv(kdd / "kdd_test.csv")
    cic_table().write_csv(cic / "subset.csv")
    (root / "other.csv").write_text("a,label\n1,benign\n")
    return root


def cic_table():
    random = np.random.default_rng(0)
    label = np.repeat(["BENIGN", "Bot", "DoS Hulk", "Heartbleed"], [500, 100, 50, 5])
    rows, bot = len(label), label == "Bot"
    schema = builtin_schema("cic2017")
    columns = {feature.name: np.zeros(rows) for feature in schema.features if feature.name != "protocol"}
    for name in ("duration", "fwd_bytes", "packets_per_s", "fwd_iat_mean", "bwd_iat_mean", "length_mean"):
        columns[name] = random.integers(1, 1000, rows).astype(float)
    columns["dst_port"] = np.where(bot, random.choice([8080, 9000], rows), 80)
    columns["bwd_init_window"] = np.where(bot, 237, -1)
    columns["idle_max"] = 1e6 * np.isin(label, ["DoS Hulk", "Heartbleed"])
    columns["packets_per_s"][[0, 500]] = np.inf, np.nan
    return pl.DataFrame(columns | {"Label": label})
