from prometheus_client.parser import text_string_to_metric_families

from consumers.service.metrics import MOST_QUEUE_SERIES, Metrics
from tests.service.simulation import Pipeline, simulated
from tests.service.workload import node, request


def samples(metrics, name):
    families = text_string_to_metric_families(metrics.render().decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


@simulated
async def test_labels_are_bounded_and_users_names_stay_text():
    bus, cluster = Pipeline(), 'a"} 1\nforged{'
    asks = [request(f"r{number}", number + 1, queue=f"root.q{number}") for number in range(3 * MOST_QUEUE_SERIES)]
    await bus.publish([{**event, "cluster": cluster} for event in (node(cpu=10**6), *asks, request("big", 10**7))])
    for number in range(100):
        await bus.produce(
            "pods", {"type": "bad_record", "reason": f"r{number}", "message": "", "source": {}, "raw": ""}
        )
    async with bus.running() as monitor:
        metrics = Metrics(monitor)
        used = samples(metrics, "schedbus_queue_used")
        assert len(used) == MOST_QUEUE_SERIES
        assert {sample.labels["cluster"] for sample in used} == {cluster}
        assert f"root.q{3 * MOST_QUEUE_SERIES - 1}" in {sample.labels["queue"] for sample in used}
        waiting = {sample.labels["cluster"]: sample.value for sample in samples(metrics, "schedbus_waiting_requests")}
        assert waiting == {cluster: 1, "default": 0}
        letters = samples(metrics, "schedbus_dead_letters_total")
        assert (len(letters), sum(sample.value for sample in letters)) == (31, 100)
