import gzip
import io
import os
import signal
import threading

import polars as pl
import pytest
from monitor.logs import FIELDS, eve_line, flow, other_event, training_flows, zeek_header, zeek_line, zeek_log
from monitor.running import append, catch_up, events, following, started, until

import nidsmith

HEAD = zeek_header()


def lines(*numbers, port=22, fields=FIELDS):
    return "".join(zeek_line(flow(number, port=port, uid=f"C{number}"), fields) for number in numbers)


def uids(rows):
    return [int(row["uid"][1:]) for row in rows]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "conn.log"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "alerts.jsonl"


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_a_restart_goes_on_where_the_last_run_stopped(zeek_model, log, out, suffix):
    out = out.with_suffix(suffix)
    out.write_text("something else")
    log.write_text(HEAD + lines(1) + lines(2)[:30])
    assert catch_up(zeek_model, log, out).rows == 1
    append(log, lines(2)[30:] + lines(3))
    assert [catch_up(zeek_model, log, out).rows for _ in range(2)] == [2, 0]
    rows = {".csv": pl.read_csv, ".jsonl": pl.read_ndjson, ".parquet": pl.read_parquet}[suffix](out)
    assert (uids(rows.to_dicts()), rows["row"].to_list()) == ([1, 2, 3], [0, 1, 2])
    assert out.with_name(f"{out.name}.1").read_text() == "something else"


def test_the_bookmark_is_private_and_names_no_address(zeek_model, log, out):
    log.write_text(HEAD + lines(1, 2) + lines(3, port=443))
    catch_up(zeek_model, log, out)
    (bookmark,) = out.parent.glob(".*")
    assert bookmark.stat().st_mode & 0o777 == 0o600
    assert b"198.51.100.9" not in bookmark.read_bytes()


def test_hours_that_zeekctl_archived_meanwhile_are_read_but_not_older_ones(zeek_model, tmp_path, out):
    log, day = tmp_path / "current" / "conn.log", tmp_path / "2025-03-03"
    log.parent.mkdir(), day.mkdir()

    def archive(hour, text, name="conn"):
        path = day / f"{name}.{hour}:00:00-{hour + 1}:00:00.log.gz"
        path.write_bytes(gzip.compress((HEAD + text).encode()))
        os.utime(path, (1e9 + hour, 1e9 + hour))

    archive(10, lines(1))
    log.write_text(HEAD + lines(2))
    catch_up(zeek_model, log, out)
    archive(11, lines(2, 3)), archive(12, lines(4)), archive(12, lines(9), "conn_long")
    log.write_text(HEAD + lines(5))
    catch_up(zeek_model, log, out)
    assert uids(events(out)) == [2, 3, 4, 5]


def test_a_log_without_its_header_takes_that_of_its_rotated_copy(zeek_model, log, out):
    log.with_name("conn.log.1").write_text(HEAD + lines(1))
    log.write_text("\0" * 99 + lines(2)[40:] + lines(3))
    catch_up(zeek_model, log, out)
    assert uids(events(out)) == [3]


def test_a_log_that_is_not_there_yet_is_waited_for(zeek_model, log, out):
    notes = []
    with following(zeek_model, log, out, on_note=notes.append):
        until(lambda: notes)
        log.write_text(HEAD + lines(1))
        until(lambda: events(out))
    assert notes == [f"Waiting for {log}: No such file or directory."]


def test_fields_may_change_and_those_that_do_not_fit_are_counted(zeek_model, log, out):
    wider, narrow = ["vlan", *reversed(FIELDS)], FIELDS[:6]
    parts = [
        zeek_header(fields) + lines(n, fields=fields)
        for n, fields in enumerate([FIELDS, wider, narrow, FIELDS])
    ]
    log.write_text("".join(parts))
    result = catch_up(zeek_model, log, out)
    assert uids(events(out)) == [0, 1, 3]
    assert "Left out 1 row: its columns do not fit" in result.notes[0]


def test_a_log_of_another_meter_is_refused_and_nothing_is_marked_as_read(zeek_model, eve_model, log, out):
    log.write_text(HEAD + lines(1))
    with pytest.raises(nidsmith.InputError):
        catch_up(eve_model, log, out)
    assert catch_up(zeek_model, log, out).rows == 1


def test_other_events_and_long_ones_are_counted_and_not_told(eve_model, log, out, tmp_path):
    notes, metrics = [], tmp_path / "nidsmith.prom"
    log.write_text(other_event())
    with following(eve_model, log, out, on_note=notes.append, metrics=metrics):
        for number in range(3):
            append(log, other_event(number << 20) + eve_line(flow(port=22, uid=f"C{number}")))
            until(lambda: len(events(out)) > number)  # noqa: B023
        assert not any("not a flow" in note for note in notes)
    samples = dict(line.rsplit(" ", 1) for line in metrics.read_text().splitlines() if line[0] != "#")
    skipped = {name: int(value) for name, value in samples.items() if "skipped" in name and value != "0"}
    assert sorted(skipped.values()) == [2, 2]
    assert (samples["nidsmith_flows_total"], samples['nidsmith_alerts_total{class="Brute Force"}']) == (
        "3",
        "3",
    )
    assert samples['nidsmith_incidents_total{severity="medium"}'] == "1"
    assert float(samples["nidsmith_lag_seconds"]) > 0 and "nidsmith_drift" in samples


