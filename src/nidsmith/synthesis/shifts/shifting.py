"""From real rows to shifted ones that their meter could have written."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nidsmith.features.connection import has_view
from nidsmith.schema.causes import Causes, causes_of
from nidsmith.schema.schema import Schema
from nidsmith.schema.validity import repair
from nidsmith.synthesis.shifts.conversations import Conversations, follow
from nidsmith.synthesis.shifts.declared import declared_shift
from nidsmith.synthesis.shifts.transport import transport_shift
from nidsmith.table.flows import Flows

# A shift of several parts gives each an equal share of the rows.
SHIFTS = {
    "declared": (declared_shift,),
    "transport": (transport_shift,),
    "both": (declared_shift, transport_shift),
    "none": (lambda talks, *_: talks,),
}


def can_shift(schema: Schema) -> bool:
    return causes_of(schema) is not None and has_view(schema)


@dataclass(frozen=True, eq=False)
class Shifter:
    """`lab` and `network` are benign rows of one schema. Without `network`, shifts go in all directions."""

    lab: Flows
    network: Flows | None = None
    method: str = "declared"

    @cached_property
    def causes(self) -> Causes:
        causes = causes_of(self.lab.schema)
        assert causes is not None
        return causes

    def shift(self, flows: Flows, random: np.random.Generator) -> Flows:
        """A shifted row for each row, in order."""
        schema, causes = flows.schema, self.causes
        lab = Conversations.of(self.lab, causes)
        network = Conversations.of(self.network, causes) if self.network else None
        old, real = Conversations.of(flows, causes), flows.to_array()
        rows, parts = np.empty_like(real), SHIFTS[self.method]
        for turn, part in enumerate(parts):
            own = np.arange(turn, len(rows), len(parts))
            before = old.take(own)
            rows[own] = follow(schema, causes, real[own], before, part(before, lab, network, random))
        hosts, their_talks = (self.network, network) if self.network and network else (self.lab, lab)
        self._swap_hosts(schema, rows, old.tcp, hosts.take(their_talks.tcp).to_array(schema), random)
        # What was only seen to hold in the lab need not hold elsewhere.
        binding = replace(schema, relations=tuple(rule for rule in schema.relations if rule.declared))
        return flows.with_rows(repair(binding, rows), "shifted")

    def _swap_hosts(
        self,
        schema: Schema,
        rows: np.ndarray,
        tcp: np.ndarray,
        donors: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """Give each TCP flow the stacks and the path of benign flows, where no quantity sets them."""
        following = {*self.causes.scales, *self.causes.sets}
        for names in self.causes.set_aside.values() if len(donors) else ():
            columns = np.array([schema.index[name] for name in names if name not in following], int)
            chosen = random.integers(len(donors), size=tcp.sum())
            rows[np.ix_(tcp, columns)] = donors[np.ix_(chosen, columns)]
