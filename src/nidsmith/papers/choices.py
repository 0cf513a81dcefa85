"""Checks on the settings of a reproduction."""

from collections.abc import Collection, Mapping, Sequence

from nidsmith.errors import InputError

MAX_NUMBERS = 100


def chosen(
    setting: str, given: Sequence[str], options: Collection[str], aliases: Mapping[str, str] | None = None
) -> tuple[str, ...]:
    """The options that `given` names, in any letter case, once each."""
    spellings = {option.casefold(): option for option in options} | dict(aliases or {})
    if not given or any(name.casefold() not in spellings for name in given):
        raise InputError(
            f"{setting} is {list(given)!r:.200}, but must be one or more of {', '.join(options)}"
        )
    return tuple(dict.fromkeys(spellings[name.casefold()] for name in given))


def counted(setting: str, given: Sequence[int], low: int, high: int) -> tuple[int, ...]:
    if not 0 < len(given) <= MAX_NUMBERS:
        raise InputError(f"{setting} has {len(given):,} numbers, but takes 1 to {MAX_NUMBERS}")
    if outside := [number for number in given if not low <= number <= high]:
        raise InputError(f"{setting} has {outside[0]}, but must be from {low} to {high:,}")
    return tuple(dict.fromkeys(given))