@pytest.mark.parametrize("piped", [True, False])
def test_an_open_quote_costs_one_row(zeek_model, log, out, piped):
    text = pl.DataFrame([flow(n, uid=f"C{n}") for n in range(100)]).write_csv().replace("C20,", '"C20,')
    if piped:
        reading, writing = os.pipe()
        os.write(writing, text.encode()), os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            result = nidsmith.detect(zeek_model, pipe)
    else:
        log.write_text(text)
        result = catch_up(zeek_model, log, out)
    assert (result.rows, "Left out 1 row" in result.notes[0]) == (99, True)


def test_a_csv_log_may_come_back_with_another_header_or_none(zeek_model, log, out):
    rows = pl.DataFrame([flow(n, port=22, uid=f"C{n}") for n in range(6)])
    for text in [rows[:2].write_csv(), rows[2].write_csv(include_header=False), rows[3:, ::-1].write_csv()]:
        log.write_text(text)
        catch_up(zeek_model, log, out)
    assert uids(events(out)) == list(range(6))


@pytest.mark.parametrize("rotate", ["rename", "delete", "truncate"])
def test_output_that_is_rotated_starts_anew(zeek_model, log, out, rotate):
    out = out.with_suffix(".csv")
    log.write_text(HEAD + lines(1))
    with following(zeek_model, log, out):
        until(lambda: out.exists() and "C1" in out.read_text())
        {
            "rename": lambda: out.rename(f"{out}.1"),
            "delete": out.unlink,
            "truncate": lambda: os.truncate(out, 0),
        }[rotate]()
        append(log, lines(2))
    assert pl.read_csv(out)["uid"].to_list() == ["C2"]


def test_a_second_run_on_one_output_is_refused(zeek_model, log, out):
    log.write_text(HEAD + lines(1))
    with following(zeek_model, log, out):
        until(lambda: events(out))
        for options in ({}, {"follow": True}, {"follow": True, "bookmark": out.with_name("other")}):
            with pytest.raises(nidsmith.InputError, match="Another nidsmith"):
                nidsmith.detect(zeek_model, log, out, **options)
    assert uids(events(out)) == [1]


def test_an_incident_keeps_its_id_across_a_restart_and_closes_with_its_count(zeek_model, log, out):
    log.write_text(HEAD)
    for text in [lines(0), lines(*range(1, 12)), lines(12), lines(13) + lines(9000, port=443)]:
        append(log, text)
        catch_up(zeek_model, log, out, group=True)
    told = [(event["status"], event["alerts"], event["severity"]) for event in events(out)]
    assert told == [
        ("open", 1, "medium"),
        ("update", 12, "high"),
        ("update", 13, "high"),
        ("closed", 14, "high"),
    ]
    assert len({event["id"] for event in events(out)}) == 1


def test_an_incident_closes_by_the_wall_clock_when_the_log_is_silent(zeek_model, log, out, monkeypatch):
    monkeypatch.setattr("nidsmith.monitor.incidents.QUIET", 50_000)
    log.write_text(HEAD + lines(1))
    with following(zeek_model, log, out, group=True):
        until(lambda: any(event["status"] == "closed" for event in events(out)))
    assert events(out)[-1]["alerts"] == 1


def test_changed_ignore_rules_take_effect_and_faulty_ones_do_not(zeek_model, log, out, tmp_path):
    rules, heard, notes = tmp_path / "ignore.toml", [], []
    rules.write_text("")
    log.write_text(HEAD)
    with following(
        zeek_model, log, None, ignore=rules, all_rows=True, on_rows=heard.append, on_note=notes.append
    ) as done:
        for number, text in enumerate(
            ["", "rules = [{ ports = 22 }]", "rules = [{ prots = 1 }]", "rules = []"]
        ):
            rules.write_text(text)
            append(log, lines(number))
            until(lambda: len(heard) > number)  # noqa: B023
    assert pl.concat(heard)["alert"].to_list() == [True, False, False, True]
    assert done.result().silenced == 2
    assert any("prots" in note and "earlier rules still hold" in note for note in notes)


def test_a_model_that_cannot_be_loaded_again_stays(zeek_model, log, out, tmp_path):
    model, reload, notes = tmp_path / "model.nids", threading.Event(), []
    model.write_bytes(zeek_model.read_bytes())
    log.write_text(HEAD + lines(1))
    with following(model, log, out, reload=reload, on_note=notes.append):
        until(lambda: events(out))
        model.write_text("half a file")
        reload.set()
        append(log, lines(2))
    assert uids(events(out)) == [1, 2]
    assert "The earlier model stays" in notes[0]


def test_sighup_opens_the_output_and_loads_the_model_again(zeek_model, log, out, tmp_path):
    model = tmp_path / "model.nids"
    model.write_bytes(zeek_model.read_bytes())
    log.write_text(HEAD + lines(1))
    renamed = zeek_log(training_flows()).replace("Brute Force", "Guessing")
    with started(model, log, "--out", out) as process:
        try:
            until(lambda: events(out))
            nidsmith.train(
                io.BytesIO(renamed.encode()),
                model,
                detector="tree",
                context=False,
                augment="none",
                false_alarms=0.01,
            )
            out.unlink()
            process.send_signal(signal.SIGHUP)
            until(out.exists)
            append(log, lines(2))
            until(lambda: events(out))
        finally:
            process.terminate()
        assert process.wait() == 0
    assert [event["class"] for event in events(out)] == ["Guessing"]
