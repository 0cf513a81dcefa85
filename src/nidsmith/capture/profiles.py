"""The datasets whose meters can be imitated."""

from dataclasses import dataclass, field

from nidsmith.errors import InputError
from nidsmith.table.layout import Layout


@dataclass(frozen=True)
class Profile:
    """`meter` names the schema of the flows, and `layout` gives them the dataset's headings.

    `true_udp_header` is all that sets the build behind CSE-CIC-IDS2018 apart from that of 2017.
    """

    name: str
    meter: str
    true_udp_header: bool = False
    layout: Layout = field(default_factory=Layout)

    @property
    def is_original(self) -> bool:
        return self.meter == "cic2017"


PROFILES = {"corrected": Profile("corrected", "cic-corrected"), "cic2017": Profile("cic2017", "cic2017")}


def profile_named(name: str) -> Profile:
    if name not in PROFILES:
        raise InputError(f"There is no meter profile {name!r}. Choose {' or '.join(PROFILES)}.")
    return PROFILES[name]
