"""One engine, driven by events as dicts, with its state checked after each."""

import json

from pipeline.engine import Engine
from schemas.decisions import encode_decision
from schemas.decoding import decode_event
from tests.support.invariants import check_state


class Cluster:
    def __init__(self, name="default", checked=True, restoring=False):
        """With `restoring`, every event is given to an engine just restored from a snapshot."""
        self.engine = Engine(name)
        self.checked, self.restoring = checked, restoring
        self.decisions = []

    def send(self, *events):
        """Returns the decisions that these events caused, as dicts."""
        caused = []
        for event in events:
            if self.restoring:
                self.engine = Engine.restore(self.engine.snapshot())
            raw = event if isinstance(event, str) else json.dumps(event)
            caused += [json.loads(encode_decision(one)) for one in self.engine.apply(decode_event(raw.encode()))]
            if self.checked:
                check_state(self.engine.world)
        self.decisions += caused
        return caused

    def advance(self, seconds):
        return self.send({"type": "tick", "time": self.engine.clock_ms + int(seconds * 1000)})


def only(decisions, type_, **fields):
    """Those of one type that have these values."""
    return [one for one in decisions if one["type"] == type_ and fields.items() <= one.items()]
