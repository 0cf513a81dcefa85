"""Tables whose columns already have types: Parquet files, and polars and pandas frames."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.chunk import (
    SAMPLE_ROWS,
    Chunk,
    ReadingNotes,
    default_headings,
    unique_headings,
    without_filler,
)

CHUNK_CELLS = 8_000_000


class FrameTable:
    keyed = False

    def __init__(self, name: str, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.name, self._frame = name, frame
        start = self._slice(0, SAMPLE_ROWS)
        if not start.width:
            raise InputError(f"{name} has no columns. Give a table with a row for each flow.")
        names: Sequence[str] = start.columns
        if start.height and all(name.removeprefix("column_").isdigit() for name in names):
            standard = default_headings(start.row(0))
            names = names if standard[0] == "column_1" else standard
        self.written = unique_headings(names, name)
        self.sample = self._chunk(start, 0, ReadingNotes()).frame

    def chunks(self, wanted: Sequence[str], numeric: Collection[str], tally: ReadingNotes) -> Iterator[Chunk]:
        start, size = 0, CHUNK_CELLS // len(self.written)
        while (part := self._slice(start, size)).height:
            yield self._chunk(part, start, tally)
            start += size

    def _chunk(self, part: pl.DataFrame, start: int, tally: ReadingNotes) -> Chunk:
        """These rows under the table's headings. `start` rows came before them."""
        part = part.clone()
        part.columns = list(self.written)
        if any(dtype.is_nested() or dtype in (pl.Object, pl.Binary) for dtype in set(part.dtypes)):
            part = pl.DataFrame([_flat(column) for column in part])
        return without_filler(
            Chunk(part, self.name, np.arange(start + 1, start + part.height + 1), "row"), tally
        )

    def _slice(self, start: int, size: int) -> pl.DataFrame:
        part = self._frame.slice(start, size)
        try:
            return part.collect() if isinstance(part, pl.LazyFrame) else part
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"Cannot read {self.name}: {cause}. Write the file again.") from error


def _flat(column: pl.Series) -> pl.Series:
    if not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)):
        return column
    cells = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in column.to_list())
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in cells], pl.String)


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, because polars' own conversion needs pyarrow and unique text headings."""
    columns = []
    for index, heading in enumerate(unique_headings([str(name) for name in frame.columns], "the table")):
        column = frame.iloc[:, index]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(heading, column.to_numpy(), nan_to_null=True))
        elif column.dtype.kind == "M":
            columns.append(pl.Series(heading, column.to_numpy("datetime64[us]")))
        else:
            cells = column.astype("string").to_numpy(object, na_value=None).tolist()
            columns.append(pl.Series(heading, cells, pl.String))
    return pl.DataFrame(columns)
