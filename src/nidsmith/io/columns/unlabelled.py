"""Telling a table that has no labels from one whose label column was not recognised."""

import re

import polars as pl

from nidsmith.errors import InputError
from nidsmith.io.cells.labels import CLEAR_BENIGN_WORDS
from nidsmith.io.cells.names import commonest_first
from nidsmith.io.columns.catalog import any_table, find, formats_of, key
from nidsmith.io.columns.infer import FEW_VALUES
from nidsmith.io.columns.schema_file import DECLARED
from nidsmith.io.options import ReadOptions
from nidsmith.phrases import listing
from nidsmith.schema.schema import UNKNOWN_METER
from nidsmith.table.flows import Flows

_HEADING = re.compile(
    r"label|^class|class(ification)?$|categor|kategor|klasse|etiquet|attack|angriff|ataque|attaque|threat|verdict"
    r"|truth|intrusion|malic|malware|anomal|suspicious|^(is)?(bad|evil|benign|normal)$|annotation|^tags?$"
)
_VALUE = re.compile(
    rf"{'|'.join(CLEAR_BENIGN_WORDS)}|legit(imate)?|harmless|good|bad|evil|suspicious|anomal(y|ous)|malicious"
    r"|malware|.*attack.*|intrusion|.*scan(ning)?|d?dos|.*flood|bot(net)?|bruteforce|exploits?|probe|c2|beacon"
)


def refuse_likely_labels(flows: Flows, options: ReadOptions) -> None:
    """Before rows without classes are taken as benign: fail if a column of few values looks like labels.

    The user settles it with --label, with an empty --label for none, or with a schema file.
    """
    if options.label is not None or flows.layout.format == DECLARED:
        return
    meter = flows.schema.meter
    formats = (any_table(), *formats_of(meter))
    listed = [name for known in formats for name in known.ignored]
    spare = [column.heading for column in flows.layout.with_role("ignored") if column.heading in flows.extras]
    columns = [flows.extras[heading] for heading in spare if not find([heading], listed)]
    for cells in [*columns, *(flows.features if meter == UNKNOWN_METER else ())]:
        if not 2 <= cells.drop_nulls().n_unique() <= FEW_VALUES:
            continue
        values = commonest_first(cells)
        is_worded = cells.dtype == pl.String and any(_VALUE.fullmatch(key(value)) for value in values)
        if is_worded or _HEADING.search(key(cells.name)):
            shown = listing((f"{value!r:.30}" for value in values), 5)
            raise InputError(
                f"{flows.source} has no known label column, but {cells.name!r} may be one: it holds {shown}. "
                f"If so, give --label {cells.name!r} and name its harmless value with --benign. "
                "If the rows have no labels, give --label= with nothing after it."
            )
