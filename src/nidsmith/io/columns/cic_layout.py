"""The columns of the two CIC datasets, under which metered flows are written."""

from nidsmith.io.columns.catalog import formats_of
from nidsmith.schema.builtin import builtin_schema
from nidsmith.table.layout import Column, Layout

# Where the 2017 set has the second of a feature's known headings. All others have the first.
_RENAMED_SINCE_2017 = (
    "dst_port fwd_packets bwd_packets fwd_bytes bwd_bytes length_min length_max cwr_flags fwd_segment_mean "
    "bwd_segment_mean fwd_bulk_bytes fwd_bulk_packets fwd_bulk_rate bwd_bulk_bytes bwd_bulk_packets "
    "bwd_bulk_rate fwd_init_window bwd_init_window fwd_data_packets fwd_header_min"
)


def cic_layout(meter: str) -> Layout:
    is_original, spellings = meter == "cic2017", formats_of(meter)[0].features
    renamed = _RENAMED_SINCE_2017.split() if is_original else []
    names = builtin_schema(meter).names
    columns = [Column(spellings[name][name in renamed], name=name) for name in names]
    if is_original:
        columns.insert(
            names.index("fwd_bulk_bytes"), Column("Fwd Header Length.1", "copy", "fwd_header_bytes")
        )
    columns.insert(names.index("duration"), Column("Timestamp", "time", "@start"))
    src, dst = ("Source", "Destination") if is_original else ("Src", "Dst")
    ids = {
        "id": "",
        "Flow ID": "flow_id",
        f"{src} IP": "src_ip",
        f"{src} Port": "src_port",
        f"{dst} IP": "dst_ip",
    }
    identifiers = [
        Column(heading, "identifier", name) for heading, name in ids.items() if name or not is_original
    ]
    return Layout(meter, (*identifiers, *columns))
