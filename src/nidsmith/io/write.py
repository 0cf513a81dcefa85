"""Writing tables as CSV, Parquet or JSON Lines, atomically and in bounded memory."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from nidsmith.errors import InputError
from nidsmith.files import PathLike, atomic_writer

# A frame cannot repeat a name, so a repeated column carries polars' own suffix, which CSV leaves off.
REPEAT_SUFFIX = "_duplicated_"
# Spreadsheets run text that starts like this as a formula, unless an apostrophe comes first.
FORMULA_START = r"^'*(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^(-|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$"


def check_table_path(path: PathLike) -> None:
    """Stop before work starts if the extension names no format that can be written."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell a format from the name {path}. End it in .csv, .parquet or .jsonl.")


def write_table(path: PathLike, frames: pl.DataFrame | Iterable[pl.DataFrame]) -> int:
    """Write one frame or a stream of them, and return the number of rows.

    Frames may differ in their columns, and absent cells are empty. A stream to Parquet needs scratch space
    beside `path`. JSON has no NaN or infinity, and gets null for them.
    """
    check_table_path(path)
    rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in [frames] if isinstance(frames, pl.DataFrame) else frames:
            rows += frame.height
            yield frame

    with atomic_writer(path) as file:
        try:
            _WRITERS[Path(path).suffix.lower()](file, counted(), Path(path))
        except pl.exceptions.ComputeError as error:  # how polars reports a full disk
            raise OSError(str(error)) from error
    return rows


def as_text(cells: pl.Series) -> pl.Series:
    """The cells, with an apostrophe before those that a spreadsheet would run."""
    risky = cells.str.contains(FORMULA_START)
    if not risky.any():
        return cells
    return ("'" + cells).alias(cells.name).zip_with(risky & ~cells.str.contains(_HARMLESS), cells)


def write_csv_rows(file: BinaryIO, frame: pl.DataFrame, header: bool) -> None:
    """Append rows to an open CSV file, keeping text as text."""
    if header:
        bases = [re.sub(rf"{REPEAT_SUFFIX}\d+$", "", name) for name in frame.columns]
        names = [base if base in frame else name for base, name in zip(bases, frame.columns, strict=True)]
        cells = as_text(pl.Series([name or None for name in names], dtype=pl.String))
        cells.to_frame().transpose().write_csv(file, include_header=False)
    columns = (column.alias(str(index)) for index, column in enumerate(frame))
    texts = (pl.String, pl.Categorical, pl.Enum)
    safe = [as_text(column.cast(pl.String)) if column.dtype in texts else column for column in columns]
    pl.DataFrame(safe).write_csv(file, include_header=False)


def _write_csv(file: BinaryIO, frames: Iterator[pl.DataFrame], path: Path) -> None:
    header = pl.DataFrame()
    for frame in frames:
        if header.width and frame.columns != header.columns:
            frame = pl.concat([header, frame], how="diagonal_relaxed")
            if frame.width > header.width:
                _widen_csv(file, header.width, frame.clear(), path)
        write_csv_rows(file, frame, header=not header.width)
        header = frame.clear()


def _widen_csv(file: BinaryIO, width: int, header: pl.DataFrame, path: Path) -> None:
    """Write the rows so far again, under a header with more columns."""
    file.flush()
    with _scratch_folder(path) as folder:
        earlier = shutil.copy(file.name, Path(folder, "rows.csv"))
        file.seek(0)
        file.truncate()
        write_csv_rows(file, header, header=True)
        names = list(map(str, range(header.width)))
        schema = dict.fromkeys(names[:width], pl.String)
        rows = pl.scan_csv(earlier, has_header=False, schema=schema, glob=False).slice(1)
        rows.with_columns(**dict.fromkeys(names[width:])).sink_csv(file, include_header=False)


def _scratch_folder(path: Path) -> TemporaryDirectory[str]:
    """Beside the output, since the system's own may be small or held in memory."""
    return TemporaryDirectory(prefix=".", suffix=".part", dir=path.resolve().parent)


def _write_json_lines(file: BinaryIO, frames: Iterator[pl.DataFrame], path: Path) -> None:
    for frame in frames:
        frame.write_ndjson(file)


def _write_parquet(file: BinaryIO, frames: Iterator[pl.DataFrame], path: Path) -> None:
    first, second = next(frames, pl.DataFrame()), next(frames, None)
    if second is None:
        first.write_parquet(file)
        return
    # A column's type is known only after the last frame: whole numbers may be followed by fractions.
    with _scratch_folder(path) as folder:
        runs: list[tuple[pl.Schema, list[Path]]] = []
        for number, frame in enumerate(chain([first, second], frames)):
            if not runs or runs[-1][0] != frame.schema:
                runs.append((frame.schema, []))
            runs[-1][1].append(Path(folder, f"{number}.parquet"))
            frame.write_parquet(runs[-1][1][-1], compression="lz4", statistics=False)
        parts = [pl.scan_parquet(paths, glob=False) for _, paths in runs]
        pl.concat(parts, how="diagonal_relaxed", parallel=False).sink_parquet(file)


_WRITERS: dict[str, Callable[[BinaryIO, Iterator[pl.DataFrame], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
