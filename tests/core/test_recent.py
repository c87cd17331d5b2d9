from functools import lru_cache

from hypothesis import given
from hypothesis import strategies as st

from recatvton_core.recent import Recent


@given(st.lists(st.integers(0, 5)), st.integers(1, 4))
def test_it_forgets_what_the_standard_cache_forgets(keys, most):
    ours, theirs = [], []
    memory, cached = Recent(most), lru_cache(most)(theirs.append)
    for key in keys:
        assert memory.get_or_make(key, lambda key=key: ours.append(key) or str(key)) == str(key)
        cached(key)
    assert ours == theirs
