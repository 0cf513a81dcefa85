"""A model on live input: each batch is scored, remembered and written before the next is read."""

import io
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Event

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.features.context import Context
from nidsmith.features.events import EVENT
from nidsmith.files import PathLike
from nidsmith.io.chunk import ReadingNotes
from nidsmith.io.following.bookmark import Bookmark
from nidsmith.io.following.follower import Follower
from nidsmith.io.following.output import LiveLines, LiveParquet
from nidsmith.model.file import load_model
from nidsmith.monitor.metrics import write_metrics
from nidsmith.monitor.scoring import Scoring
from nidsmith.monitor.totals import Totals
from nidsmith.table.flows import Flows

_CHORES_SECONDS = 1.0
# A journal is replaced by a snapshot once it is larger than the last one, and than this.
_LEAST_JOURNAL_BYTES = 8 << 20


@dataclass
class Sensor:
    """Rows go to `output` and `listener`: incidents if `group`, else what `scoring` gives.

    Setting `reload` opens the output again, and loads the model from `model_file`.
    """

    scoring: Scoring
    totals: Totals
    tally: ReadingNotes
    bookmark: Bookmark
    follower: Follower | None
    output: LiveLines | LiveParquet | None
    listener: Callable[[pl.DataFrame], None]
    group: bool
    metrics: PathLike | None
    model_file: PathLike | None
    reload: Event

    def run(self, stream: Iterable[Flows | None]) -> None:
        """None in `stream` is a moment without flows."""
        self._restore()
        self._write_metrics()
        self.scoring.warm_up()
        due, told = 0.0, set[str]()
        for flows in stream:
            if self.reload.is_set():
                self._reload()
            if flows is not None and self.scoring.allowlist:
                self.scoring.allowlist.refresh(self.totals.tell)
            rows = None if flows is None else self.totals.add(self.scoring.score(flows))
            is_due = time.monotonic() >= due
            if (incidents := self.totals.incidents) and (self.group or is_due or incidents.is_full):
                news = self.totals.count(incidents.news())
                rows = news if self.group and (news.height or flows is not None) else rows
            self._deliver(rows, commit=is_due)
            if is_due:
                self._tell_of_faults(told)
                self._do_chores()
                due = time.monotonic() + _CHORES_SECONDS
        self._finish()

    def _deliver(self, rows: pl.DataFrame | None, commit: bool) -> None:
        """A batch without rows need not be committed, since reading it again repeats nothing."""
        if rows is not None:
            self.listener(rows)
        if rows is not None and self.output:
            self.output.stage(rows)
        if commit or (rows is not None and rows.height):
            self._remember()
            self.bookmark.commit()
            if self.output:
                self.output.publish()

    def _finish(self) -> None:
        rows = None
        if incidents := self.totals.incidents:
            # With a bookmark, the next run carries on with the open incidents.
            rows = self.totals.count(incidents.last_news(close=not (self.group and self.bookmark.path)))
            self.totals.count(incidents.still_open(), is_last=True)
        self._deliver(rows if self.group else None, commit=True)
        if self.output:
            self.output.reopen()
        for note in (*self.scoring.last_notes(), *self.tally.take_notes()):
            self.totals.note(note)
        self._write_metrics()

    def _restore(self) -> None:
        if self.bookmark.path is None:
            return
        self.totals.next_row = self.bookmark.get("rows", 0)
        if self.totals.next_row:
            self.totals.tell(f"Going on after {self.totals.next_row:,} flows, from {self.bookmark.path}.")
        if self.group and (incidents := self.totals.incidents):
            pieces = (*self.bookmark.pieces("incidents"), *self.bookmark.pieces("incident journal"))
            incidents.restore(map(pl.read_ipc_stream, pieces), self.bookmark.get("clock", incidents.clock))
            incidents.journal = []
        if self.scoring.context:
            self._restore_context()

    def _restore_context(self) -> None:
        bookmark, context = self.bookmark, Context()
        try:
            if bookmark.get("events", str(EVENT)) != str(EVENT):
                raise InputError("The saved context is from another release.")
            if bookmark.sizes.get("context"):
                context = Context.from_arrays(bookmark.arrays("context"))
            for piece in bookmark.pieces("context journal"):
                context.update(np.frombuffer(piece, EVENT))
        except InputError as error:
            self.totals.note(f"{error} It starts anew.")
            bookmark.clear("context")
            bookmark.clear("context journal")
        bookmark.set({"events": str(EVENT)})
        self.scoring.context, context.journal = context, []

    def _remember(self) -> None:
        bookmark, incidents = self.bookmark, self.totals.incidents
        if bookmark.path is None or self.follower is None:
            return
        facts = self.follower.facts() | {"rows": self.totals.next_row}
        if incidents and incidents.journal:
            facts["clock"] = incidents.clock
            if self._has_outgrown("incident journal", "incidents"):
                bookmark.clear("incidents")
                bookmark.append("incidents", _packed(incidents.saved()))
            else:
                bookmark.append("incident journal", _packed(pl.concat(incidents.journal)))
            incidents.journal.clear()
        if (context := self.scoring.context) and context.journal:
            if self._has_outgrown("context journal", "context"):
                bookmark.set_arrays("context", context.arrays())
            else:
                bookmark.append("context journal", b"".join(events.tobytes() for events in context.journal))
            context.journal.clear()
        bookmark.set(facts)

    def _has_outgrown(self, journal: str, snapshot: str) -> bool:
        """If so, the journal is cleared, and the caller owes a snapshot."""
        sizes = self.bookmark.sizes
        if is_long := sizes.get(journal, 0) > max(sizes.get(snapshot, 0), _LEAST_JOURNAL_BYTES):
            self.bookmark.clear(journal)
        return is_long

    def _reload(self) -> None:
        self.reload.clear()
        if self.output:
            self.output.reopen()
        if self.model_file is not None:
            try:
                self.scoring = self.scoring.with_model(load_model(self.model_file))
            except InputError as error:
                self.totals.tell(f"{error} The earlier model stays in use.")
                return
            if self.bookmark.path and self.scoring.context and self.scoring.context.journal is None:
                self._restore_context()
            self.scoring.warm_up()
            self.totals.tell(f"Loaded {self.model_file} again.")

    def _tell_of_faults(self, told: set[str]) -> None:
        """Once for each kind. Events that are not flows are no fault, and are only counted."""
        for what in self.tally.counts.keys() - told:
            told.add(what)
            if "not a flow" not in what:
                self.totals.tell(f"{self.tally.sentence(what)} Any more are only counted.")

    def _do_chores(self) -> None:
        try:
            self._write_metrics()
        except InputError as error:
            self.totals.note(str(error))

    def _write_metrics(self) -> None:
        if self.metrics is not None:
            unread = self.follower.unread_bytes if self.follower else 0
            self.totals.skipped = self.tally.left_out_rows.copy()
            write_metrics(self.metrics, self.totals, unread)


def _packed(rows: pl.DataFrame) -> bytes:
    rows.write_ipc_stream(content := io.BytesIO(), compression="lz4")
    return content.getvalue()
