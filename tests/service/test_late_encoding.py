"""The service encodes events and decisions only after a whole slice has been applied."""

import json

from pipeline.engine import Engine
from schemas.decisions import encode_decision
from schemas.decoding import decode_event
from schemas.events import encode_event
from tests.support.chaos import Chaos


def test_the_engine_changes_neither_an_event_nor_a_decision_that_it_has_given():
    for seed in range(30):
        chaos, engine, kept = Chaos(seed), Engine("default"), []
        opening = chaos.opening()
        for _ in range(120):
            event = decode_event(json.dumps(opening.pop(0) if opening else chaos.event()).encode())
            entry, decisions = encode_event(event), engine.apply(event)
            lines = list(map(encode_decision, decisions))
            chaos.observe(list(map(json.loads, lines)))
            kept.append((event, entry, decisions, lines))
        for event, entry, decisions, lines in kept:
            assert (encode_event(event), list(map(encode_decision, decisions))) == (entry, lines)
