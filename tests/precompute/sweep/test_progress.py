from precompute.sweep.progress import Estimate


def test_stored_replies_at_the_start_do_not_shorten_the_time_left():
    estimate = Estimate(total=500)
    estimate.advance(230, elapsed=1)
    for number in range(1, 31):
        estimate.advance(1, elapsed=1 + 10 * number)
    assert estimate.time_left == "0:40:00"


def test_a_burst_is_spread_over_the_wait_before_it():
    estimate = Estimate(total=300)
    for number in range(100):
        estimate.advance(1, elapsed=600 + number / 1000)
    assert estimate.time_left == "0:20:00"


def test_the_time_left_is_unknown_until_something_is_finished():
    estimate = Estimate(total=5)
    estimate.advance(0, elapsed=40)
    assert estimate.time_left == "unknown"
