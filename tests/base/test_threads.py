import os
import threading

import pytest
from threadpoolctl import ThreadpoolController

from bayesseg.base import threads


@pytest.fixture(autouse=True)
def eight_cores_and_no_blas(monkeypatch):
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: ThreadpoolController().select(prefix="none"))
    monkeypatch.setattr(threads, "_blas_limit", threads._BlasLimit)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("limit", "expected"), [("", 8), ("1", 1), ("3,2", 3), ("0", 8), ("64", 8), ("x", 8)]
)
def test_without_a_visible_blas_every_allowed_core_works(monkeypatch, limit, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    together = threading.Barrier(expected, timeout=60)

    def job(_):
        together.wait()
        return threading.get_ident()

    with threads.threads():
        assert len(set(threads.in_parallel(job, range(2 * expected)))) == expected
