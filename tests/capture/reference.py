"""A plain, slow meter that keeps every packet. It shares no code with the real one."""

import math
from collections import defaultdict
from itertools import pairwise
from statistics import fmean, stdev

from capture.frames import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG

SECOND = 10**6
FLAGS = {"fin": FIN, "syn": SYN, "rst": RST, "psh": PSH, "ack": ACK, "urg": URG, "cwr": CWR, "ece": ECE}


def reference_flows(packets, original):
    """A dict for each flow. The packets must be in order of time."""
    conversations, tcp_header = defaultdict(list), 20
    for packet in packets:
        if packet.protocol == 6:
            tcp_header = packet.header
        elif packet.protocol == 17:
            packet = packet._replace(flags=0, window=0, header=8)
        else:
            packet = packet._replace(flags=0, window=0, header=0, payload=0, src_port=0, dst_port=0)
        if original:
            packet = as_in_2017(packet, tcp_header)
        ends = frozenset([(packet.src, packet.src_port), (packet.dst, packet.dst_port)])
        conversations[ends, packet.protocol].append(packet)
    flows = [flow for conversation in conversations.values() for flow in cut(conversation, original)]
    return [describe(*flow, original) for flow in flows if len(flow[0]) > 1 or not original]


def as_in_2017(packet, tcp_header):
    if packet.protocol not in (6, 17):
        return packet._replace(protocol=0, window=-1)
    ip_header = 40 if ":" in packet.src else 20
    packet = packet._replace(payload=max(packet.payload, 60 - 14 - ip_header - packet.header))
    return packet if packet.protocol == 6 else packet._replace(window=-1, header=tcp_header)


def is_finished(packets):
    closers = set()
    for packet in packets:
        if packet.flags & RST or (len(closers) == 2 and not packet.flags & FIN):
            return True
        if packet.flags & FIN:
            closers.add((packet.src, packet.src_port))
    return False


def cut(conversation, original):
    """Each flow's packets, a packet that points the flow's way, and the start of its connection."""
    flows = []
    for packet in conversation:
        handshake = 0 if original else packet.flags & (SYN | ACK)
        if flows:
            so_far, pointer, since = flows[-1]
            age = packet.time - so_far[0].time
            pause = packet.time - so_far[-1].time
            finished = len(so_far) > 1 and so_far[-1].flags & FIN if original else is_finished(so_far)
            if age <= 120 * SECOND and not (finished and (original or handshake == SYN)):
                so_far.append(packet)
                continue
            if finished:
                remembered = not original and pause <= 120 * SECOND
            else:
                lasted = packet.protocol == 17 and age - pause > 60 * SECOND
                remembered = age <= 600 * SECOND and (original or packet.protocol == 6 or lasted)
            if remembered and handshake != SYN:
                if packet.payload or not finished:
                    flows.append(([packet], pointer, since))
                continue
        flows.append(([packet], packet.reply() if handshake == SYN | ACK else packet, packet.time))
    return flows


def summary(name, values):
    deviation = stdev(values) if len(values) > 1 else 0
    found = {"mean": fmean(values or [0]), "std": deviation, "variance": deviation**2, "total": sum(values)}
    found |= {"min": min(values, default=0), "max": max(values, default=0)}
    return {f"{name}_{key}": value for key, value in found.items()}


def gaps(packets):
    return [later.time - earlier.time for earlier, later in pairwise(packets)]


def bulks(packets, side):
    runs = []
    for packet, sender in packets:
        if packet.payload and runs and runs[-1][0] == sender and packet.time - runs[-1][1][-1].time <= SECOND:
            runs[-1][1].append(packet)
        elif packet.payload:
            runs.append((sender, [packet]))
    return [run for sender, run in runs if sender == side and len(run) >= 4]


def describe(packets, pointer, since, original):
    first = packets[0]
    senders = ["fwd" if packet[1:3] == pointer[1:3] else "bwd" for packet in packets]
    if original:
        senders[0] = "fwd"
    sent = list(zip(packets, senders, strict=True))
    sides = {side: [packet for packet, sender in sent if sender == side] for side in ("fwd", "bwd")}
    duration, no_window = packets[-1].time - first.time, -1 if original else 0

    def rate(amount, time=duration, at_zero=0):
        return amount / (time / SECOND) if time else at_zero

    lengths = [packet.payload for packet in packets]
    active, idle, active_start = [], [], first.time
    for earlier, later in pairwise(packets):
        if later.time - earlier.time > 5 * SECOND and not (original and later.flags & FIN):
            active += [earlier.time - active_start] if earlier.time > active_start else []
            idle.append(later.time - earlier.time)
            active_start = later.time
    row = summary("length", lengths + lengths[:original]) | summary("iat", gaps(packets))
    row |= summary("active", active) | summary("idle", idle)
    row |= {
        "src_ip": pointer.src,
        "dst_ip": pointer.dst,
        "src_port": pointer.src_port,
        "dst_port": pointer.dst_port,
        "protocol": first.protocol,
        "time": first.time,
        "duration": duration,
        "bytes_per_s": rate(
            sum(lengths), at_zero=(math.inf if sum(lengths) else math.nan) if original else 0
        ),
        "packets_per_s": rate(len(packets), at_zero=math.inf if original else 0),
        "packet_size_mean": row["length_total"] / len(packets),
        "down_up_ratio": len(sides["bwd"]) / len(sides["fwd"]) if sides["fwd"] else 0,
        "fwd_init_window": first.window if senders[0] == "fwd" else no_window,
        "bwd_init_window": sides["bwd"][-1].window if sides["bwd"] else no_window,
        "fwd_data_packets": sum(sender == "fwd" and packet.payload > 0 for packet, sender in sent[1:]),
        "fwd_header_min": min(packet.header for packet in sides["fwd"]) if senders[0] == "fwd" else 0,
        "icmp_type": 8 if first.protocol == 1 else -1,
        "icmp_code": 0 if first.protocol == 1 else -1,
        "tcp_flow_time": packets[-1].time - since if first.protocol == 6 else 0,
    }
    for side, own in sides.items():
        size, runs = sum(packet.payload for packet in own), [] if original else bulks(sent, side)
        in_runs = [packet.payload for run in runs for packet in run]
        flagged = ([first] if side == "fwd" else []) if original else own
        subflows = 1 if original else len(packets)
        row |= summary(f"{side}_length", [packet.payload for packet in own]) | summary(
            f"{side}_iat", gaps(own)
        )
        row |= {f"{side}_{name}": sum(bool(p.flags & bit) for p in flagged) for name, bit in FLAGS.items()}
        row |= {
            f"{side}_packets": len(own),
            f"{side}_bytes": size,
            f"{side}_segment_mean": size / len(own) if own else 0,
            f"{side}_packets_per_s": rate(len(own)),
            f"{side}_header_bytes": sum(packet.header for packet in own),
            f"{side}_bulk_bytes": sum(in_runs) // max(len(runs), 1),
            f"{side}_bulk_packets": len(in_runs) // max(len(runs), 1),
            f"{side}_bulk_rate": int(rate(sum(in_runs), sum(sum(gaps(run)) for run in runs))),
            f"subflow_{side}_packets": len(own) // subflows,
            f"subflow_{side}_bytes": size // subflows,
        }
    held = ["rst", "psh", "ece", "syn", "ack", "fin", "urg", "cwr"] if original else list(FLAGS)
    for heading, name in zip(FLAGS, held, strict=True):
        row[f"{heading}_flags"] = row[f"fwd_{name}"] + row[f"bwd_{name}"]
    if original:
        row["down_up_ratio"] = int(row["down_up_ratio"])
    return row
