import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets, which the repository does not hold."""
    folder = Path(os.environ.get("NIDSMITH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public datasets are absent; set NIDSMITH_TEST_DATA to their folder")
    return folder


@pytest.fixture
def nidsmith_command(capsys):
    """Run the command in this process; returns its exit status, standard output and standard error."""
    from nidsmith.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def hurried(monkeypatch):
    """Few trees and few episodes, for tests of how the parts fit together, not of how much they detect."""
    import lightgbm

    from nidsmith.synthesis.episodes.kinds import known_kinds

    train = lightgbm.train

    def train_briefly(settings, data, rounds):
        return train({**settings, "learning_rate": 0.5}, data, min(rounds, 15))

    monkeypatch.setattr(lightgbm, "train", train_briefly)
    for kind in known_kinds():
        monkeypatch.setitem(vars(kind), "episodes", max(kind.episodes // 8, 2))
