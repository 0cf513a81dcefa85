"""An attack's role says how much of a conversation it controls."""

import re
from functools import cache
from typing import Literal

# A client uses someone else's service, a scanner picks where it knocks, and an owner holds both ends.
AttackerRole = Literal["client", "scanner", "owner"]

# The widest first, so that "Botnet DDoS" is not taken for a mere client.
_WORDS: dict[AttackerRole, str] = {
    "owner": r"bot|\bc ?(2|&? ?c)\b|command|beacon|back ?door|exfil|infilt|upload|theft|ransom|trojan|malware"
    r"|tunnel|shell|\brat\b",
    "scanner": r"scan|probe|recon|sweep|nmap|fingerprint|discovery",
    "client": r"\bd?r?dos|flood|slowloris|slowhttp|brute|patator|password|guess|web ?attack|injection|\bxss\b"
    r"|heartbleed",
}


@cache
def role_by_name(attack: str) -> AttackerRole | None:
    """None if the name does not say."""
    words = re.sub(r"[^a-z0-9&]+", " ", attack.casefold())
    return next((role for role, pattern in _WORDS.items() if re.search(pattern, words)), None)
