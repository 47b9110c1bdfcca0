from types import SimpleNamespace

from bench.options import Compute
from bench.run.schedule import Scheduler


def test_quick_fits_come_first_and_the_longest_is_not_last():
    schedule = Scheduler({}, Compute(), None, started=0)
    schedule.estimate = SimpleNamespace(of=lambda seconds: seconds)
    assert schedule._ordered([900, 5, 0, 300, 60, 2, 0, 40, 7]) == [0, 0, 2, 5, 7, 40, 900, 300, 60]
