"""Finding a paper's tables in whatever the user names: a file, a zip, their folder or one above it."""

import os
import re
from pathlib import Path
from typing import Any

from nidsmith.errors import InputError
from nidsmith.files import PathLike
from nidsmith.io.columns.catalog import key
from nidsmith.io.datasets import DATASETS
from nidsmith.io.load import read_flows
from nidsmith.io.sources import Source, sources_of
from nidsmith.report.result import REPORT_FILES
from nidsmith.table.flows import Flows

OWN_TEST, OFFICIAL_TEST = "kdd_test", "KDDTest+"
_SUFFIX = r"\.(txt|csv|parquet)(\.gz|\.zst)?"
_TRAIN = re.compile(rf"(KDDTrain\+?|kdd_train){_SUFFIX}", re.IGNORECASE)
_TESTS = {
    OWN_TEST: re.compile(rf"kdd_test{_SUFFIX}", re.IGNORECASE),
    OFFICIAL_TEST: re.compile(rf"KDDTest\+?{_SUFFIX}", re.IGNORECASE),
}


def read_nsl_kdd(data: Any) -> tuple[Flows, dict[str, Flows]]:
    """The training file, and those test files that lie in the same place. The download has KDDTest+ only."""
    if data is None or (isinstance(data, str) and data == "nsl-kdd" and not Path(data).exists()):
        return read_flows("nsl-kdd"), {OFFICIAL_TEST: read_flows("nsl-kdd-test")}
    if not isinstance(data, str | os.PathLike):
        raise InputError("The evasion paper needs a training and a test file. Give the path of their folder.")
    sources = _tables(data)
    train = _named(_TRAIN, sources)
    if len(sources) == 1 and Path(data).is_file():
        is_test = any(_named(pattern, sources) for pattern in _TESTS.values())
        patterns = [_TRAIN, *_TESTS.values()]
        beside = [
            p for p in sorted(Path(data).parent.iterdir()) if any(n.fullmatch(p.name) for n in patterns)
        ]
        given, sources = sources[0], sources + [source for path in beside for source in sources_of(path, [])]
        train = _named(_TRAIN, sources) if is_test else given
    tests = {name: found for name, pattern in _TESTS.items() if (found := _named(pattern, sources))}
    if train is None or not tests:
        missing = "KDDTrain+.txt or kdd_train.csv" if train is None else "KDDTest+.txt or kdd_test.csv"
        raise InputError(
            f"Found no {missing} at {data}. Name their folder, or leave out --data to download them."
        )
    return read_flows(train), {name: read_flows(source) for name, source in tests.items()}


def read_cic_ids2017(data: Any) -> Flows:
    """A folder named cic-ids2017 wins over its neighbours, and the dataset's own file names over others."""
    if not isinstance(data, str | os.PathLike) or (data in DATASETS and not Path(data).exists()):
        return read_flows("cic-ids2017" if data is None else data)
    sources = _tables(data)
    own = [
        s for s in sources if "cicids2017" in map(key, Path(s.name).parts[len(Path(data).parts) :])
    ] or sources
    days = {Path(source.name).name: source for source in own if "pcap_iscx" in source.name.casefold()}
    # By name, so that a zip beside its unpacked files is not read twice.
    return read_flows(list(days.values()) or own)


def _tables(data: PathLike) -> list[Source]:
    """Never an earlier report, which this run may replace."""
    return [source for source in sources_of(data, []) if Path(source.name).name not in REPORT_FILES]


def _named(pattern: re.Pattern[str], sources: list[Source]) -> Source | None:
    return next((source for source in sources if pattern.fullmatch(Path(source.name).name)), None)
