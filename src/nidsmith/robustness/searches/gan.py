"""Train an IDSGAN generator against the detector's yes-or-no answers, and try what it proposes."""

from itertools import islice

import numpy as np

from nidsmith.robustness.searches.state import SearchState

_LESSONS = 12
_TRIES = (1, 3)
_MAX_TRAINING_ROWS = 4096
_EXAMPLES = 2000
# Rows are padded to a multiple of this width, so that one compiled program serves nearly every meter.
_WIDTH = 128


def search(state: SearchState, random: np.random.Generator) -> None:
    """The queries spent on training are shared by all rows, and counted for none."""
    from nidsmith.robustness.searches.generator import EvasionGame, train_generator, with_limits

    if not len(state.open) or not len(state.donors.rows):
        return
    allowed, scaling = state.allowed, state.donors.scaling
    width = len(allowed.schema.features)

    def scaled(rows: np.ndarray) -> np.ndarray:
        return np.pad(scaling.forward(rows), ((0, 0), (0, -width % _WIDTH)))

    low, high = allowed.rows.copy(), allowed.rows.copy()
    low[:, state.features], high[:, state.features] = state.limits
    limited = with_limits(*map(scaled, (allowed.rows, low, high)))
    pupils = random.permutation(len(allowed))[:_MAX_TRAINING_ROWS]

    def proposals(unit: np.ndarray) -> np.ndarray:
        return scaling.backward(unit[:, :width])[:, state.features]

    def judge(indices: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = allowed.take(pupils[indices]).settle(proposals(unit))
        return scaled(rows), state.target.alerts(rows, state.sources[pupils[indices]])

    # Attacks in benign dress teach the critic more than benign rows, which it tells by their frozen features.
    benign = scaled(state.donors.rows[:_EXAMPLES])
    dressed, alerts = judge(random.integers(len(pupils), size=len(benign)), benign)
    passed = dressed if alerts.all() else dressed[~alerts]
    game = EvasionGame(clip=None, loss="cross_entropy", learning_rate=3e-3, restraint=0.2)
    lessons = train_generator(game, limited[pupils], passed, judge, int(random.integers(2**31)), 256, 16)
    # A generator drifts, so it is tried at several stages.
    for generator in islice(lessons, 2, _LESSONS, 3):
        for tries in _TRIES:
            indices = np.repeat(state.open, tries)
            if not len(indices):
                return
            state.ask(indices, proposals(generator.generate(limited[indices], random)))
