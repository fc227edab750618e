import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.limits import MAX_QUANTITY
from schemas.quantities import format_quantity, parse_quantity, parse_resources


@pytest.mark.parametrize(
    ("resource", "stated", "amount"),
    [
        ("cpu", "500m", 500),
        ("cpu", 2, 2000),
        ("cpu", 0.1, 100),
        ("cpu", 1.1, 1100),
        ("cpu", "100u", 1),
        ("cpu", 1e-7, 1),
        ("cpu", ".5", 500),
        ("memory", "4Gi", 4 * 2**30),
        ("memory", "1.5Ki", 1536),
        ("memory", "129M", 129_000_000),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "400m", 1),
        ("memory", "+1k", 1000),
        ("memory", "0e999999999", 0),
        ("memory", "1e-999999999", 1),
        ("memory", MAX_QUANTITY, MAX_QUANTITY),
    ],
)
def test_amounts_are_exact_and_rounded_up(resource, stated, amount):
    assert parse_quantity(resource, stated) == amount


@pytest.mark.parametrize(
    "stated", ["two", "", "1K", "1gi", "4GB", "1 Gi", "1,5", "1_000", "٣", None, True, [1], float("nan"), float("inf")]
)
def test_what_is_no_quantity_is_refused(stated):
    with pytest.raises(ValueError, match=r"memory: .* is not a quantity"):
        parse_resources({"memory": stated})


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"cpu": "-1m"}, "negative"),
        ({"memory": "8Ei"}, "64-bit"),
        ({"memory": "1e999999999"}, "64-bit"),
        ({"cpu": MAX_QUANTITY}, "64-bit"),
        ({"cpu": 1, "vcore": 1}, "given twice"),
        ({"": 1}, "resource name"),
        ([1], "object of quantities"),
    ],
)
def test_faults_are_named(stated, message):
    with pytest.raises(ValueError, match=message):
        parse_resources(stated)


def test_resources_are_sorted_and_vcores_are_cpu():
    assert parse_resources({"memory": 1, "vcores": 2}) == (("cpu", 2000), ("memory", 1))


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["cpu", "memory"]), st.integers(0, MAX_QUANTITY), st.integers(0, 45))
def test_a_formatted_amount_parses_back(resource, amount, shift):
    amount = amount >> shift << shift
    assert parse_quantity(resource, format_quantity(resource, amount)) == amount
