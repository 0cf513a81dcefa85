import signal
import subprocess
import sys

import pytest

from nidsmith.errors import InputError
from nidsmith.files import refuse_overwrite, write_bytes

WRITE = "import sys; from nidsmith.files import atomic_writer\nwith atomic_writer(sys.argv[1]) as file:\n    "


def write_in_a_process(path, body):
    path.write_text("earlier")
    return subprocess.run([sys.executable, "-c", WRITE + body, path], capture_output=True, text=True)


def test_a_kill_midway_leaves_the_earlier_file(tmp_path):
    done = write_in_a_process(
        tmp_path / "out", "file.write(bytes(99999)); import os; os.kill(os.getpid(), 9)"
    )
    assert done.returncode == -signal.SIGKILL
    assert (tmp_path / "out").read_text() == "earlier"


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(tmp_path):
    body = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); file.write(bytes(99999))"
    )
    assert "InputError: Cannot write" in write_in_a_process(tmp_path / "out", body).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "out").touch(0o600)
    write_bytes(tmp_path / "out", b"new")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_an_input_is_known_under_another_name(tmp_path):
    (tmp_path / "flows.csv").touch()
    (tmp_path / "link.csv").symlink_to("flows.csv")
    for inputs in ([tmp_path / "link.csv"], [str(tmp_path)]):
        with pytest.raises(InputError, match="also an input"):
            refuse_overwrite(tmp_path / "flows.csv", inputs)
