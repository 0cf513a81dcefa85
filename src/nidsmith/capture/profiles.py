"""The two datasets whose meters can be imitated, and their column headings."""

from dataclasses import dataclass
from typing import Literal

from nidsmith.errors import InputError

ProfileName = Literal["corrected", "cic2017"]

# Each column's name, its heading in the corrected set, and its heading in the 2017 set if that differs.
# A dash stands for a column that the set lacks.
_COLUMNS = """
id | id | -
flow_id | Flow ID
src_ip | Src IP | Source IP
src_port | Src Port | Source Port
dst_ip | Dst IP | Destination IP
dst_port | Dst Port | Destination Port
protocol | Protocol
time | Timestamp
duration | Flow Duration
fwd_packets | Total Fwd Packet | Total Fwd Packets
bwd_packets | Total Bwd packets | Total Backward Packets
fwd_bytes | Total Length of Fwd Packet | Total Length of Fwd Packets
bwd_bytes | Total Length of Bwd Packet | Total Length of Bwd Packets
fwd_length_max | Fwd Packet Length Max
fwd_length_min | Fwd Packet Length Min
fwd_length_mean | Fwd Packet Length Mean
fwd_length_std | Fwd Packet Length Std
bwd_length_max | Bwd Packet Length Max
bwd_length_min | Bwd Packet Length Min
bwd_length_mean | Bwd Packet Length Mean
bwd_length_std | Bwd Packet Length Std
bytes_per_s | Flow Bytes/s
packets_per_s | Flow Packets/s
iat_mean | Flow IAT Mean
iat_std | Flow IAT Std
iat_max | Flow IAT Max
iat_min | Flow IAT Min
fwd_iat_total | Fwd IAT Total
fwd_iat_mean | Fwd IAT Mean
fwd_iat_std | Fwd IAT Std
fwd_iat_max | Fwd IAT Max
fwd_iat_min | Fwd IAT Min
bwd_iat_total | Bwd IAT Total
bwd_iat_mean | Bwd IAT Mean
bwd_iat_std | Bwd IAT Std
bwd_iat_max | Bwd IAT Max
bwd_iat_min | Bwd IAT Min
fwd_psh | Fwd PSH Flags
bwd_psh | Bwd PSH Flags
fwd_urg | Fwd URG Flags
bwd_urg | Bwd URG Flags
fwd_rst | Fwd RST Flags | -
bwd_rst | Bwd RST Flags | -
fwd_header_bytes | Fwd Header Length
bwd_header_bytes | Bwd Header Length
fwd_packets_per_s | Fwd Packets/s
bwd_packets_per_s | Bwd Packets/s
length_min | Packet Length Min | Min Packet Length
length_max | Packet Length Max | Max Packet Length
length_mean | Packet Length Mean
length_std | Packet Length Std
length_variance | Packet Length Variance
fin_flags | FIN Flag Count
syn_flags | SYN Flag Count
rst_flags | RST Flag Count
psh_flags | PSH Flag Count
ack_flags | ACK Flag Count
urg_flags | URG Flag Count
cwr_flags | CWR Flag Count | CWE Flag Count
ece_flags | ECE Flag Count
down_up_ratio | Down/Up Ratio
packet_size_mean | Average Packet Size
fwd_segment_mean | Fwd Segment Size Avg | Avg Fwd Segment Size
bwd_segment_mean | Bwd Segment Size Avg | Avg Bwd Segment Size
fwd_header_bytes | - | Fwd Header Length.1
fwd_bulk_bytes | Fwd Bytes/Bulk Avg | Fwd Avg Bytes/Bulk
fwd_bulk_packets | Fwd Packet/Bulk Avg | Fwd Avg Packets/Bulk
fwd_bulk_rate | Fwd Bulk Rate Avg | Fwd Avg Bulk Rate
bwd_bulk_bytes | Bwd Bytes/Bulk Avg | Bwd Avg Bytes/Bulk
bwd_bulk_packets | Bwd Packet/Bulk Avg | Bwd Avg Packets/Bulk
bwd_bulk_rate | Bwd Bulk Rate Avg | Bwd Avg Bulk Rate
subflow_fwd_packets | Subflow Fwd Packets
subflow_fwd_bytes | Subflow Fwd Bytes
subflow_bwd_packets | Subflow Bwd Packets
subflow_bwd_bytes | Subflow Bwd Bytes
fwd_init_window | FWD Init Win Bytes | Init_Win_bytes_forward
bwd_init_window | Bwd Init Win Bytes | Init_Win_bytes_backward
fwd_data_packets | Fwd Act Data Pkts | act_data_pkt_fwd
fwd_header_min | Fwd Seg Size Min | min_seg_size_forward
active_mean | Active Mean
active_std | Active Std
active_max | Active Max
active_min | Active Min
idle_mean | Idle Mean
idle_std | Idle Std
idle_max | Idle Max
idle_min | Idle Min
icmp_code | ICMP Code | -
icmp_type | ICMP Type | -
tcp_flow_time | Total TCP Flow Time | -
"""


@dataclass(frozen=True)
class Profile:
    """`meter` names the schema of the flows. `columns` maps each heading to the name of its content."""

    name: str
    meter: str
    columns: dict[str, str]

    @property
    def is_original(self) -> bool:
        return self.name == "cic2017"


def _headings(index: int) -> dict[str, str]:
    rows = (line.split(" | ") for line in _COLUMNS.strip().splitlines())
    return {row[index]: row[0] for row in rows if row[index] != "-"}


PROFILES = {
    "corrected": Profile("corrected", "cic-corrected", _headings(1)),
    "cic2017": Profile("cic2017", "cic2017", _headings(-1)),
}


def profile_named(name: str) -> Profile:
    if name not in PROFILES:
        raise InputError(f"There is no meter profile {name!r}. Choose {' or '.join(PROFILES)}.")
    return PROFILES[name]
