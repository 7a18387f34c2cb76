# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Fixtures on top of the harness package."""
from contextlib import ExitStack

import pytest

from harness import LOOPBACK, NamespacesUnavailable, Network, Product

pytest.register_assert_rewrite("stock")


@pytest.fixture(scope="session")
def uet():
    """Runs programs under uet-run, as `nobody` if we are root."""
    with Product() as product:
        yield product


@pytest.fixture
def network():
    """network(hosts=2, mtu=1500) makes hosts that last for the test."""
    with ExitStack() as stack:
        def make(hosts=2, mtu=1500):
            try:
                return stack.enter_context(Network(hosts, mtu))
            except NamespacesUnavailable as reason:
                pytest.skip(str(reason))

        yield make


@pytest.fixture(params=["loopback", "namespaces"])
def hosts(request, network):
    """A server's host and a client's: the same one, then two on a veth."""
    return [LOOPBACK, LOOPBACK] if request.param == "loopback" else network()
