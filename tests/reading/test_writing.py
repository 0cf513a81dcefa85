import polars as pl
import pytest
from reading.samples import generic

from nidsmith.errors import InputError
from nidsmith.io.load import read_flows
from nidsmith.io.restore import to_input_frame
from nidsmith.io.write import write_table

READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}


@pytest.mark.parametrize("extension", READERS)
def test_a_stream_whose_types_widen(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    assert write_table(path, iter([pl.DataFrame({"a": [1], "b": ["x"]}), pl.DataFrame({"a": [2.5]})])) == 2
    assert READERS[extension](path).rows() == [(1, "x"), (2.5, None)]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", READERS)
def test_a_failed_stream_leaves_the_earlier_file(saved, extension):
    def frames():
        yield from [generic()] * 3
        raise InputError("bad row")

    path = saved("earlier", f"out.{extension}")
    with pytest.raises(InputError, match="bad row"):
        write_table(path, frames())
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_an_unknown_extension(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_table(tmp_path / "out.xlsx", generic())


@pytest.mark.parametrize("extension", READERS)
def test_a_later_frame_brings_a_column(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    write_table(path, [pl.DataFrame({"a": ["x,\ny"]}), pl.DataFrame({"b": [2], "a": ["z"]})])
    assert READERS[extension](path)["a", "b"].rows() == [("x,\ny", None), ("z", 2)]


def test_formulas_stay_text_and_read_back(tmp_path):
    table = pl.DataFrame({"=sum": [-1, 2, 3], "*": [1, 2, 3], "label": ["=1+1", "@x", "-5"]})
    write_table(tmp_path / "out.csv", table)
    assert (tmp_path / "out.csv").read_text() == "'=sum,*,label\n-1,1,'=1+1\n2,2,'@x\n3,3,-5\n"
    assert to_input_frame(read_flows(tmp_path / "out.csv")).equals(table)
