"""What aiokafka does against a real broker. The service's design rests on each of these."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, ProducerFenced


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 90))


@asynccontextmanager
async def admin_of(broker):
    admin = AIOKafkaAdminClient(bootstrap_servers=broker.bootstrap)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


async def create_topic(broker, name, **configs):
    async with admin_of(broker) as admin:
        await admin.create_topics([NewTopic(name, 1, 1, topic_configs=configs)])


def transactional(broker, name):
    return AIOKafkaProducer(bootstrap_servers=broker.bootstrap, transactional_id=name)


async def committed(broker, topic):
    """Up to a marker, since a commit returns before its control records are written."""
    async with AIOKafkaProducer(bootstrap_servers=broker.bootstrap) as producer:
        await producer.send_and_wait(topic, b"end")
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, bootstrap_servers=broker.bootstrap, **options) as consumer:
        values = []
        while (value := (await consumer.getone()).value) != b"end":
            values.append(value)
        return values


async def has_members(admin, group):
    (response,) = await admin.describe_consumer_groups([group])
    return bool(response.groups[0][5])


def test_only_committed_records_are_read(broker, prefix):
    async def scenario():
        await create_topic(broker, prefix)
        async with transactional(broker, prefix) as producer:
            for value in (b"first", b"aborted", b"last"):
                await producer.begin_transaction()
                await producer.send_and_wait(prefix, value)
                await (producer.abort_transaction if value == b"aborted" else producer.commit_transaction)()
        return await committed(broker, prefix)

    assert run(scenario()) == [b"first", b"last"]


def test_a_successor_with_the_same_id_fences_the_zombie(broker, prefix):
    async def scenario():
        await create_topic(broker, prefix)
        zombie = transactional(broker, prefix)
        await zombie.start()
        await zombie.begin_transaction()
        await zombie.send_and_wait(prefix, b"zombie")
        async with transactional(broker, prefix) as successor, successor.transaction():
            await successor.send_and_wait(prefix, b"successor")
        with pytest.raises(ProducerFenced):
            await zombie.commit_transaction()
        with suppress(KafkaError):
            await zombie.stop()
        return await committed(broker, prefix)

    assert run(scenario()) == [b"successor"]


def test_the_group_fences_nobody(broker, prefix):
    async def scenario():
        await create_topic(broker, prefix)
        partition = TopicPartition(prefix, 0)
        options = {"bootstrap_servers": broker.bootstrap, "group_id": prefix, "enable_auto_commit": False}
        async with AIOKafkaConsumer(prefix, **options) as owner, transactional(broker, prefix) as outsider:
            assert owner.assignment() == {partition}
            async with outsider.transaction():
                await outsider.send_offsets_to_transaction({partition: 7}, prefix)
            for _ in range(100):
                if offset := await owner.committed(partition):
                    return offset
                await asyncio.sleep(0.1)
        return None

    assert run(scenario()) == 7


def test_commit_ignores_a_send_that_the_broker_rejected(broker, prefix):
    async def scenario():
        await create_topic(broker, f"{prefix}.roomy")
        await create_topic(broker, f"{prefix}.tight", **{"max.message.bytes": "1000"})
        async with transactional(broker, prefix) as producer:
            await producer.begin_transaction()
            await producer.send(f"{prefix}.roomy", b"half")
            rejected = await producer.send(f"{prefix}.tight", b"x" * 2000)
            await producer.commit_transaction()
            assert isinstance(rejected.exception(), MessageSizeTooLargeError)
        return await committed(broker, f"{prefix}.roomy"), await committed(broker, f"{prefix}.tight")

    assert run(scenario()) == ([b"half"], [])


def test_heartbeats_stop_inside_the_assignment_callback(broker, prefix):
    class Lingering(ConsumerRebalanceListener):
        def __init__(self, admin):
            self.admin, self.membership = admin, []

        def on_partitions_revoked(self, revoked):
            pass

        async def on_partitions_assigned(self, assigned):
            deadline = time.monotonic() + 20
            while False not in self.membership and time.monotonic() < deadline:
                self.membership.append(await has_members(self.admin, prefix))
                await asyncio.sleep(0.2)

    async def scenario():
        await create_topic(broker, prefix)
        options = {"group_id": prefix, "session_timeout_ms": 6000, "heartbeat_interval_ms": 500}
        async with admin_of(broker) as admin:
            listener = Lingering(admin)
            consumer = AIOKafkaConsumer(bootstrap_servers=broker.bootstrap, **options)
            consumer.subscribe([prefix], listener=listener)
            async with consumer:
                return listener.membership

    membership = run(scenario())
    assert (membership[0], membership[-1]) == (True, False)


def test_committed_records_survive_a_killed_broker(own_broker, prefix):
    async def write():
        await create_topic(own_broker, prefix)
        async with transactional(own_broker, prefix) as producer, producer.transaction():
            await producer.send_and_wait(prefix, b"kept")

    run(write())
    own_broker.kill()
    own_broker.start()
    assert run(committed(own_broker, prefix)) == [b"kept"]
