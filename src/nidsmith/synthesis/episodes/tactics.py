"""Ways to hide an attack, as evasions.toml describes them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nidsmith.features.memory import NEW
from nidsmith.phrases import duration
from nidsmith.records import read_settings
from nidsmith.synthesis.episodes.kinds import Kind, kind_named


@dataclass(frozen=True)
class Tactic:
    """One way to hide the `plain` attack, which `what` describes."""

    name: str
    what: str
    plain: Kind
    sets: list[str]
    steps: list[float]
    says: str
    learnt: int = 0
    divides: str | None = None

    def kind(self, step: float, episodes: int) -> Kind:
        changes = dict.fromkeys(self.sets, step)
        if self.divides:
            changes[self.divides] = getattr(self.plain, self.divides)[0] / step
        return replace(changed(self.plain, changes), episodes=episodes)

    def phrase(self, step: float) -> str:
        return self.says.format(
            time=duration(step), count=f"{step:,.0f}", share=f"{step:.0%}", size=f"{step / 1e6:,.0f} MB"
        )


def changed(kind: Kind, changes: dict[str, Any]) -> Kind:
    """A number stands for the range that holds only it."""
    fixed: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else (v, v) for key, v in changes.items()}
    return replace(kind, **fixed)


@cache
def known_tactics() -> tuple[Tactic, ...]:
    tactics = []
    for attack in read_settings(Path(__file__).with_name("evasions.toml")).values():
        what, changes = attack.pop("what"), attack.pop("plain")
        plain = changed(replace(kind_named(changes.pop("like")), familiarity=(NEW,)), changes)
        tactics += [Tactic(name, what, plain, **own) for name, own in attack.items()]
    return tuple(tactics)
