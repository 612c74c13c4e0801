import operator

import numpy as np
import pytest

from vamana_workflow.executors import SerialExecutor
from vamana_workflow.identity import content_hash
from vamana_workflow.jobs import Task, as_workers_allow, run_job


def test_results_keep_the_order_of_their_jobs():
    def count_to(number):
        total = 0
        for _ in range(number):
            (total,) = yield [Task(operator.add, (total, 1))]
        assert (yield []) == []
        return total

    numbers = [9, 1, 0, 5, 2, 3]
    assert run_job(as_workers_allow(map(count_to, numbers)), SerialExecutor()) == numbers


def test_an_error_reaches_the_caller_once_the_other_jobs_have_ended():
    quotients = []

    def divide(by):
        for _ in range(3):
            quotients.extend((yield [Task(operator.truediv, (1, by))]))

    with pytest.raises(ZeroDivisionError):
        run_job(as_workers_allow(map(divide, range(3))), SerialExecutor())
    assert quotients == [1, 1, 1, 0.5, 0.5, 0.5]


def test_content_hashes_follow_content_alone():
    assert content_hash({"a": 0, "b": (1.5,)}) == content_hash({"b": [np.float64(1.5)], "a": 0.0})
    values = [[[1], 2], [[1, 2]], "1", 1, np.zeros((2, 3)), np.zeros((3, 2)), None, np.inf]
    assert len({content_hash(value) for value in values}) == len(values)


@pytest.mark.parametrize(("width", "expected"), [(1, 1), (3, 9)])
def test_deferred_jobs_start_as_tasks_run_short(width, expected):
    running, most = set(), 0

    def job(number):
        nonlocal most
        running.add(number)
        most = max(most, len(running))
        yield [Task(abs, (number,))]
        running.remove(number)
        return number

    executor = SerialExecutor()
    executor.width = lambda: width
    assert run_job(as_workers_allow(map(job, range(20))), executor) == list(range(20))
    assert most == expected
