"""The account of each capture, as a table."""

from collections.abc import Sequence

from nidsmith.capture.account import Account
from nidsmith.report.document import Block, Table, Text


def account_blocks(accounts: Sequence[Account]) -> list[Block]:
    rows = [(a.capture, a.packets, a.packets_in_flows, a.payload_bytes, a.flows) for a in accounts]
    blocks: list[Block] = [
        Table("Captures", ("Capture", "Packets", "In flows", "Payload bytes", "Flows"), rows)
    ]
    if skipped := [(a.capture, reason, count) for a in accounts for reason, count in a.skipped.items()]:
        blocks.append(Table("Skipped packets", ("Capture", "Reason", "Packets"), skipped))
    return blocks + [Text(warning, warning=True) for account in accounts for warning in account.warnings]
