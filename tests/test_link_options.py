# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the link's options put on the wire, as the peer's nftables sees it."""
import itertools
import json
from contextlib import contextmanager

import pytest

from stock import run_pingpong, total

# Long enough for the udp: link to move to its connected socket.
ROUNDS = 300
SIZE = 1000

# The first five bits behind the UDP header are PDS's type.
RUD_REQ, ACK_CC, RUD_CC_REQ = 2, 8, 13
PDS_TYPE = "@th,64,5"
DATA = f"{PDS_TYPE} {{ {RUD_REQ}, {RUD_CC_REQ} }}"
ACKS = f"{PDS_TYPE} {ACK_CC}"
ECT0 = 2
PATHS = 8

# Debian 12's nftables mishandles `ip6 dscp` and `ip6 ecn`, so take raw bits.
FIRST_WORD = "@nh,0,16"
IPV4_GID, IPV6_GID = 0, 1

_tables = itertools.count()


def on_arrival(host, rule, table="change", declarations=""):
    host.admin("nft", "-f", "-", stdin=f"""
        table inet {table} {{
            {declarations}
            chain input {{
                type filter hook input priority 0
                meta l4proto udp {rule}
            }}
        }}""")


def pingpong(uet, hosts, options, gid=IPV4_GID, size=SIZE):
    return run_pingpong(uet, hosts, f"ibv_rc_pingpong -c -g {gid} -s {size}",
                        ROUNDS, options)


@contextmanager
def watching(host, match, field):
    """Gives a set, which afterwards holds each value that arrived."""
    values = set()
    name = f"watch{next(_tables)}"
    on_arrival(host, f"{match} add @seen {{ {field} }}", name,
               f"set seen {{ typeof {field}; flags dynamic; size 64; }}")
    yield values
    listing = host.admin("nft", "-j", "list", "set", "inet", name, "seen")
    values.update(json.loads(listing)["nftables"][-1]["set"].get("elem", []))


@pytest.mark.parametrize("gid, shift", [(IPV4_GID, 0), (IPV6_GID, 4)])
@pytest.mark.parametrize("options, data, control", [
    ("", 0, 0), ("dscp=10", 10, 10), ("dscp=10,dscp_control=46", 10, 46)])
def test_dscp_and_ect(uet, network, gid, shift, options, data, control):
    def dscp_and_ecn(words):
        return {divmod(word >> shift & 0xff, 4) for word in words}

    server, _ = hosts = network()
    with watching(server, DATA, FIRST_WORD) as on_data, \
            watching(server, ACKS, FIRST_WORD) as on_acks:
        pingpong(uet, hosts, options, gid)
    assert dscp_and_ecn(on_data) == {(data, ECT0)}
    assert {dscp for dscp, _ in dscp_and_ecn(on_acks)} == {control}


@pytest.mark.parametrize("gid, mark", [
    (IPV4_GID, "ip ecn ect0 ip ecn set ce"),
    (IPV6_GID, f"{FIRST_WORD} 0x6020 {FIRST_WORD} set 0x6030")])
def test_congestion_marks_are_counted(uet, network, gid, mark):
    hosts = network()
    assert total(pingpong(uet, hosts, "", gid), "rx_marked") == 0
    on_arrival(hosts[0], mark)
    server, client = pingpong(uet, hosts, "", gid)
    assert server.counters["rx_marked"] >= ROUNDS
    assert client.counters["rx_marked"] == 0


@pytest.mark.parametrize("cc, kind", [
    ("nscc", RUD_REQ), ("rccc", RUD_CC_REQ), ("both", RUD_CC_REQ)])
def test_only_rccc_asks_for_credits(uet, network, cc, kind):
    hosts = network()
    with watching(hosts[0], DATA, PDS_TYPE) as kinds:
        pingpong(uet, hosts, f"cc={cc}")
    assert kinds == {kind}


def test_spray_chooses_the_source_ports(uet, network):
    hosts = network(mtu=9000)
    with watching(hosts[0], DATA, "udp sport") as ports:
        pingpong(uet, hosts, "spray=oblivious", size=1 << 16)
    assert len(ports) == PATHS

    with watching(hosts[0], DATA, "udp sport") as ports:
        _, client = pingpong(uet, hosts, "spray=single", size=1 << 16)
    # It leaves a path that seems to have lost a packet.
    assert 1 <= len(ports) <= 1 + client.counters["retransmits"]
