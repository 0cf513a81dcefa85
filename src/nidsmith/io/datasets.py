"""Public datasets by name, fetched once and checked against a pinned SHA-256."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nidsmith.errors import InputError
from nidsmith.progress import Advance, task


@dataclass(frozen=True)
class PublicDataset:
    file: str
    size: int
    url: str
    sha256: str


_NSL_KDD = (
    "https://raw.githubusercontent.com/jmnwong/NSL-KDD-PublicDataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
)
DATASETS = {
    # Tavallaee, Bagheri, Lu and Ghorbani, CISDA 2009.
    "nsl-kdd": PublicDataset(
        "KDDTrain+.txt",
        19_109_424,
        f"{_NSL_KDD}/KDDTrain%2B.txt",
        "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
    ),
    "nsl-kdd-test": PublicDataset(
        "KDDTest+.txt",
        3_441_513,
        f"{_NSL_KDD}/KDDTest%2B.txt",
        "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
    ),
    # Sharafaldin, Lashkari and Ghorbani, ICISSP 2018.
    "cic-ids2017": PublicDataset(
        "MachineLearningCSV.zip",
        235_102_953,
        "https://huggingface.co/datasets/bencorn/CICIDS2017/resolve/"
        "811c007f08d693a8a8b4226c197c138391806ce6/csvs/MachineLearningCSV.zip",
        "c3f26274b36c837ccf28ffd2dbf4582941c30b3ee70a635c6e5b2f87c4727928",
    ),
}


def fetch(name: str) -> Path:
    """The dataset's file in the cache, downloaded if it is absent or damaged. Fails when offline."""
    import pooch
    from platformdirs import user_cache_path

    dataset = DATASETS[name]
    folder = Path(os.environ.get("NIDSMITH_CACHE") or user_cache_path("nidsmith")) / "datasets"
    pooch.get_logger().setLevel("ERROR")

    def download(url: str, output: str, registry: Any) -> None:
        with task(f"Downloading {name}", dataset.size) as advance:
            pooch.HTTPDownloader(progressbar=_Bar(advance, dataset.size), chunk_size=1 << 16)(
                url, output, registry
            )

    by_hand = f"Fetch {dataset.url} another way and give its path, or put it at {folder / dataset.file}."
    try:
        return Path(
            pooch.retrieve(dataset.url, f"sha256:{dataset.sha256}", dataset.file, folder, None, download)
        )
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise InputError(
            f"Cannot download {name} ({cause}); this machine may be offline. {by_hand}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {name} has the wrong checksum and was discarded. {by_hand}"
        ) from error


@dataclass
class _Bar:
    """The progress bar that pooch expects. pooch also resets and refills it at the end."""

    advance: Advance
    left: int
    total: int = 0

    def update(self, size: int) -> None:
        step = min(size, self.left)
        self.left -= step
        self.advance(step)

    def reset(self) -> None:
        self.update(self.left)

    close = reset
