import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
from compression import zstd

import polars as pl
import pytest
from reading.samples import EVE_ALERT, EVE_FLOW, cic, generic, nsl_line, zeek_log

from nidsmith.errors import InputError
from nidsmith.io.chunk import ReadingNotes
from nidsmith.io.live import LineReader
from nidsmith.io.load import ReadOptions, read_flows, stream_flows
from nidsmith.io.text.blocks import TextTable
from nidsmith.schema.builtin import builtin_schema

TABLE = generic()
CSV = TABLE.write_csv()
HEADER, *ROWS = CSV.splitlines()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return buffer.getvalue()


def parquet():
    TABLE.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "tabs": TABLE.write_csv(separator="\t"),
    "bars": TABLE.write_csv(separator="|"),
    "spaces": TABLE.write_csv(separator=" "),
    "decimal commas": TABLE.write_csv(separator=";", decimal_comma=True),
    "quoted decimal commas": TABLE.write_csv(decimal_comma=True),
    "thousands": TABLE.with_columns(
        pl.Series("Bytes Out", [f"{n:,}" for n in TABLE["Bytes Out"]])
    ).write_csv(),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "padded": CSV.replace(",", " , "),
    "crlf": CSV.replace("\n", "\r\n"),
    "no last line end": CSV.rstrip(),
    "titles": f"Export of Monday\nby sensor 3,,,\n\n{CSV}",
    "empty rows": CSV.replace("\n", "\n\n,,,\n", 90),
    "trailing separator": CSV.replace("\n", ",\n"),
    "repeated header": "\n".join([HEADER, *ROWS[:100], HEADER, *ROWS[100:], ""]),
    "json lines": TABLE.write_ndjson(),
    "gz": gzip.compress(CSV.encode()),
    "bz2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "total": f"{CSV}Total,61.5,,\n",
    "units": "\n".join([HEADER, "bytes,1/s,,", *ROWS, ""]),
    "no units": "\n".join([HEADER, "-,-,,", *ROWS, ""]),
    "json array": json.dumps(TABLE.to_dicts(), indent=2),
    "zst frames": zstd.compress(CSV[:999].encode()) + zstd.compress(CSV[999:].encode()),
    "zip": zipped(README_txt="no table", a_csv=CSV),
    "parquet": parquet(),
    "parquet in zip": zipped(a_parquet=parquet()),
}


def assert_is_the_table(flows):
    assert flows.features.rows() == TABLE.drop("label").rows()
    assert flows.classes.to_list() == TABLE["label"].to_list()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("large", [False, True])
def test_other_forms_read_the_same(saved, form, large, request):
    if large:
        request.getfixturevalue("small_blocks")
    assert_is_the_table(read_flows(saved(FORMS[form])))


def test_carriage_returns_alone(saved):
    assert_is_the_table(read_flows(saved(CSV.replace("\n", "\r"))))


@pytest.mark.parametrize("form", ["tabs", "gz", "parquet"])
def test_standard_input(monkeypatch, form):
    content = FORMS[form].encode() if form == "tabs" else FORMS[form]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_is_the_table(read_flows("-"))


def test_a_folder_is_read_in_order(saved):
    saved(TABLE[50:], "day/b.csv")
    saved("#fields\tts\n", "day/dns.log")
    flows = read_flows(saved(TABLE[:50], "day/a.csv").parent)
    assert_is_the_table(flows)
    assert "dns.log" in flows.notes[-1]


def test_line_breaks_in_cells_cross_blocks(saved, small_blocks):
    table = TABLE.with_columns(id=pl.lit('one\n"two"\nthree'))
    assert read_flows(saved(table)).extras["id"].equals(table["id"])


@pytest.mark.parametrize(
    ("line", "fault"),
    [("1,2,tcp", "found 3 cells"), ("1,2,tcp,scan,5", "found 5 cells"), ('1,2,"tcp"x,scan', "a quote"),
     ("1,fast,tcp,scan", "column 'rate' holds 'fast'")],
)  # fmt: skip
def test_a_malformed_row_is_named(saved, small_blocks, line, fault):
    path = saved("\n".join([HEADER, "", *ROWS[:100], line, *ROWS[100:]]))
    with pytest.raises(InputError, match=f"flows.csv, line 103: {fault}"):
        read_flows(path)


