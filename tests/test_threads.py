"""The limit on BLAS's threads lasts no longer than the work that asked for it."""

from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from structscore._parallel import one_blas_thread


def test_blocks_that_overlap_restore_the_users_limit():
    def limits():
        return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}

    with threadpool_limits(2, "blas"), ExitStack() as second:
        before = limits()
        with pytest.raises(KeyError), one_blas_thread():
            during = limits()
            second.enter_context(one_blas_thread())
            raise KeyError
        if not any(pool["user_api"] == "blas" for pool in threadpool_info()):
            pytest.skip("this BLAS has no limit")
        assert limits() == during != before
        second.close()
        assert limits() == before
