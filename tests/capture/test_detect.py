import gzip
import io
import json
from functools import partial

import polars as pl
import pytest
from capture.frames import EPOCH, Packet, framed, pcap
from polars.testing import assert_frame_equal

import nidsmith

ENDS = ["time", "src_ip", "src_port", "dst_ip", "dst_port", "protocol"]


@pytest.mark.parametrize("profile", ["corrected", "cic2017"])
def test_a_capture_is_metered_as_the_model_was(sample, profile):
    table = nidsmith.label(sample.capture, sample.rules, meter=profile).table
    model = nidsmith.train(table, detector="tree", false_alarms=0.01).model
    from_packets, from_table = (
        nidsmith.detect(model, data, all_rows=True) for data in (sample.capture, table)
    )
    assert from_packets.alerts > 50
    assert_frame_equal(from_packets.table.drop("community_id"), from_table.table.drop("community_id"))
    # The original meter's table does not say which ICMP message a flow was.
    known = from_table.table["protocol"].is_in(["6", "17"]) | (profile == "corrected")
    assert (
        from_packets.table["community_id"]
        .filter(known)
        .equals(from_table.table["community_id"].filter(known))
    )


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
@pytest.mark.parametrize("pack", [bytes, partial(gzip.compress, compresslevel=1)], ids=["plain", "gzip"])
@pytest.mark.parametrize("kind", ["capture", "flows"])
def test_a_stream_gives_the_alerts_of_the_file(sample, model, kind, pack, stream):
    path = getattr(sample, kind)
    content = path.read_bytes() if kind == "capture" else path.read_bytes().rstrip()
    assert_frame_equal(
        nidsmith.detect(model, stream(pack(content))).table, nidsmith.detect(model, path).table
    )


@pytest.mark.parametrize("name", ["alerts.csv", "alerts.jsonl"])
def test_a_pipe_writes_what_the_file_would_and_keeps_the_earlier_output(sample, model, tmp_path, name):
    out = tmp_path / name
    nidsmith.detect(model, sample.capture, out, all_rows=name.endswith("csv"))
    earlier = out.read_text()
    with pytest.raises(nidsmith.InputError):
        nidsmith.detect(model, Pipe(b""), out)
    result = nidsmith.detect(model, Pipe(sample.capture.read_bytes()), out, all_rows=name.endswith("csv"))
    assert out.read_text() == (tmp_path / f"{name}.1").read_text() == earlier
    assert f"{name}.1" in result.notes[0]


def test_rows_are_numbered_across_inputs(sample, model):
    table = nidsmith.detect(model, [sample.capture, sample.flows], all_rows=True).table
    assert table["row"].to_list() == list(range(2 * pl.read_csv(sample.flows).height))


def test_models_that_packets_cannot_feed_are_refused(sample, zeek_model):
    with pytest.raises(nidsmith.InputError, match="Run Zeek"):
        nidsmith.detect(zeek_model, sample.capture)
    table = pl.DataFrame(
        {"logins": [0, 1, 7] * 140, "shells": [0, 1, 1, 2, 5] * 84, "label": ["ok", "bad"] * 210}
    )
    with pytest.raises(nidsmith.InputError, match=r"logins and shells\. nidsmith cannot compute"):
        nidsmith.detect(nidsmith.train(table, detector="tree").model, sample.capture)


def test_an_nsl_kdd_model_is_refused_with_the_reason(real_data, sample):
    rows = (real_data / "nsl-kdd" / "KDDTrain+.txt").read_bytes().splitlines(keepends=True)[:2000]
    model = nidsmith.train(io.BytesIO(b"".join(rows)), detector="tree").model
    with pytest.raises(nidsmith.InputError, match=r"nsl-kdd.*cannot compute those from packets"):
        nidsmith.detect(model, sample.capture)


def test_json_lines_alerts_have_the_eve_shape(nidsmith_command, conn_log, zeek_model, tmp_path):
    nidsmith_command("detect", zeek_model, conn_log, "--out", tmp_path / "alerts.jsonl")
    lines = (tmp_path / "alerts.jsonl").read_text()
    assert nidsmith_command("detect", zeek_model, conn_log, "--out", "-")[1] == lines
    event, flat = (
        json.loads(lines.splitlines()[0]),
        nidsmith.detect(zeek_model, conn_log).table.row(0, named=True),
    )
    assert event["timestamp"] == f"{flat['time']:%Y-%m-%dT%H:%M:%S.%f}+0000"
    assert (event["event_type"], event["proto"], event["alert"]["category"]) == (
        "alert",
        "TCP",
        flat["class"],
    )
    assert (event["uid"], event["dest_ip"], event["dest_port"]) == (
        flat["uid"],
        flat["dst_ip"],
        flat["dst_port"],
    )
    assert event["features"] == flat["features"].split(", ")


def test_all_rows_stay_flat_in_json_lines(sample, model, tmp_path):
    result = nidsmith.detect(model, sample.capture, tmp_path / "all.jsonl", all_rows=True)
    written = pl.read_ndjson(tmp_path / "all.jsonl")
    assert (written.height, written["alert"].sum()) == (result.rows, result.alerts)


def test_alerts_are_printed_as_a_table_and_json_replaces_it(nidsmith_command, sample, model):
    status, table, summary = nidsmith_command("detect", model, sample.capture, "--alerts")
    result = json.loads(nidsmith_command("detect", model, sample.capture, "--json")[1])
    assert (status, table.splitlines()[0].split()) == (0, [*ENDS, "class", "score", "features"])
    assert len(table.splitlines()) - 1 == result["alerts"]
    assert result["by_host"][0]["host"] in summary


def test_text_from_a_log_cannot_steer_the_terminal(nidsmith_command, conn_log, zeek_model, tmp_path):
    (tmp_path / "conn.log").write_text(conn_log.read_text().replace("x\t", "\x1b[2J\t"))
    printed = nidsmith_command("detect", zeek_model, tmp_path / "conn.log", "--alerts")[1]
    assert "\\x1b[2J" in printed
    assert "\x1b" not in printed


def test_unlike_traffic_is_reported_as_drift(sample, model):
    packets = [
        Packet(EPOCH + n * 10**6, src_port=n // 9, protocol=17, payload=900 + n % 9) for n in range(2700)
    ]
    assert any("Drift" in note for note in nidsmith.detect(model, io.BytesIO(pcap(framed(packets)))).notes)
    assert nidsmith.detect(model, sample.capture).notes == ()
