import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.limits import YEAR_9000_MS
from schemas.times import format_time, parse_duration, parse_time

NEW_YEAR = 1_767_225_600_000


@pytest.mark.parametrize(
    ("stated", "time_ms"),
    [
        (NEW_YEAR, NEW_YEAR),
        (float(NEW_YEAR), NEW_YEAR),
        ("2026-01-01T00:00:00Z", NEW_YEAR),
        ("2026-01-01t00:00:00z", NEW_YEAR),
        ("2026-01-01 01:30:00+01:30", NEW_YEAR),
        ("2025-12-31T19:00:00-05:00", NEW_YEAR),
        ("2026-01-01T00:00:00.123999999Z", NEW_YEAR + 123),
        ("2025-12-31T23:59:60Z", NEW_YEAR - 1),
        ("0001-01-01T00:00:00+01:00", 0),
        ("8999-12-31T23:59:59.999Z", YEAR_9000_MS - 1),
    ],
)
def test_times_are_read_to_the_millisecond(stated, time_ms):
    assert parse_time(stated) == time_ms


@pytest.mark.parametrize(
    "stated", ["2026-01-01T00:00:00", "2026-01-01", "2026-02-30T00:00:00Z", "1767225600000", "now", 1.5, True, [], None]
)
def test_what_is_no_time_is_refused(stated):
    with pytest.raises(ValueError, match="RFC 3339"):
        parse_time(stated)


@pytest.mark.parametrize("stated", [-1, YEAR_9000_MS, 1e300, "9000-01-01T00:00:00Z"])
def test_times_beyond_the_limit_name_it(stated):
    with pytest.raises(ValueError, match="before the year 9000"):
        parse_time(stated)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, YEAR_9000_MS - 1), st.integers(0, YEAR_9000_MS - 1))
def test_formatted_times_parse_back_and_sort_as_text(one, other):
    assert parse_time(format_time(one)) == one
    assert (format_time(one) < format_time(other)) == (one < other)


@pytest.mark.parametrize(
    ("stated", "duration_ms"), [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5m", 90_000), ("1ns", 1)]
)
def test_durations_are_those_of_go(stated, duration_ms):
    assert parse_duration(stated) == duration_ms


@pytest.mark.parametrize("stated", [60, "", "-1s", "1d", "1h 30m", "s", "9999999h"])
def test_what_is_no_duration_is_refused(stated):
    with pytest.raises(ValueError, match=r"not a duration with a unit|limit of 100 years"):
        parse_duration(stated)
