import pytest

from taskyard.runtime_agent.system import lease
from taskyard.runtime_agent.system.lease import Lease


@pytest.fixture
def set_clock(monkeypatch):
    return lambda seconds: monkeypatch.setattr(lease, "now", lambda: seconds)


def test_time_without_a_lease_is_frozen_and_not_active(set_clock):
    set_clock(100)
    held = Lease(110)
    set_clock(130)
    held.renew(120)  # an acknowledgement that came too late
    set_clock(140)
    assert held.lapsed
    held.renew(200)
    set_clock(145)

    assert (held.lapsed, held.frozen(), held.active()) == (False, 30, 15)


def test_an_attempt_is_not_frozen_before_it_arrives(set_clock):
    set_clock(100)
    held = Lease(0)
    set_clock(101)
    assert held.frozen() == 1
