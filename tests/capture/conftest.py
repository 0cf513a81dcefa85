import polars as pl
import pytest

import nidsmith
from nidsmith.commands.demo import write_sample

ZEEK_HEAD = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n#fields\t"
)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"), size=1500)


@pytest.fixture(scope="session")
def model(sample):
    path = sample.flows.with_name("model.nids")
    nidsmith.train(sample.flows, path, false_alarms=0.01)
    return path


@pytest.fixture(scope="session")
def conn_log(sample):
    """The sample's flows as Zeek would log them, without labels."""
    column = pl.col
    sent, received = column("Total Length of Fwd Packet"), column("Total Length of Bwd Packet")
    fields = {
        "ts": column("Timestamp").str.to_datetime().dt.epoch("us") / 1e6,
        "uid": pl.format("C{}x", "id"),
        "id.orig_h": "Src IP",
        "id.orig_p": "Src Port",
        "id.resp_h": "Dst IP",
        "id.resp_p": "Dst Port",
        "proto": column("Protocol").replace_strict({1: "icmp", 6: "tcp", 17: "udp"}),
        "service": pl.lit("-"),
        "duration": column("Flow Duration") / 1e6,
        "orig_bytes": sent,
        "resp_bytes": received,
        "conn_state": pl.when(column("RST Flag Count") > 0).then(pl.lit("RSTO")).otherwise(pl.lit("SF")),
        "missed_bytes": 0,
        "history": pl.lit("ShADadFf"),
        "orig_pkts": "Total Fwd Packet",
        "orig_ip_bytes": sent + column("Fwd Header Length"),
        "resp_pkts": "Total Bwd packets",
        "resp_ip_bytes": received + column("Bwd Header Length"),
    }
    path = sample.flows.with_name("conn.log")
    path.write_text(ZEEK_HEAD + pl.read_csv(sample.flows).select(**fields).write_csv(separator="\t"))
    return path


@pytest.fixture(scope="session")
def zeek_model(sample, conn_log):
    path = conn_log.with_name("zeek.nids")
    nidsmith.train(nidsmith.label(conn_log, sample.rules).table, path, false_alarms=0.01)
    return path
