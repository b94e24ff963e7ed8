from precompute.sweep.progress import Pace


def test_stored_replies_at_the_start_do_not_shorten_the_time_left():
    pace = Pace(total=500)
    pace.advance(230, elapsed=1)
    for number in range(1, 31):
        pace.advance(1, elapsed=1 + 10 * number)
    assert pace.time_left == "0:40:00"


def test_a_burst_is_spread_over_the_wait_before_it():
    pace = Pace(total=300)
    for number in range(100):
        pace.advance(1, elapsed=600 + number / 1000)
    assert pace.time_left == "0:20:00"


def test_the_time_left_is_unknown_until_something_is_finished():
    pace = Pace(total=5)
    pace.advance(0, elapsed=40)
    assert pace.time_left == "unknown"
