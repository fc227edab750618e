"""`verify` finds every way in which the output can differ from the journal, and nothing else."""

import pytest

from consumers.service.verification import Difference, verify
from schemas.topics import DECISIONS
from tests.service.simulation import Pipeline, simulated
from tests.service.workload import story


async def decided(**options):
    bus, events = Pipeline(), story(7, ["a", "b"], 45)
    for start in range(0, 90, 30):
        await bus.publish(events[start : start + 30])
        await bus.run(**options)
    return bus


@simulated
async def test_it_counts_what_it_compared():
    bus = await decided()
    tally = await verify(bus)
    assert (tally.events, tally.decisions, tally.expired) == (90, len(bus.decisions), 0)


@pytest.mark.parametrize("retention", [0, 1000])
@pytest.mark.parametrize("topic", [DECISIONS, "verdicts"])
@pytest.mark.parametrize(
    ("tamper", "summary"),
    [
        (lambda log: log.records.__setitem__(-2, log.records[-2]._replace(value=b"{}")), "differs from seq"),
        (lambda log: log.records.__setitem__(-2, log.records[-2]._replace(key=b"z")), "has another key"),
        (lambda log: log.records.pop(-2), "differs from seq"),
        (lambda log: log.records.pop(), "is missing"),
        (lambda log: log.append([log.records[-1][2:]]), "does not give this record"),
        (lambda log: log.append([(None, b"forged", ())]), "does not give this record"),
    ],
    ids=["changed", "rekeyed", "gap", "last missing", "repeated", "forged"],
)
@simulated
async def test_it_names_the_first_difference(retention, topic, tamper, summary):
    bus = await decided(retention=retention)
    await verify(bus)
    tamper(bus.logs[topic][0])
    with pytest.raises(Difference, match=rf"schedbus\.{topic}, partition 0.*{summary}"):
        await verify(bus)


@simulated
async def test_output_that_has_expired_is_counted_and_the_rest_compared():
    bus = await decided()
    await bus.trim(0, DECISIONS, bus.logs[DECISIONS][0].records[5].offset)
    assert (await verify(bus)).expired == 5
    bus.alter(DECISIONS, 3, value=b"{}")
    with pytest.raises(Difference):
        await verify(bus)
