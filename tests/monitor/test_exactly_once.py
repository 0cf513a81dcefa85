"""Every complete line is scored once, whatever happens to the log, the output and the follower."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from monitor.chaos import Chaos, FollowerProcess
from monitor.running import until

import nidsmith
from nidsmith.io.following.bookmark import Bookmark
from nidsmith.io.following.output import LiveLines


class Killed(BaseException):
    pass


class FollowerThread:
    """Dies before or after a commit, or in the middle of a write: moments that a signal would seldom hit."""

    def __init__(self, model, chaos, monkeypatch, seed):
        self._model, self._chaos, self._random = model, chaos, random.Random(seed)
        self._thread, self._moment, self.kills = ThreadPoolExecutor(1), None, 0
        commit, publish = Bookmark.commit, LiveLines.publish

        def deadly_commit(bookmark):
            self._die_if("before the commit")
            commit(bookmark)
            self._die_if("after the commit")

        def deadly_publish(lines):
            if self._moment in ("in a write", "after a write") and lines._staged:
                cut = self._random.randrange(len(lines._staged)) if self._moment == "in a write" else None
                lines._file.write(lines._staged[:cut])
                raise Killed
            publish(lines)

        monkeypatch.setattr(Bookmark, "commit", deadly_commit)
        monkeypatch.setattr(LiveLines, "publish", deadly_publish)

    def _die_if(self, moment):
        if self._moment == moment:
            raise Killed

    def start(self):
        self._moment, self._stop, chaos = None, threading.Event(), self._chaos
        heard = []
        options = {"all_rows": True, "follow": True, "stop": self._stop, "on_note": heard.append}
        self._done = self._thread.submit(nidsmith.detect, self._model, chaos.log, chaos.out, **options)
        until(lambda: heard or self._done.done())

    def kill(self):
        self._moment = self._random.choice(
            ["before the commit", "after the commit", "in a write", "after a write"]
        )
        self._chaos._write(cut=False)
        with pytest.raises(Killed):
            self._done.result(60)
        self.kills += 1

    def stop(self):
        self._stop.set()
        self._done.result()


@pytest.mark.parametrize(("seed", "kind"), [(0, "tsv"), (1, "json"), (2, "eve")])
def test_no_line_is_lost_or_repeated(zeek_model, eve_model, tmp_path, monkeypatch, seed, kind):
    chaos = Chaos(tmp_path, kind, seed)
    follower = FollowerThread(eve_model if kind == "eve" else zeek_model, chaos, monkeypatch, seed)
    try:
        chaos.run(follower, steps=60, kill_share=0.3)
    finally:
        follower._stop.set()
    assert chaos.faults() == ([], [])
    assert follower.kills >= 3
    assert len(chaos.destroyed) < len(chaos.written) / 2


def test_the_same_under_sigkill(zeek_model, tmp_path):
    chaos = Chaos(tmp_path, "tsv", seed=3)
    chaos.run(follower := FollowerProcess(zeek_model, chaos), steps=12, kill_share=0.3)
    assert chaos.faults() == ([], [])
    assert follower.kills
