"""A simulated working day on a small office network. It is written to a file and never sent.

Each attack has a harmless look-alike, so that no detector is perfect. The traffic is made up: it shows how
the product works, and says nothing about how well it would do on a real network.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from nidsmith.capture.simulator.conversations import TrafficProfile, converse
from nidsmith.errors import InputError
from nidsmith.records import read_settings

DAWN = datetime(2025, 3, 3, 8, tzinfo=UTC)
DAY_SECONDS = 8 * 3600
DEFAULT_SIZE = 20_000
FEWEST_PER_ATTACK = 15


def simulate(seed: int = 0, size: int = DEFAULT_SIZE, seconds: float = DAY_SECONDS) -> np.ndarray:
    """The packets of `size` benign conversations and a sixth as many attacks, in order of time."""
    if size < 1:
        raise InputError(f"The sample's size must be at least 1, not {size}.")
    rng = np.random.default_rng(seed)
    parts = []
    for profile in _profiles():
        count = max(round(profile.share * size), FEWEST_PER_ATTACK if profile.label else 1)
        starts = int(DAWN.timestamp()) * 10**6 + rng.integers(0, int(seconds * 10**6), count)
        parts.append(converse(profile, starts, rng))
    packets = np.concatenate(parts)
    return packets[np.argsort(packets["time"], kind="stable")]


def label_rules() -> dict[str, Any]:
    """The content of a rules file that marks the simulated attacks."""
    window = {"start": DAWN, "end": DAWN + timedelta(seconds=DAY_SECONDS, hours=1)}
    attacks = dict.fromkeys(
        (profile.label, profile.clients, profile.servers) for profile in _profiles() if profile.label
    )
    rules = [{"label": label, "source": source, "destination": to, **window} for label, source, to in attacks]
    return {"rules": rules}


def _profiles() -> list[TrafficProfile]:
    return [
        TrafficProfile(**keys) for keys in read_settings(Path(__file__).with_name("traffic.toml")).values()
    ]
