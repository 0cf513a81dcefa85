"""Finding the captures among what the user names, and metering them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from nidsmith.capture.account import Account
from nidsmith.capture.profiles import PROFILES, Profile, profile_named
from nidsmith.errors import InputError
from nidsmith.io.arrivals import from_pipe
from nidsmith.io.captures.rotation import rotations
from nidsmith.io.captures.unpacking import chunks_of, is_capture, unpacked_chunks
from nidsmith.io.columns.catalog import formats_of
from nidsmith.io.columns.cic_layout import cic_layout
from nidsmith.io.options import ReadOptions
from nidsmith.io.streams import is_pipe, name_of, opened
from nidsmith.phrases import listing
from nidsmith.schema.schema import Schema
from nidsmith.table.flows import Flows


def captures_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if not path.name.startswith(".") and is_capture(path)]


def read_capture_files(
    paths: Sequence[Any], options: ReadOptions, like: Schema | None, meter: str
) -> Iterator[Flows]:
    """Flows with the schema `like`, measured as its rows were, or else by the profile `meter`."""
    parts = meter_files(_profile(name_of(paths[0]), options, like, meter), None, paths)
    return (_narrowed(part, like) for part in parts if isinstance(part, Flows))


def read_capture_stream(
    name: str, chunks: Iterator[bytes], options: ReadOptions, like: Schema | None, meter: str, live: bool
) -> Iterator[Flows | None]:
    """With `live`, a chunk that closes no flow is answered with None."""
    parts = _meter([(name, chunks)], _profile(name, options, like, meter), live, {})
    return (
        None if part is None else _narrowed(part, like) for part in parts if not isinstance(part, Account)
    )


def meter_files(profile: Profile, stop: Event | None, items: Sequence[Any]) -> Iterator[Flows | Account]:
    """The flows of each recording, which may be several rotated files, and then its account.

    Setting `stop` ends the reading of a pipe.
    """

    def pieces(rotation: Iterable[Any]) -> Iterator[tuple[Any, Iterator[bytes]]]:
        for item in rotation:
            with opened(item) as file:
                yield item, from_pipe(file, stop) if stop and is_pipe(item) else chunks_of(file)

    ends: dict[Any, int | None] = {}
    for rotation in rotations(items, ends):
        yield from (part for part in _meter(pieces(rotation), profile, False, ends) if part is not None)


def _meter(
    pieces: Iterable[tuple[Any, Iterator[bytes]]], profile: Profile, live: bool, ends: dict[Any, int | None]
) -> Iterator[Flows | Account | None]:
    # Imported late, since tables need no compiled meter.
    from nidsmith.capture.meter import Meter
    from nidsmith.capture.reading import meter_chunks

    meter, faults = Meter(replace(profile, layout=cic_layout(profile.meter))), list[str]()
    for item, chunks in pieces:
        meter.open(name_of(item))
        yield from meter_chunks(meter, unpacked_chunks(chunks, faults), live)
        ends[item] = meter.time if meter.is_between_packets and not faults else None
    yield from meter.finish(*faults)
    yield meter.account


def _narrowed(flows: Flows, like: Schema | None) -> Flows:
    return replace(flows, schema=like, features=flows.features[like.names]) if like else flows


def _profile(capture: str, options: ReadOptions, schema: Schema | None, meter: str) -> Profile:
    """The profile that measures as the model's own meter did. Refuses a model that packets cannot feed."""
    if schema is None:
        return profile_named(meter)
    for profile in PROFILES.values():
        if profile.meter == schema.meter:
            layout = options.remembered
            return replace(profile, true_udp_header=layout is not None and layout.format == "cic2018")
    known = next((found for found in formats_of(schema.meter) if found.measures), None)
    if known is None:
        reason = f"comes from a table of unknown origin, with features such as {listing(schema.names, 4)}"
    else:
        reason = f"has the features of the meter {schema.meter} ({known.title}), which {known.measures}"
    remedy = f"{known.remedy}, or train" if known and known.remedy else "Train"
    raise InputError(
        f"{capture} is a capture, but the model {reason}. nidsmith cannot compute those from packets. "
        f"{remedy} a model on flows from 'nidsmith flows' or 'nidsmith label'."
    )
