"""Who talked to whom, and until when: the columns of `Flows.endpoints`."""

import polars as pl

ENDPOINTS = pl.Schema(
    {
        "src_ip": pl.String(),  # as addresses.canonical spells it
        "src_port": pl.Int32(),
        "dst_ip": pl.String(),
        "dst_port": pl.Int32(),
        "protocol": pl.Int32(),  # IANA's number
        "icmp_type": pl.Int32(),  # null for other protocols
        "icmp_code": pl.Int32(),
        "oriented": pl.Boolean(),  # the meter knows that the source began
        "end": pl.Datetime("us"),  # the start is among the tags
        "uid": pl.String(),
        "flow_id": pl.String(),
        "community_id": pl.String(),
        "src_local": pl.Boolean(),
        "dst_local": pl.Boolean(),
    }
)
PROTOCOLS = {
    "icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51, "icmpv6": 58,
    "icmp6": 58, "ipv6-icmp": 58, "ospf": 89, "pim": 103, "vrrp": 112, "sctp": 132,
}  # fmt: skip
WITH_PORTS = (PROTOCOLS["tcp"], PROTOCOLS["udp"], PROTOCOLS["sctp"])
