"""Which addresses are the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv6Address, ip_network

import numpy as np
import polars as pl

from nidsmith.errors import InputError
from nidsmith.table.addresses import address_keys, address_numbers, number_keys, within
from nidsmith.table.flows import Flows

_PRIVATE = (
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8",
    "0.0.0.0/32", "fc00::/7", "fe80::/10", "::/127",
)  # fmt: skip
_SIDES = ("src", "dst")
_MOST_NETWORKS = 1024
_MOST_GUESSES = 64
_SAMPLE_FLOWS = 100_000
# A block with fewer known hosts is probably shared with strangers, as at a hosting provider.
_HOSTS_OF_A_BLOCK = 4
_PEERS_OF_A_HOME = 10


@dataclass(frozen=True)
class Home:
    """The `given` ranges. Without them the log's own flags, or else private and `learnt` addresses."""

    given: tuple[str, ...] = ()
    learnt: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for network in self.given:
            try:
                ip_network(network, strict=False)
            except ValueError:
                raise InputError(
                    f"--home {network!r} is no address or range. Write it as 10.0.0.0/8."
                ) from None

    def with_sides(self, ends: pl.DataFrame) -> pl.DataFrame:
        """ENDPOINTS with addresses as numbers, and also `src_inside` and `inbound`."""
        inside = {side: self._inside(ends, side).fill_null(False) for side in _SIDES}
        sides = ends.with_columns(src_inside=inside["src"], dst_inside=inside["dst"])
        return sides.with_columns(
            inbound=pl.col("dst_inside") & ~pl.col("src_inside") & pl.col("src_ip").is_not_null()
        )

    def _inside(self, ends: pl.DataFrame, side: str) -> pl.Expr:
        column = f"{side}_ip"
        if self.given:
            return within(column, self.given)
        known = within(column, _PRIVATE)
        if self.learnt:
            keys = np.array([key % 2**64 for key in self.learnt], np.uint64)
            blocks = ends.select(_block(column)).to_series()
            known |= pl.Series(np.isin(number_keys(ends[column]), keys) | np.isin(number_keys(blocks), keys))
        # Zeek flags neither end where it has not been told the networks.
        return pl.when(pl.col("src_local") | pl.col("dst_local")).then(f"{side}_local").otherwise(known)


def learn_home(flows: Flows) -> list[str]:
    """The public addresses and blocks that seem to be the user's. Private ones always are."""
    if not {"src_ip", "dst_ip"} <= set(flows.endpoints.columns):
        return []
    ends = flows.endpoints.gather_every(len(flows) // _SAMPLE_FLOWS + 1)
    ends = ends.with_columns(
        *(address_numbers(ends[f"{side}_ip"]) for side in _SIDES),
        *(pl.lit(False).alias(f"{side}_local") for side in _SIDES if f"{side}_local" not in ends),
    ).drop_nulls(["src_ip", "dst_ip"])
    flagged = pl.concat(ends.filter(f"{side}_local").select(address=f"{side}_ip") for side in _SIDES)
    hosts = (flagged if flagged.height else _hubs(ends)).filter(~within("address", _PRIVATE)).unique()
    blocks = (
        hosts.group_by(block=_block("address")).agg("address").sort(pl.col("address").list.len(), "block")
    )
    networks = []
    for block, addresses in blocks.reverse().head(_MOST_NETWORKS).iter_rows():
        if len(addresses) >= _HOSTS_OF_A_BLOCK:
            networks.append(f"{_text(block)}/{64 if ':' in _text(block) else 24}")
        else:
            networks += map(_text, sorted(addresses))
    return networks[:_MOST_NETWORKS]


def home_keys(networks: Sequence[str]) -> tuple[int, ...]:
    """What a model keeps of `learn_home`."""
    starts = pl.Series([network.partition("/")[0] for network in networks], dtype=pl.String)
    return tuple(sorted(address_keys(starts).tolist()))


def _hubs(ends: pl.DataFrame) -> pl.DataFrame:
    """Every flow has an end at home. So for flows with no private end, take the blocks that cover most."""
    public = ends.filter(~within("src_ip", _PRIVATE), ~within("dst_ip", _PRIVATE))
    links = pl.concat(
        public.select(address=own, block=_block(own), peer=_block(other)).unique()
        for own, other in (("src_ip", "dst_ip"), ("dst_ip", "src_ip"))
    )
    hubs = [links.clear()]
    for _ in range(_MOST_GUESSES):
        peers = links.group_by("block").agg(pl.n_unique("peer")).filter(pl.col("peer") >= _PEERS_OF_A_HOME)
        if peers.is_empty():
            break
        hub = pl.lit(peers.sort("peer", "block")["block"][-1], pl.UInt128)
        hubs.append(links.filter(pl.col("block") == hub, pl.col("peer") != hub))
        links = links.filter(pl.col("block") != hub, pl.col("peer") != hub)
    return pl.concat(hubs).select("address")


@cache
def _block(column: str) -> pl.Expr:
    """The first address of the /24, or for IPv6 of the /64."""
    sizes = [pl.lit(size, pl.UInt128) for size in (1 << 8, 1 << 64)]
    size = pl.when(pl.col(column) < sizes[1]).then(sizes[0]).otherwise(sizes[1])
    return pl.col(column) - pl.col(column) % size


def _text(number: int) -> str:
    address = IPv6Address(number)
    return str(address.ipv4_mapped or address)
