"""`audit` and `harden` for a model trained without labels. They need traffic, but no attack in it."""

from dataclasses import dataclass, field, replace

import polars as pl

from nidsmith.features.events import events_of
from nidsmith.files import PathLike
from nidsmith.model.file import save_model
from nidsmith.model.model import Model
from nidsmith.model.settings import TrainingSettings
from nidsmith.pipeline.screening import screen_traffic
from nidsmith.pipeline.unlabelled import remembering, start_unlabelled
from nidsmith.records import NOT_IN_JSON
from nidsmith.report.document import Document, Section, Text
from nidsmith.report.result import Result, notes_section
from nidsmith.report.unlabelled import cost_answer, episode_sections, made_up_answer
from nidsmith.robustness.episodes import EpisodeAudit, audit_episodes, episode_alerts
from nidsmith.synthesis.episodes.network import Network
from nidsmith.table.flows import Flows
from nidsmith.table.labelled import require_trainable


@dataclass(frozen=True, repr=False)
class TrafficAudit(Result):
    episodes: EpisodeAudit
    notes: tuple[str, ...]

    def document(self) -> Document:
        answers = [made_up_answer(self.episodes), cost_answer(self.episodes)]
        return Document(
            "Audit by episode", "", answers, [*episode_sections(self.episodes), notes_section(self.notes)]
        )


@dataclass(frozen=True, repr=False)
class TrafficHardening(Result):
    """`before` and `after` are audits of the same new episodes."""

    model: Model = field(metadata=NOT_IN_JSON)
    path: PathLike | None
    before: EpisodeAudit
    after: EpisodeAudit
    steps: tuple[str, ...]
    notes: tuple[str, ...]

    def document(self) -> Document:
        done = Section("What was done", [*map(Text, self.steps)])
        sections = [*episode_sections(self.after, self.before), done, notes_section(self.notes)]
        return Document(
            "Hardened", f"Saved as {self.path}" if self.path else "", [cost_answer(self.after)], sections
        )


def audit_among(model: Model, flows: Flows, seed: int) -> EpisodeAudit:
    return audit_episodes(model, Network.of(events_of(flows)), seed)


def harden_by_episode(
    model: Model, flows: Flows, settings: TrainingSettings, out: PathLike | None
) -> TrafficHardening:
    """Train anew on these flows, and on the hidden episodes that get past `model`. Attacks are left out."""
    flows = replace(flows, tags=flows.tags.with_columns(pl.col("class", "label").fill_null(flows.benign)))
    baseline = require_trainable(flows.take(flows.is_class(flows.benign)))
    traffic = screen_traffic(baseline, settings)
    curriculum = traffic.curriculum.hardened(traffic.network, settings.seed + 1, episode_alerts(model))
    builder = start_unlabelled(traffic.flows, settings, curriculum)
    step = f"Fitted again on {len(traffic.flows):,} flows, with hidden episodes that got past the model."
    hardened = remembering(builder.with_step(step).finish(), traffic.flows, traffic.flows)
    before, after = (audit_episodes(each, traffic.network, settings.seed) for each in (model, hardened))
    if out is not None:
        save_model(hardened, out)
    left_out = len(flows) - len(traffic.flows)
    notes = [f"Left out {left_out:,} flows that are labelled as attacks or look like them."] * (left_out > 0)
    return TrafficHardening(
        hardened,
        out,
        before,
        after,
        hardened.provenance.steps,
        (*flows.notes, *notes, *hardened.provenance.notes),
    )
