"""Each decision exactly once on a real broker, whatever is killed, frozen or refused."""

import signal
import time

import pytest

from consumers.bus.layout import ensure_topics
from consumers.bus.scanning import scan_records, settled_ends
from schemas.topics import JOURNAL, OUTPUTS, SNAPSHOTS
from tests.kafka.deployment import Deployment, wait_until
from tests.service.oracle import read_topics
from tests.service.workload import story

CLUSTERS = [f"cluster-{number}" for number in range(8)]
OFTEN = ("--snapshot-events", "100")


@pytest.fixture
def site(broker, prefix, tmp_path):
    with Deployment(broker.bootstrap, prefix, tmp_path) as deployment:
        yield deployment


def plenty(clusters=2):
    return story(1, CLUSTERS[:clusters], 60_000 // clusters)


def test_kill_9_mid_stream_again_and_again(site):
    with site.producing(plenty()):
        for delay_s, clock in ((0, "event"), (0.013, "event"), (0.031, "wall"), (0.047, "wall")):
            service = site.start("--clock", clock, *OFTEN)
            service.wait_for_progress()
            time.sleep(delay_s)
            service.kill()
    site.run_until_idle()
    site.check()


def test_a_process_frozen_past_its_group_timeout_commits_nothing_when_it_wakes(site):
    with site.producing(plenty()):
        frozen = site.start("--clock", "event", *OFTEN)
        frozen.wait_for_progress()
        frozen.process.send_signal(signal.SIGSTOP)
        successor = site.start("--clock", "event", *OFTEN)
        successor.wait_for_progress()
        frozen.process.send_signal(signal.SIGCONT)
        wait_until(lambda: frozen.logged("shard interrupted") or frozen.logged("shard given up"))
        successor.terminate()
        frozen.wait_for_shards(1)
        frozen.wait_for_progress()
    frozen.terminate()
    site.run_until_idle()
    site.check()


def test_a_second_process_joins_and_leaves_with_4_partitions_and_8_clusters(site):
    with site.producing(plenty(8), partitions=4):
        first = site.start(*OFTEN)
        first.wait_for_shards(4)
        second = site.start(*OFTEN)
        for service in (second, first):
            service.wait_for_shards(2)
            service.wait_for_progress()
        second.terminate()
        first.wait_for_shards(4)
        first.wait_for_progress()
    site.command("run", "--until-idle")
    first.terminate()
    assert {decision["cluster"] for decision in site.check()} == set(CLUSTERS)


def test_a_broker_that_is_killed_and_restarted_is_waited_for(own_broker, prefix, tmp_path):
    with Deployment(own_broker.bootstrap, prefix, tmp_path) as site:
        with site.producing(plenty()):
            service = site.start("--clock", "event", *OFTEN)
            service.wait_for_progress()
            own_broker.kill()
            wait_until(lambda: service.get("/readyz")[0] == 503)
            assert service.get("/healthz")[0] == 200
            own_broker.start()
            service.wait_for_progress(200)
        service.terminate()
        site.run_until_idle()
        site.check()


def test_a_batch_that_the_broker_rejects_commits_nothing_until_it_is_let_in(site):
    site.publish(story(1, CLUSTERS[:2], 100))
    site.limit_batches("verdicts", 100)
    service = site.start("--clock", "event")
    fault = wait_until(lambda: service.logged("shard interrupted"))[0]["fault"]
    assert f"{site.prefix}.verdicts rejected" in fault
    assert "max.message.bytes" in fault
    (records,) = site.on_bus(lambda bus: read_topics(bus, (JOURNAL, *OUTPUTS)))
    assert not any(b".verdict" in one.value and b"config.verdict" not in one.value for one in records["decisions"])
    assert not any(b"allocation.requested" in record.value for record in records[JOURNAL])
    # Still too little for a whole batch, which the service must learn to cut smaller.
    site.limit_batches("verdicts", 3000)
    wait_until(lambda: sum(service.samples("schedbus_events_total")) == 200)
    service.terminate()
    site.check()


def test_a_corrupt_snapshot_falls_back_to_the_one_before(site):
    async def spoil_the_newest(bus):
        """Kafka's records cannot be changed, so the topic is emptied and written again."""
        end = (await settled_ends(bus, 0, [SNAPSHOTS]))[SNAPSHOTS]
        copies = [[one.key, one.value, one.headers] async for one in scan_records(bus, 0, SNAPSHOTS, 0, end)]
        copies[-2][1] = copies[-2][1][::-1]
        await bus.trim(0, SNAPSHOTS, end)
        await bus.send({(SNAPSHOTS, 0): [(key, value, list(headers)) for key, value, headers in copies]})

    events = story(1, CLUSTERS[:2], 150)
    site.on_bus(ensure_topics)
    for start in (0, 100):
        site.publish(events[start : start + 100])
        site.run_until_idle()
    site.on_bus(spoil_the_newest)
    site.publish(events[200:])
    log = site.run_until_idle().stderr.decode()
    assert "its checksum does not match" in log
    assert '"replayed": 100,' in log
    site.check()
