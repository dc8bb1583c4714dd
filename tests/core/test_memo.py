import numpy as np

import chanalg
from chanalg.common import memo


def test_a_memo_keeps_the_most_recently_used():
    calls = []
    remembered = memo.cached(2)(calls.append)
    for key in "abacab":
        remembered(key)
    assert calls == list("abcb")


def test_caches_together_keep_within_the_memory_cap():
    megabytes = [memo.cached()(lambda key: (key, np.zeros(2**17))) for _ in range(3)]
    memo.keep_within(2**25)
    for key in range(20):
        for cache in megabytes:
            cache(key)
    assert 2**22 < memo.held_bytes() <= 2**23 + 2**20


def test_an_evaluation_fits_the_caches_to_its_cap():
    chanalg.evaluate("1")
    large = memo.cached()(lambda key: np.zeros(2**24))
    large(0)
    assert memo.held_bytes() >= 2**27
    chanalg.evaluate("1", memory=0.25)
    assert memo.held_bytes() <= 2**26
