"""Where the packets of a capture went."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Account:
    """`packets` is `packets_in_flows` plus all that were `skipped`, by reason.

    `evicted` flows were closed early because the table was full. `fault` says why reading ended early.
    `untimed` packets had no time, and `mistimed` ones a time far from that of their neighbours.
    """

    capture: str
    packets: int = 0
    packets_in_flows: int = 0
    payload_bytes: int = 0
    flows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    evicted: int = 0
    fault: str | None = None
    untimed: int = 0
    mistimed: int = 0

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [f"{self.capture} {self.fault}. The packets before that were metered."] if self.fault else []
        if self.evicted:
            found.append(f"{self.capture}: the flow table was full, so {self.evicted:,} flows closed early.")
        if self.untimed:
            what = (
                "has no times"
                if self.untimed == self.packets
                else f"has no times for {self.untimed:,} packets"
            )
            found.append(
                f"{self.capture} {what}, so durations and rates are wrong. Capture again with tcpdump."
            )
        if self.mistimed:
            found.append(
                f"{self.capture}: packets dated far from their neighbours took their time: {self.mistimed:,}."
            )
        return tuple(found)

    @property
    def notes(self) -> tuple[str, ...]:
        """The warnings, and what was skipped."""
        if not self.skipped:
            return self.warnings
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.skipped.items())
        total = sum(self.skipped.values())
        return *self.warnings, f"{self.capture}: skipped {total:,} of {self.packets:,} packets ({reasons})."
