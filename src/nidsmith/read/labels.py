"""A file's own labels to classes."""

import re
from dataclasses import dataclass

import polars as pl

from nidsmith.read.catalog import Format, key
from nidsmith.read.values import as_names, tidy
from nidsmith.table.layout import Layout

# In order of preference: a table with both "normal" and "0" means the word.
BENIGN_WORDS = (
    "benign", "normal", "benigntraffic", "normaltraffic", "legitimate", "legit", "clean", "harmless", "noattack",
    "nonattack", "notattack", "nonmalicious", "background", "good", "safe", "ok", "0", "false", "no", "none",
)  # fmt: skip
_BLANKS = {"", "-", "?", "nan", "null", "n/a", "(empty)"}


def _word(label: str) -> str:
    return label if re.fullmatch(r"[-+\d.]+", label) else key(label)


def find_benign(labels: pl.Series) -> str | None:
    """The label that means harmless, in its commonest spelling."""
    counts = as_names(labels).drop_nulls().alias("label").value_counts().sort("count", "label")
    spellings = {_word(tidy(label)): tidy(label) for label in counts["label"]}
    return next((spellings[word] for word in BENIGN_WORDS if word in spellings), None)


@dataclass
class Labeller:
    """Gives each label its class: by the user's table, the format's patterns, or as it is."""

    format: Format
    layout: Layout

    def read(self, labels: pl.Series, verdicts: pl.Series | None = None) -> tuple[pl.Series, pl.Series]:
        """Classes and tidied labels. A verdict fills in for a blank label, and has the say on what is benign."""
        classes, own = self._look_up(labels, is_verdict=False)
        if verdicts is None:
            return classes, own
        coarse, coarse_own = self._look_up(verdicts, is_verdict=True)
        overruled = coarse.eq_missing(self.layout.benign) | classes.is_null()
        return coarse.zip_with(overruled, classes), coarse_own.zip_with(own.is_null(), own)

    def _look_up(self, cells: pl.Series, is_verdict: bool) -> tuple[pl.Series, pl.Series]:
        names = as_names(cells).cast(pl.Categorical(pl.Categories.random()))
        found = names.unique().drop_nulls()
        codes = names.to_physical()
        texts: list[str | None] = [None] * (len(found) or 1)
        for code, text in zip(found.to_physical(), found.cast(pl.String), strict=True):
            texts[code] = tidy(text)
        own = [None if text is None or self.is_blank(text) else text for text in texts]
        classes = [text and self._class_of(text, is_verdict) for text in own]
        return pl.Series(classes, dtype=pl.String).gather(codes), pl.Series(own, dtype=pl.String).gather(
            codes
        )

    def is_blank(self, label: str) -> bool:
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
        guessed = benign not in self.layout.classes.values() or is_verdict
        return benign if word == _word(benign) or (guessed and word in BENIGN_WORDS) else label