def test_left_out_rows_are_counted_once(saved, small_blocks):
    notes = [note for chunk in stream_flows(saved(FORMS["empty rows"] + "1,2")) for note in chunk.notes]
    assert [note.split(" (")[0] for note in notes] == [
        "Left out 180 rows: all cells are empty",
        "Left out 1 row: the last line is cut off",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CSV.encode("utf-16"), "UTF-16"),
        ("a;b\n1,234;x\n", "decimal mark or may group"),
        ('[{"a": 1}]', "one whole JSON object"),
        ('{"a":1}\n' + '{"a":' * 50_000 + "\n", "line 2"),
        (FORMS["gz"][:-20], "Cannot read"),
        (FORMS["zst frames"][:-20], "ended before"),
        (FORMS["xz"][:-20], "Cannot read"),
        (FORMS["bz2"][:20] + bytes(99), "Cannot read"),
        (FORMS["zip"][:-20], "Cannot read"),
        (FORMS["parquet"][:-20], "Cannot read"),
        (CSV + "1" * (2 << 20), "line 122: longer than the limit"),
        (",".join(f"c{n}" for n in range(2001)), "limit is 2,000"),
        (generic(1100).with_columns(label=pl.format("x{}", pl.row_index())), "200 classes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_flows(saved(content))


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress, lambda data: zipped(a_csv=data)])
def test_the_unpacked_size_is_limited(saved, monkeypatch, pack):
    monkeypatch.setattr("nidsmith.io.text.unpack.FREE_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="250 times its size"):
        read_flows(saved(pack(b"a,b\n" + b"1,2\n" * 200_000)))


@pytest.mark.parametrize("word", ["scan", "tcp", "rate"])
def test_other_encodings_must_be_named(saved, word):
    text = CSV.replace(word, "intrusi\xf3n")
    with pytest.raises(InputError, match="--encoding"):
        read_flows(saved(text.encode("cp1252")))
    clean = read_flows(saved(text))
    for encoding in ("cp1252", "utf-16"):
        flows = read_flows(saved(text.encode(encoding)), ReadOptions(encoding=encoding))
        assert (flows.schema, flows.class_counts()) == (clean.schema, clean.class_counts())
    for encoding in ("ascii", "rot13", "klingon"):
        with pytest.raises(InputError, match="--encoding"):
            read_flows(saved(text), ReadOptions(encoding=encoding))


def test_the_dash_in_cic_labels_needs_no_encoding(saved):
    text = cic(1, labels=("BENIGN", "Web Attack \u2013 XSS")).write_csv()
    assert read_flows(saved(text.encode("cp1252"))).classes[1] == "Web Attack"


def test_rotated_logs_come_oldest_first_and_other_files_are_skipped(saved):
    ages = {"conn.log": 4, "conn.log.1": 3, "conn.log.2.gz": 2, "conn.log.10": 1}
    for name, age in {**ages, "conn_long.log": 9, "open_conn.log": 9}.items():
        saved(zeek_log(tails=[""]).replace("\t53\t", f"\t{age}\t"), f"logs/{name}")
    saved(">== Total ===", "logs/conn-summary.09:00:00-10:00:00.log")
    flows = read_flows(saved(gzip.compress(b""), "logs/conn.00:00:00-01:00:00.log.gz").parent)
    assert flows.features["dst_port"].to_list() == [1, 2, 3, 4]
    assert "Skipped 4 files" in flows.notes[-1]


@pytest.mark.parametrize("start", ["\0" * 20_000, " \n  "], ids=["zeros", "spaces"])
def test_what_comes_before_a_log_is_skipped(saved, start):
    for log in (zeek_log(), EVE_FLOW * 2):
        assert len(read_flows(saved(start + log))) == 2


def test_an_open_quote_costs_one_row():
    table = TextTable("log", "\n".join([HEADER, *ROWS[:20], '1,2,"tcp,scan', *ROWS[20:], ""]).encode())
    chunk = table.parser.parse(table.body, 2, [], (), tally := ReadingNotes(lenient=True))
    assert chunk.frame.height == 120
    assert "Left out 1 row: malformed (first at log, line 22" in tally.take_notes()[0]


def test_damaged_files_fail_cleanly():
    samples = [CSV[:400], cic(1).write_csv(), zeek_log(), EVE_ALERT + EVE_FLOW, f"{nsl_line()}\n" * 3]
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        data = bytearray(rng.choice(samples).encode())
        for _ in range(3):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(9)] = rng.choice(
                [b'"', b",", b"\n", b"\r", b"\xff", b"\t", b"{", b""]
            )
        try:
            outcomes.add(len(read_flows(io.BytesIO(data))) > 0)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(("meter", "log"), [("zeek", zeek_log()), ("suricata", EVE_ALERT + EVE_FLOW * 2)])
@pytest.mark.parametrize("step", [7, 10_000])
def test_a_growing_log_reads_as_the_file_does(saved, meter, log, step):
    reader, data = (
        LineReader("log", ReadOptions(), builtin_schema(meter), tally := ReadingNotes()),
        log.encode(),
    )
    batches = [reader.feed(data[at : at + step]) for at in range(0, len(data), step)]
    rows = [row for flows in batches if flows for row in flows.features.rows()]
    assert rows == read_flows(saved(log)).features.rows()
    after = reader.feed(b"broken\n" + data.splitlines(keepends=True)[-2])
    assert len(after) == 1
    assert tally.left_out_rows["malformed"] == 1
