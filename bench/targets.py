# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the figures are held to: ratios within one run, where possible."""
import operator
from collections.abc import Mapping
from dataclasses import dataclass

from probes import (MESSAGES_S, MIB_S, P99_US, POLL_NS, QP_BYTES, RESENT, US,
                    Figures)

RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}
STREAMS = "write_bw", "read_bw", "send_bw"
LOSSY = "write_bw_nft", "write_bw_loss"


@dataclass(frozen=True)
class Target:
    kind: str
    probe: str
    base: str | None  # the probe to divide by
    relation: str
    bound: float

    @property
    def title(self) -> str:
        if self.base:
            return f"{self.probe} / {self.base}"
        return f"{self.probe}, {self.kind}"

    def value(self, medians: Mapping[str, Figures]) -> float | None:
        """None if a probe did not run."""
        try:
            divisor = medians[self.base][self.kind] if self.base else 1
            return medians[self.probe][self.kind] / divisor
        except KeyError:
            return None

    def met(self, value: float) -> bool:
        return bool(RELATIONS[self.relation](value, self.bound))


TARGETS = {
    "Targets": [
        Target(US, "send_lat", "udp_lat", "<=", 1.6),
        Target(MIB_S, "write_bw", "udp_bw", ">=", 0.35),
        *(Target(MIB_S, name, "write_bw", ">=", 0.7) for name in LOSSY),
        *(Target(RESENT, name, None, "<=", 2) for name in LOSSY),
        # No slower, give or take the noise between two processes.
        Target(POLL_NS, "idle_1600", "idle_16", "<=", 1.2),
        Target(POLL_NS, "idle_16000", "idle_16", "<=", 1.2),
        Target(QP_BYTES, "idle_16000", None, "<", 4096),
    ],
    "Stretch targets": [
        Target(US, "send_lat", "udp_lat", "<=", 1.2),
        Target(US, "send_lat", "ucx_tag_lat", "<", 1),
        Target(US, "send_lat", "fi_tcp_lat", "<", 1),
        Target(US, "write_lat", "udp_lat", "<=", 3),
        Target(P99_US, "write_lat", None, "<", 100),
        *(Target(MIB_S, name, "udp_bw", ">=", 0.65) for name in STREAMS),
        *(Target(MIB_S, name, "ucx_tag_bw", ">=", 1) for name in STREAMS),
        Target(MESSAGES_S, "write_rate", "ucx_tag_rate", ">=", 10),
        *(Target(MIB_S, name, "write_bw", ">=", 0.8) for name in LOSSY),
    ],
}
