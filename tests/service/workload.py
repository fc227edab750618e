"""Seeded events that keep a small cluster placing, expiring and preempting."""

import json
import random

from schemas.decoding import decode_event

START_MS = 1_767_225_600_000
_QUEUES = [{"name": "owed", "resources": {"guaranteed": {"vcore": 8}}}, {"name": "spare"}]
CONFIG = {
    "type": "config.changed",
    "format": "yunikorn",
    "content": {"partitions": [{"name": "default", "queues": [{"name": "root", "submitacl": "*", "queues": _QUEUES}]}]},
}


def node(name="n1", cpu=8, **fields):
    return {"type": "node.updated", "node": name, "resources": {"cpu": cpu}, **fields}


def request(id, cpu=1, **fields):
    return {"type": "allocation.requested", "id": id, "app": f"app-{id}", "resources": {"cpu": cpu}, **fields}


def as_events(objects):
    return [decode_event(json.dumps(fields).encode()) for fields in objects]


def story(seed, clusters, length):
    """`length` events for each cluster, interleaved, and each later than the one before."""
    rng = random.Random(seed)
    stories = [[{**fields, "cluster": cluster} for fields in _one_cluster(rng, length)] for cluster in clusters]
    time_ms = START_MS
    return [
        {**fields, "time": (time_ms := time_ms + rng.randint(1, 8000 // len(clusters)))}
        for turn in zip(*stories, strict=True)
        for fields in turn
    ]


def _one_cluster(rng, length):
    events, live = [CONFIG, node("n0", 4), node("n1", 4)], []
    while len(events) < length:
        roll = rng.random()
        if not live or (roll < 0.5 and len(live) < 12):
            live.append(f"r{len(events)}")
            events.append(request(live[-1], rng.randint(1, 2), queue=rng.choice(["root.owed", "root.spare"])))
        elif roll < 0.7:
            events.append({"type": "allocation.bound", "id": rng.choice(live), "node": rng.choice(["n0", "n1"])})
        elif roll < 0.92:
            events.append({"type": "allocation.released", "id": live.pop(rng.randrange(len(live)))})
        else:
            events.append(rng.choice([{"type": "tick"}, node("n1", rng.randint(3, 6))]))
    return events
