"""The ordered map that batches, training and recognition share."""

import itertools
import threading

import pytest

from yeanay.base.parallel import count_cores, iter_chained, map_in_threads


def test_results_and_errors_keep_the_input_order():
    assert list(map_in_threads(str, range(500))) == list(map(str, range(500)))
    assert list(iter_chained(range, [3, 0, 2])) == [0, 1, 2, 0, 1]
    results = map_in_threads(lambda number: 6 // number, [3, 2, 0, 1])
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_results_are_streamed_and_closing_stops_the_threads():
    thread_count = threading.active_count()
    results = iter_chained(itertools.count, itertools.count(5))
    assert [next(results), next(results)] == [5, 6]
    results.close()
    assert threading.active_count() == thread_count


@pytest.mark.skipif(count_cores() < 2, reason="needs two cores")
def test_items_are_processed_concurrently():
    barrier = threading.Barrier(2)
    assert sorted(map_in_threads(lambda _: barrier.wait(timeout=60), "ab")) == [0, 1]
