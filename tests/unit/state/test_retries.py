import pytest

from layered.state.retries import rest_until, restart_delay_s


@pytest.mark.parametrize(
    ("faults", "delay_s"), [(0, 0), (1, 0), (2, 0.5), (3, 1), (4, 2), (5, 4), (6, None), (99, None)]
)
def test_restarts_back_off_and_end(faults, delay_s):
    assert restart_delay_s(faults) == delay_s


@pytest.mark.parametrize(
    ("named", "earlier", "until"),
    [
        pytest.param(5000, 3, 5000, id="the reset that the agent names"),
        pytest.param(900, 0, 1010, id="a reset that did not come"),
        pytest.param(None, 2, 1040, id="probes double"),
        pytest.param(None, 5000, 1900, id="up to 15 minutes"),
    ],
)
def test_rest(named, earlier, until):
    assert rest_until(1000, named, earlier) == until
