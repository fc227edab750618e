"""The monitor in Prometheus's terms. Labels that come from users' names are bounded."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from consumers.service.monitor import Monitor
from pipeline.engine import Engine
from schemas.decisions import Usage

MOST_CLUSTERS = 200
MOST_QUEUE_SERIES = 100
"""For each cluster: the queues and resources that are furthest into their guarantee."""
_MOST_REASONS = 30
_COMMIT_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        monitor.on_commit = Histogram(
            "schedbus_commit_seconds",
            "Time to commit a transaction",
            buckets=_COMMIT_BUCKETS_S,
            registry=self._registry,
        ).observe

    def render(self) -> bytes:
        """Call it on the event loop's thread: it reads the engines."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        monitor, shards = self._monitor, sorted(self._monitor.shards.items())
        reasons = list(monitor.dead_letters.items())
        if rest := sum(count for _, count in reasons[_MOST_REASONS:]):
            reasons[_MOST_REASONS:] = [("other", rest)]
        yield _counter("events", "Input records committed to the journal", ["topic"], monitor.events.items())
        decisions = ((*labels, count) for labels, count in monitor.decisions.items())
        yield _counter("decisions", "Decisions committed", ["type", "outcome"], decisions)
        yield _counter("dead_letters", "Dead letters committed", ["reason"], reasons)
        yield _counter("snapshots", "Snapshots committed", [], [(monitor.snapshots,)])
        yield _counter("shard_retries", "Times that a shard was dropped after a fault", [], [(monitor.retries,)])
        ready = ((shard, not status.trouble) for shard, status in shards)
        yield _gauge("shard_ready", "Whether the shard is restored and caught up", ["shard"], ready)
        lags = ((shard, topic, lag) for shard, status in shards for topic, lag in status.lag.items())
        yield _gauge("lag_records", "Input offsets not yet decided", ["shard", "topic"], lags)
        restores = ((shard, status.restore_s) for shard, status in shards)
        yield _gauge("restore_seconds", "Time that the shard's last restore took", ["shard"], restores)
        yield from _cluster_metrics({name: engine for _, status in shards for name, engine in status.engines.items()})


def _cluster_metrics(engines: Mapping[str, Engine]) -> Iterator[Metric]:
    yield _gauge("clusters", "Clusters in this process", [], [(len(engines),)])
    gauges = {name: engine.gauges() for name, engine in islice(engines.items(), MOST_CLUSTERS)}
    yield _gauge("nodes", "Nodes", ["cluster"], ((name, of.nodes) for name, of in gauges.items()))
    yield _gauge("allocations", "Allocations", ["cluster"], ((name, of.allocations) for name, of in gauges.items()))
    waiting = ((name, of.waiting) for name, of in gauges.items())
    yield _gauge("waiting_requests", "Requests that wait", ["cluster"], waiting)
    labels = ["cluster", "queue", "partition", "resource"]
    rows = [
        ((name, usage.queue, usage.partition or "", usage.resource), usage)
        for name, of in gauges.items()
        for usage in heapq.nlargest(MOST_QUEUE_SERIES, of.queues, key=_pressure)
    ]
    yield _gauge("queue_used", "A queue's use; cpu in thousandths", labels, ((*key, of.used) for key, of in rows))
    guarantees = ((*key, of.guaranteed) for key, of in rows if of.guaranteed is not None)
    yield _gauge("queue_guaranteed", "A queue's guarantee", labels, guarantees)
    yield _gauge("queue_max", "A queue's maximum", labels, ((*key, of.max) for key, of in rows if of.max is not None))


def _pressure(usage: Usage) -> tuple[bool, float]:
    return bool(usage.guaranteed), usage.used / (usage.guaranteed or 1)


Rows = Iterable[tuple[object, ...]]
"""The labels' values, then the sample's."""


def _counter(name: str, text: str, labels: list[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(f"schedbus_{name}", text, labels=labels), rows)


def _gauge(name: str, text: str, labels: list[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(f"schedbus_{name}", text, labels=labels), rows)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, rows: Rows) -> Metric:
    for *labels, value in rows:
        assert isinstance(value, int | float)
        family.add_metric([str(label) for label in labels], float(value))
    return family
