import json
import os
import stat
from threading import Thread

import numpy as np
import polars as pl
import pytest
from networks import DESKTOP, METERS, attacks, connections, logged, office, write_log

import nidsmith
from nidsmith.commands.demo import write_capture
from nidsmith.features.derived import TRAFFIC, UNORDERED, has_context
from nidsmith.io.load import ReadOptions
from nidsmith.model.file import load_model
from nidsmith.pipeline.reading import is_traffic, read_for_training

DAY = 86_400


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("no-labels")


@pytest.fixture(scope="module")
def trained(folder):
    """On a log in which a scan is hidden."""
    log = write_log(folder / "conn.log", logged(office(0), attacks(20_000)["Scan"]))
    return nidsmith.run(log, folder / "out")


@pytest.fixture(scope="module")
def later():
    labelled = (flows.with_columns(label=pl.lit(name)) for name, flows in attacks(DAY + 600).items())
    return logged(office(1, DAY, hours=3).with_columns(label=pl.lit("Benign")), *labelled)


def verdicts(model, data, **options):
    return nidsmith.detect(model, data, all_rows=True, **options).table


def test_the_report_lists_the_hidden_attack_and_says_what_is_made_up(trained):
    [suspect] = trained.screening.suspects
    assert (suspect.looks_like, suspect.source, suspect.flows, suspect.ports) == ("Scan", DESKTOP, 200, 200)
    assert "taken as mostly benign" in str(trained) and "real attacks is not measured" in str(trained)
    report = json.loads(trained.report_path.with_suffix(".json").read_text())
    assert report["screening"]["false_alarms_per_day"]["value"] == 0
    costs = {(cost["attack"], cost["tactic"]): cost["limit"] for cost in report["episodes"]["costs"]}
    assert costs["Scan", "slow down"] >= 60 and costs["Brute Force", "slow down"] >= 30
    assert costs["Beacon", "slow down"] >= 300 and costs["Beacon", "jitter"] >= 0.3


def test_the_model_file_is_private_and_holds_no_address(trained):
    assert stat.S_IMODE(trained.model_path.stat().st_mode) == 0o600
    assert b"192.0.2.80" not in trained.model_path.read_bytes()
    assert load_model(trained.model_path).schema == TRAFFIC


@pytest.mark.parametrize("meter", METERS)
def test_it_finds_and_names_each_attack_in_any_meters_log(trained, later, folder, meter):
    found = verdicts(trained.model_path, write_log(folder / f"{meter}.txt", later.drop("label"), meter))
    found = found.filter(src_ip=DESKTOP)
    truth = dict(later.filter(src=DESKTOP).group_by("dst").agg(pl.first("label")).iter_rows())
    right = found.group_by(label=pl.col("dst_ip").replace_strict(truth)).agg(
        right=(pl.col("class") == pl.col("dst_ip").replace_strict(truth)).mean()
    )
    shares = dict(right.iter_rows())
    assert len(shares) == 6 and shares["Benign"] == 1 and min(shares.values()) >= 0.85


def test_a_new_device_is_no_alarm(trained, folder):
    device = office(2, DAY, hours=6).filter(pl.col("dst") != "192.0.2.80")
    device = device.with_columns(pl.col("dst").str.replace(r"^\d+", "100"), src=pl.lit("10.0.0.77"))
    dead = connections(DAY + np.arange(100) * 60, "192.0.2.80", 443, state="silent")
    assert nidsmith.detect(trained.model, write_log(folder / "new.log", logged(device, dead))).alerts == 0


def test_verdicts_are_the_same_from_one_file_many_a_pipe_and_the_api(trained, later, folder):
    whole = write_log(folder / "whole.log", later)
    expected = verdicts(trained.model, whole)["score"]
    parts = [write_log(folder / f"part{k}.log", part) for k, part in enumerate(later.iter_slices(301))]
    assert verdicts(trained.model, parts)["score"].equals(expected)

    def trickle():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            content = whole.read_bytes()
            for start in range(0, len(content), 9973):
                pipe.write(content[start : start + 9973])

    reading, writing = os.pipe()
    Thread(target=trickle).start()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        assert verdicts(trained.model, pipe)["score"].equals(expected)
    margins = trained.model.margins(trained.model.encode(nidsmith.read_flows(whole)))
    assert np.allclose(trained.model.scores(margins), expected)


def test_evaluate_calibrate_and_audit_take_such_a_model(trained, later, folder):
    metrics = nidsmith.evaluate(trained.model, write_log(folder / "labelled.log", later)).scores.metrics
    assert metrics.false_alarms == 0 and metrics.detection_rate.value > 0.9
    quiet = write_log(folder / "quiet.csv", office(3, 2 * DAY, hours=2), "argus")
    calibrated = nidsmith.calibrate(trained.model, quiet, folder / "calibrated.nids").model
    # However quiet the traffic, no threshold falls below the floor.
    assert [head.threshold for head in calibrated.heads] == [head.threshold for head in trained.model.heads]
    assert stat.S_IMODE((folder / "calibrated.nids").stat().st_mode) == 0o600
    assert "one probe in" in str(nidsmith.audit(calibrated, quiet))


def test_harden_trains_on_the_episodes_that_got_through(trained, folder):
    result = nidsmith.harden(trained.model, folder / "conn.log", folder / "hardened.nids", seed=1)
    before, after = (
        np.mean([np.mean(cost.caught) for cost in audit.costs]) for audit in (result.before, result.after)
    )
    assert after >= before - 0.03 and "Now it is" in str(result)
    assert load_model(folder / "hardened.nids").memory.keys.size > 100


def test_flows_without_addresses_are_refused_and_shuffled_ones_noted(trained, later, folder):
    flows = nidsmith.read_flows(
        write_log(folder / "shuffled.log", later.sample(fraction=1, shuffle=True, seed=0))
    )
    assert UNORDERED in nidsmith.detect(trained.model, flows).notes
    bare = pl.read_csv(write_log(folder / "bare.csv", later, "argus")).drop("SrcAddr", "DstAddr")
    with pytest.raises(nidsmith.InputError, match="lacks addresses"):
        nidsmith.detect(trained.model, bare)


def test_one_short_capture_with_a_few_logged_flows_is_enough(later, folder, hurried):
    write_capture(capture := folder / "short.pcap", seed=2, size=30)
    model = nidsmith.train([capture, write_log(folder / "few.log", office(0, hours=1)[:5])]).model
    assert nidsmith.detect(model, write_log(folder / "scan.log", attacks(0)["Scan"])).by_class["Scan"] > 180


def test_which_tables_get_context(later, folder):
    def read(table, **options):
        return read_for_training(write_log(folder / "table.log", table), ReadOptions(), 0, **options)

    shuffled = later.sample(fraction=1, shuffle=True, seed=0)
    labelled = read(later, context=True)
    assert has_context(labelled.schema) and labelled.schema.meter == "zeek"
    assert not has_context(read(later).schema) and not has_context(read(shuffled, context=True).schema)
    assert is_traffic(read(later.filter(label="Benign"), context=True))
    sorted_again = read(shuffled.drop("label"), context=True)
    assert is_traffic(sorted_again) and sorted_again.features["pair_probed_ports_10m"].max() > 190


def test_a_likely_label_column_is_asked_about(later, folder):
    table = pl.read_csv(write_log(folder / "odd.csv", later, "argus")).with_columns(befund=later["label"])
    with pytest.raises(nidsmith.InputError, match="'befund' may be one"):
        nidsmith.train(table)
