from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu.isa.plan import Access


def bytes_of(access):
    starts = product(*([step * stride for step in range(count)] for count, stride in access.dims))
    return {access.offset + sum(start) + byte for start in starts for byte in range(access.length)}


@settings(max_examples=300)
@given(st.integers(1, 6), st.lists(st.tuples(st.integers(1, 4), st.integers(-12, 24)), max_size=3))
def test_merging_and_the_extent_keep_the_set_of_bytes(length, dims):
    access = Access(0, 0, 5, length, tuple(dims))
    expected = bytes_of(access)
    assert bytes_of(access.merged()) == expected
    assert access.extent == (min(expected), max(expected) + 1)
