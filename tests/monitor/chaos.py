"""A log that is written, rotated and truncated at random, under a follower that is killed at random."""

import gzip
import os
import random
import shutil
import time
from collections import Counter
from itertools import count

from monitor.logs import FIELDS, eve_line, flow, other_event, zeek_header, zeek_json_line, zeek_line
from monitor.running import events, started, until


class Chaos:
    """`follower` has `start`, `kill` and `stop`, and writes a row for each flow to `out`."""

    def __init__(self, folder, kind, seed):
        self.log = folder / ("eve.json" if kind == "eve" else "conn.log")
        self.out = folder / "rows.jsonl"
        self.written, self.destroyed = set(), set()
        self._kind, self._random, self._numbers = kind, random.Random(seed), count(1)
        self._fields, self._file, self._in_file, self._rest = FIELDS, None, set(), None

    def run(self, follower, steps, kill_share):
        mishaps = [self._rename, self._copytruncate, self._truncate, self._compress, self._change_fields]
        mishaps += [self._rotate_output, self._write_junk]
        follower.start()
        self._open()
        self._write()
        self._wait()
        is_running = True
        for _ in range(steps):
            self._write()
            time.sleep(self._random.choice([0, 0, 0.003, 0.03]))
            if self._random.random() < 0.5:
                self._random.choice(mishaps)()
            if is_running and self._random.random() < kill_share:
                self._random.choice([follower.kill, follower.kill, follower.stop])()
                is_running = False
            elif not is_running and self._random.random() < 0.3:
                follower.start()
                is_running = True
                self._wait()
        if not is_running:
            follower.start()
        self._write(cut=False)
        self._wait()
        follower.stop()
        self._file.close()

    def faults(self):
        """The flows that were lost, and those that were scored again."""
        scored = self.scored()
        return sorted(self.written - self.destroyed - scored.keys()), [n for n in scored if scored[n] > 1]

    def scored(self):
        rows = events(*self.out.parent.glob("rows.jsonl*"))
        return Counter(int(row["flow_id"] if self._kind == "eve" else row["uid"][1:]) for row in rows)

    def _wait(self):
        until(lambda: self.written - self.destroyed <= self.scored().keys())

    def _open(self):
        """A writer that does not append leaves zero bytes after a truncation."""
        self._file, self._in_file = self.log.open(self._random.choice(["ab", "wb"]), buffering=0), set()
        self._file.write(zeek_header(self._fields).encode() if self._kind == "tsv" else b"")

    def _write(self, cut=True):
        """Some lines, and perhaps the start of another."""
        self._end_line()
        for _ in range(self._random.randrange(1, 30)):
            self._end_line()
            number = next(self._numbers)
            one = flow(number, uid=f"C{number}", port=self._random.choice([443, 22]))
            line = {"tsv": zeek_line(one, self._fields), "json": zeek_json_line(one), "eve": eve_line(one)}
            text = line[self._kind].encode()
            split = self._random.randrange(1, len(text))
            self._file.write(text[:split])
            self._rest = number, text[split:]
        if not cut or self._random.random() < 0.5:
            self._end_line()

    def _end_line(self):
        if self._rest:
            (number, text), self._rest = self._rest, None
            self._file.write(text)
            self.written.add(number)
            self._in_file.add(number)

    def _shift(self):
        """As logrotate does. Returns the name that is now free."""
        numbered = {int(path.name.split(".")[2]): path for path in self.log.parent.glob(f"{self.log.name}.*")}
        for number, path in sorted(numbered.items(), reverse=True):
            path.rename(path.with_name(path.name.replace(f".{number}", f".{number + 1}")))
        return self.log.with_name(f"{self.log.name}.1")

    def _rename(self):
        self.log.rename(self._shift())
        self._write(cut=False)
        self._file.close()
        self._open()

    def _copytruncate(self, late_lines=True):
        shutil.copyfile(self.log, self._shift())
        self._in_file = set()
        if late_lines and self._random.random() < 0.3:
            self._write()
        self._truncate()

    def _truncate(self):
        self.destroyed |= self._in_file | ({self._rest[0]} if self._rest else set())
        os.truncate(self.log, 0)

    def _compress(self):
        for path in self.log.parent.glob(f"{self.log.name}.[1-9]"):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
            path.unlink()

    def _change_fields(self):
        """Then rotates, since a header that truncation destroyed unread takes the later lines with it."""
        if self._kind == "tsv":
            self._end_line()
            self._fields = [*FIELDS[:3], "vlan", *FIELDS[3:]] if self._fields == FIELDS else FIELDS
            self._file.write(zeek_header(self._fields).encode())
            self._write()
            self._copytruncate(late_lines=False)

    def _rotate_output(self):
        if self.out.exists():
            self.out.rename(self.out.with_name(f"rows.jsonl.{next(self._numbers)}"))

    def _write_junk(self):
        self._end_line()
        padding = self._random.choice([0, 0, 0, 1 << 20])
        self._file.write(
            (other_event(padding) if self._kind == "eve" else "x" * (padding + 9) + "\n").encode()
        )


class FollowerProcess:
    def __init__(self, model, chaos):
        self._arguments = model, chaos.log, "--all", "--out", chaos.out
        self.kills = 0

    def start(self):
        self._process = started(*self._arguments)
        # Its first words show that it is ready for signals.
        self._process.stderr.readline()

    def kill(self):
        self._process.kill()
        self._process.communicate()
        self.kills += 1

    def stop(self):
        self._process.terminate()
        assert "Error" not in self._process.communicate()[1]
