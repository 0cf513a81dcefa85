import gzip
import io
import json

import polars as pl
import pytest
from capture.frames import pcap
from polars.testing import assert_frame_equal

import nidsmith
from nidsmith.capture.profiles import PROFILES
from nidsmith.commands.demo import write_capture
from nidsmith.io.captures.unpacking import is_capture
from nidsmith.io.load import read_flows
from nidsmith.schema.builtin import builtin_schema
from nidsmith.schema.validity import violations


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_output_reads_back_as_valid_flows_of_its_meter(nidsmith_command, sample, tmp_path, profile, suffix):
    out = tmp_path / f"flows{suffix}"
    status, printed, _ = nidsmith_command("flows", sample.capture, "--out", out, "--meter", profile, "--json")
    flows, schema = read_flows(out), builtin_schema(PROFILES[profile].meter)
    assert (status, json.loads(printed)["flows"]) == (0, len(flows))
    assert (flows.schema.meter, flows.schema.names) == (schema.meter, schema.names)
    assert not flows.tags["time"].has_nulls()
    assert list(violations(schema, flows.to_array())) == []


def test_gzipped_files_folders_and_streams_give_the_same_flows(sample, tmp_path):
    content = sample.capture.read_bytes()
    (tmp_path / "no suffix").write_bytes(gzip.compress(content[:5000], 1) + gzip.compress(content[5000:], 1))
    (tmp_path / "notes.txt").write_text("not a capture")
    assert [is_capture(tmp_path / name) for name in ("no suffix", "notes.txt", "absent", "")] == [1, 0, 0, 0]
    for source in (tmp_path, io.BytesIO(content), io.BytesIO(gzip.compress(content, 1))):
        assert_frame_equal(nidsmith.flows(source).table, nidsmith.flows(sample.capture).table)


def test_a_cut_off_gzip_gives_its_flows_and_a_message(sample):
    packed = gzip.compress(sample.capture.read_bytes(), 1)
    result = nidsmith.flows(io.BytesIO(packed[: len(packed) // 2]))
    assert result.flows > 500
    assert "cut off" in str(result)


def test_a_capture_without_flows_gives_a_header(tmp_path):
    nidsmith.flows(io.BytesIO(pcap([])), tmp_path / "flows.csv")
    assert pl.read_csv(tmp_path / "flows.csv").shape == (0, 89)


def test_bad_input_leaves_earlier_output_alone(nidsmith_command, sample, tmp_path):
    out = tmp_path / "flows.csv"
    out.write_text("earlier")
    for arguments, reason in [
        ([sample.capture, sample.flows], "is not a capture"),
        ([tmp_path / "absent.pcap"], "Cannot read"),
        ([tmp_path], "holds no pcap"),
        ([out], "also an input"),
        ([sample.capture, "--meter", "zeek"], "corrected or cic2017"),
    ]:
        status, _, message = nidsmith_command("flows", *arguments, "--out", out)
        assert (status, reason in message, out.read_text()) == (2, True, "earlier")


def test_the_seed_decides_the_simulated_capture(tmp_path):
    for name, seed in enumerate([1, 1, 2]):
        write_capture(tmp_path / str(name), seed, size=50)
    first, same, other = (path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert first == same != other


def test_the_sample_has_every_class(sample):
    counts = read_flows(sample.flows).class_counts()
    assert list(counts) == ["Benign", "Botnet", "Brute Force", "DoS", "Probe"]
    assert min(counts.values()) == counts["Botnet"]


def test_a_capture_without_context_trains_a_novelty_detector_and_calibrates(sample, model):
    trained = nidsmith.train(sample.capture, context=False)
    assert trained.model.classes == ("Benign",)
    assert any("mostly benign" in note for note in trained.notes)
    write_capture(other := sample.capture.with_name("other.pcap"), seed=5, size=500)
    assert nidsmith.calibrate(model, other).calibration.benign_rows > 400
