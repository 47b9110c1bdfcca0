from contextlib import closing
from operator import call, methodcaller

from bench.parallel.pool import LocalPool


def test_jobs_get_the_data_as_it_was_when_the_pool_opened():
    data = ["before"]
    with closing(LocalPool([{}], data)) as pool:
        data.append("the caller's change")
        pool.submit(call, methodcaller("append", "a job's change")).result()
        assert pool.submit(call, list).result() == ["before"]
