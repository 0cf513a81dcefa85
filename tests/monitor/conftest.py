import io

import pytest
from monitor.logs import eve_line, training_flows, zeek_log

import nidsmith


def trained(folder, text):
    path = folder.mktemp("model") / "model.nids"
    nidsmith.train(
        io.BytesIO(text.encode()), path, detector="tree", context=False, augment="none", false_alarms=0.01
    )
    return path


@pytest.fixture(scope="session")
def zeek_model(tmp_path_factory):
    return trained(tmp_path_factory, zeek_log(training_flows()))


@pytest.fixture(scope="session")
def eve_model(tmp_path_factory):
    return trained(tmp_path_factory, "".join(map(eve_line, training_flows())))


@pytest.fixture
def detect(zeek_model):
    """Runs the model on a list of flows."""
    return lambda flows, out=None, **options: nidsmith.detect(
        zeek_model, io.BytesIO(zeek_log(flows).encode()), out, **options
    )
