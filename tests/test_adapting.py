"""Finding an endpoint's limit. The clock is virtual, so these are exact and not timed."""

import pytest
from simulation import Endpoint, simulate

from assaykit.core.errors import Unusable
from assaykit.targets.throttle import Throttle


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("limits", "calls", "best_s"),
    [
        ({"latency": 0.3, "spread": 0.6, "rate": 50, "hint": 0.2}, 500, 9.5),
        ({"latency": 0.3, "spread": 0.6, "rate": 50}, 500, 9.5),
        ({"latency": 0.1, "rate": 25, "hint": 0.2}, 500, 19),
        ({"latency": 1.5, "spread": 0.6, "rate": 30, "hint": 1}, 3000, 103),
        ({"latency": 2, "spread": 0.5, "window": 350}, 2000, 305),
        ({"latency": 0.2, "spread": 0.5, "at_once": 10, "hint": 0.2}, 500, 11.3),
    ],
)
def test_it_keeps_close_to_the_limit_with_few_refusals(limits, calls, best_s, seed):
    endpoint = Endpoint(**limits)
    assert simulate(endpoint, calls, seed=seed) < 1.2 * best_s
    assert endpoint.refused_share < 0.12


def test_a_cap_above_the_limit_still_yields_to_it():
    endpoint = Endpoint(latency=0.3, spread=0.6, rate=50, hint=0.2)
    simulate(endpoint, 500, cap=64)
    assert endpoint.refused_share < 0.12


def test_stray_refusals_do_not_slow_the_rest():
    assert simulate(Endpoint(latency=0.05, noise=0.03, hint=1), 3000) < 6


@pytest.mark.parametrize(("latency", "hint", "best_s"), [(0.05, None, 2.4), (0.05, 1, 4.5), (1, 1, 21.5)])
def test_refusals_that_come_at_any_pace_are_no_rate_limit(latency, hint, best_s):
    """`best_s` is the mean time if each 429 holds back its own call and nothing else."""
    times = [simulate(Endpoint(latency, 0.5, noise=0.1, hint=hint), 3000, seed=seed) for seed in range(4)]
    assert sum(times) / 4 < 1.15 * best_s


@pytest.mark.parametrize("hint", [None, 0.2, 1])
@pytest.mark.parametrize(("rate", "slowest"), [(1, 1.35), (2, 1.1), (5, 1.1)])
def test_a_low_limit_is_found_with_few_refusals(rate, slowest, hint):
    """At 1 a second no burst is allowed, so every pause is lost time."""
    endpoint = Endpoint(latency=1, spread=0.5, rate=rate, hint=hint)
    assert simulate(endpoint, 200) < slowest * 200 / rate
    assert endpoint.refused_share < 0.15


@pytest.mark.parametrize("latency", [5, 15])
def test_a_server_that_queues_is_not_driven_into_time_outs(latency):
    endpoint = Endpoint(latency=latency, slots=1)
    simulate(endpoint, 60)  # which raises if a call runs out of retries
    assert endpoint.peak < 16


@pytest.mark.parametrize(("answered_was_sent_at", "limit"), [(1, 4), (3, 8)])
def test_calls_that_time_out_behind_a_later_one_were_lost_and_are_no_overload(answered_was_sent_at, limit):
    throttle = Throttle(None)
    throttle.answered(1, answered_was_sent_at, latency_s=0.1, timeout_s=60)
    for _ in range(3):
        throttle.timed_out(sent_at=2)
    assert throttle.limit == limit


def test_harder_prompts_are_not_mistaken_for_overload():
    assert simulate(Endpoint(latency=lambda call: 0.3 if call < 500 else 4), 3000) < 100


def test_endless_refusals_stop_the_run_after_a_few_probes():
    endpoint = Endpoint(latency=1, noise=1)
    with pytest.raises(Unusable, match="stays rate-limited"):
        simulate(endpoint, 1000)
    assert endpoint.refused < 100
