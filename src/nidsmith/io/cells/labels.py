"""A file's own labels to classes."""

import re
from dataclasses import dataclass, field

import polars as pl

from nidsmith.io.cells.names import Spellings, as_names, commonest_first, tidy
from nidsmith.io.columns.catalog import Format, key
from nidsmith.table.layout import Layout

# In order of preference: a table with both "normal" and "0" means the word.
CLEAR_BENIGN_WORDS = ("benign", "normal", "benigntraffic", "normaltraffic")
BENIGN_WORDS = (
    *CLEAR_BENIGN_WORDS, "legitimate", "legit", "clean", "harmless", "noattack", "nonattack", "notattack",
    "nonmalicious", "background", "good", "safe", "ok", "0", "false", "no", "none",
)  # fmt: skip
_REMEMBERED = 1000
_BLANKS = {"", "-", "?", "nan", "null", "n/a", "(empty)"}


def _word(label: str) -> str:
    return label if re.fullmatch(r"[-+\d.]+", label) else key(label)


def find_benign(labels: pl.Series) -> str | None:
    """The label that means harmless, in its commonest spelling."""
    spellings = {_word(label): label for label in reversed(commonest_first(labels))}
    return next((spellings[word] for word in BENIGN_WORDS if word in spellings), None)


@dataclass
class Labeller:
    """Gives each label its class: by the user's table, the format's patterns, or as it is."""

    format: Format
    layout: Layout
    spellings: Spellings = field(default_factory=Spellings)
    _known: dict[tuple[str, bool], tuple[str | None, str | None]] = field(default_factory=dict)

    def read(self, labels: pl.Series, verdicts: pl.Series | None = None) -> tuple[pl.Series, pl.Series]:
        """Classes and tidied labels. A verdict fills in for a blank label, and says what is benign."""
        classes, own = self._look_up(labels, is_verdict=False)
        if verdicts is None:
            return classes, own
        coarse, coarse_own = self._look_up(verdicts, is_verdict=True)
        overruled = coarse.eq_missing(self.layout.benign) | classes.is_null()
        return coarse.zip_with(overruled, classes), coarse_own.zip_with(own.is_null(), own)

    def _look_up(self, cells: pl.Series, is_verdict: bool) -> tuple[pl.Series, pl.Series]:
        # Fresh categories are numbered from 0, so the codes index a short list.
        names = as_names(cells).cast(pl.Categorical(pl.Categories.random()))
        found, codes = names.unique().drop_nulls(), names.to_physical()
        own: list[str | None] = [None] * (len(found) or 1)
        classes = own.copy()
        for text, code in sorted(zip(found.cast(pl.String), found.to_physical(), strict=True)):
            if (met := self._known.get((text, is_verdict))) is None:
                is_blank = self._is_blank(label := tidy(text))
                met = (None, None) if is_blank else (label, self._class_of(label, is_verdict))
                if len(self._known) < _REMEMBERED:
                    self._known[text, is_verdict] = met
            own[code], classes[code] = met
        classes_by_code, own_by_code = pl.Series(classes, dtype=pl.String), pl.Series(own, dtype=pl.String)
        return classes_by_code.gather(codes), own_by_code.gather(codes)

    def _is_blank(self, label: str) -> bool:
        if label in self.layout.classes:
            return False
        return label.casefold() in _BLANKS or key(label) in map(key, self.format.placeholders)

    def _class_of(self, label: str, is_verdict: bool) -> str:
        benign, word = self.layout.benign, _word(label)
        for given in (self.layout.classes, {_word(k): v for k, v in self.layout.classes.items()}):
            if found := given.get(label) or given.get(word):
                return found
        # A dash that other tools have mangled leaves letters that are not ASCII.
        plain = word.encode("ascii", "ignore").decode()
        for name, pattern in self.format.classes.items():
            if re.fullmatch(pattern, plain):
                return benign if name == self.format.benign else name
        # Once the user has named the benign label, no other word is taken for it.
        guessed = is_verdict or (_word(benign) in BENIGN_WORDS and benign not in self.layout.classes.values())
        is_benign = word == _word(benign) or (guessed and word in BENIGN_WORDS)
        return benign if is_benign else self.spellings.of(label)
