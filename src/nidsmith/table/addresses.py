"""IP addresses as canonical text, as numbers and as keys."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from socket import AF_INET6, inet_ntop, inet_pton

import numpy as np
import polars as pl

# IPv4 lies where IPv6 maps it, so one number line serves both.
_MAPPED = 0xFFFF << 32
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_DOTTED = rf"^{_OCTET}(?:\.{_OCTET}){{3}}$"
# Live batches are mostly this small, and are read sooner one by one.
_FEW = 100


def canonical(cells: pl.Series) -> pl.Series:
    """One spelling for each address. Other text, such as a host's name, only loses its padding."""
    texts = cells.cast(pl.String)
    odd = ~texts.str.contains(_DOTTED)
    return _mended(texts, texts, odd, _spelt) if odd.any() else texts


def address_numbers(addresses: pl.Series) -> pl.Series:
    """Canonical addresses as UInt128, to compare with a `span`. Null where the text is no address."""
    if len(addresses) <= _FEW:
        return pl.Series(addresses.name, [_number(text or "") for text in addresses.to_list()], pl.UInt128)
    dotted = addresses.str.contains(_DOTTED)
    octets = addresses.str.split_exact(".", 3).struct.unnest().cast(pl.UInt64, strict=False)
    number = sum((pl.nth(index) * (1 << 8 * (3 - index)) for index in range(4)), pl.lit(_MAPPED, pl.UInt64))
    numbers = octets.select(pl.when(dotted).then(number).cast(pl.UInt128).alias(addresses.name)).to_series()
    return numbers if dotted.all() else _mended(numbers, addresses, ~dotted, _number)


def address_keys(addresses: pl.Series) -> np.ndarray:
    """A well-mixed uint64 for each canonical address or name, and 0 for none.

    Saved files hold such keys, so the recipe is part of their format. Keys hide nothing: IPv4 has so few
    addresses that all can be tried.
    """
    numbers = address_numbers(addresses)
    if numbers.null_count() > addresses.null_count():
        numbers = _mended(numbers, addresses, numbers.is_null(), _digest)
    return number_keys(numbers)


def number_keys(numbers: pl.Series) -> np.ndarray:
    """`address_keys` for addresses as numbers."""
    high, low = halves(numbers.fill_null(0))
    return mixed(mixed(high) ^ low)


def halves(numbers: pl.Series) -> list[np.ndarray]:
    """The high and the low 64 bits."""
    half = pl.Series([1 << 64], dtype=pl.UInt128)
    return [part.cast(pl.UInt64).to_numpy() for part in (numbers // half, numbers % half)]


def mixed(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: no two uint64 give the same result, and 0 stays 0."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def span(network: IPv4Network | IPv6Network) -> tuple[int, int]:
    """The numbers of the first and the last address."""
    offset = _MAPPED if network.version == 4 else 0
    return int(network.network_address) + offset, int(network.broadcast_address) + offset


@lru_cache(maxsize=64)
def within(column: str, networks: tuple[str, ...]) -> pl.Expr:
    """Whether a column of `address_numbers` holds one of these addresses, or lies in one of these ranges."""
    spans = [span(ip_network(network, strict=False)) for network in networks]
    hosts = pl.Series([low for low, high in spans if low == high], dtype=pl.UInt128)
    ranges = ([pl.lit(end, pl.UInt128) for end in ends] for ends in spans if ends[0] < ends[1])
    return pl.any_horizontal(
        pl.col(column).is_in(hosts.implode()), *(pl.col(column).is_between(low, high) for low, high in ranges)
    )


def _mended(values: pl.Series, texts: pl.Series, mask: pl.Series, read: Callable[[str], object]) -> pl.Series:
    """With what `read` makes of the text where `mask` holds. Each distinct text is read once."""
    distinct = texts.filter(mask).unique().drop_nulls()
    found = pl.Series([read(text) for text in distinct], dtype=values.dtype)
    places = texts.replace_strict(distinct, pl.int_range(len(found), eager=True), default=None)
    return found.gather(places).zip_with(mask.fill_null(False), values).alias(values.name)


def _spelt(text: str) -> str | None:
    text = text.strip()
    if re.fullmatch(r"\d{1,3}(\.\d{1,3}){3}", text):
        return ".".join(str(int(octet)) for octet in text.split("."))
    with suppress(OSError, ValueError):
        return re.sub(r"^::ffff:(?=\d+\.)", "", inet_ntop(AF_INET6, inet_pton(AF_INET6, text)))
    return None if text in ("", "-") else text


def _number(text: str) -> int | None:
    with suppress(OSError, ValueError):
        return int.from_bytes(
            inet_pton(AF_INET6, text.partition("%")[0] if ":" in text else f"::ffff:{text}")
        )
    return None


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest(), "big")
