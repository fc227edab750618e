"""How long a gang of 1,000 equal members takes on 5,000 nodes: `python -m benchmarks.gang`.

The time is the CPU time of the event that completes the gang, with its 1,000 verdicts encoded. The exit status is 1 if
a case takes longer than the target or is decided wrongly.
"""

import gc
import json
import random
import sys
import time
from statistics import median
from typing import NamedTuple

from benchmarks.events import Event, node, request
from pipeline.engine import Engine
from schemas.decisions import encode_decision
from schemas.decoding import decode_event

NODES, MEMBERS, NODES_A_RACK = 5000, 1000, 10
RUNS = 5
TARGET_S = 0.5


class Case(NamedTuple):
    name: str
    cpu: int
    constraint: str | None
    expected: str


CASES = (
    Case("plain", 4, None, "placed"),
    Case("one to a node", 4, "notin,node,worker", "placed"),
    Case("two to a rack", 4, "cardinality,rack,worker,0,1", "placed"),
    Case("never alone on a node", 4, "in,node,worker", "placed"),
    Case("too few racks", 4, "notin,rack,worker", "gang_no_fit"),
    Case("too little room", 30, None, "gang_no_fit"),
)


def busy_cluster() -> list[Event]:
    """Nodes of 32 cpus, each partly used, so that few are alike."""
    rng, events = random.Random(1), []
    for index in range(NODES):
        name, used = f"n{index}", {"cpu": rng.randint(1, 24), "memory": f"{rng.randint(1, 96)}Gi"}
        events.append(node(name, {"cpu": 32, "memory": "128Gi"}, rack=f"r{index // NODES_A_RACK}"))
        events.append(request(f"on-{name}", "old", "root.old", used) | {"type": "allocation.bound", "node": name})
    return events


def decide(case: Case, cluster: list[Event]) -> tuple[float, list[str]]:
    """The seconds taken, and what each member was told."""
    fields = {"tags": ["worker"], "constraint": case.constraint, "gang": {"id": "g", "size": MEMBERS}}
    size = {"cpu": case.cpu, "memory": "8Gi"}
    members = [request(f"m{index}", "job", "root.jobs", size) | fields for index in range(MEMBERS)]
    *earlier, last = (decode_event(json.dumps(event).encode()) for event in cluster + members)
    engine = Engine("default")
    for event in earlier:
        engine.apply(event)
    gc.collect()
    start = time.process_time()
    written = [encode_decision(decision) for decision in engine.apply(last)]
    seconds = time.process_time() - start
    return seconds, [verdict.get("reason", verdict["outcome"]) for verdict in map(json.loads, written)]


def main() -> int:
    cluster, failures = busy_cluster(), 0
    print(f"{MEMBERS:,} members on {NODES:,} nodes, {RUNS} runs each; the target is {TARGET_S * 1000:.0f} ms")
    print(f"{'case':24}{'verdict':14}{'median':>10}{'slowest':>10}")
    for case in CASES:
        times, verdicts = zip(*(decide(case, cluster) for _ in range(RUNS)), strict=True)
        right = all(told == [case.expected] * MEMBERS for told in verdicts)
        failures += not right or median(times) > TARGET_S
        figures = f"{median(times) * 1000:7.0f} ms{max(times) * 1000:7.0f} ms"
        print(f"{case.name:24}{case.expected if right else 'WRONG':14}{figures}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
