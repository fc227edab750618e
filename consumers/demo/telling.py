"""Publishes the story to an in-process bus, runs the service on it, and sets each decision under its cause."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic_core import to_json

from consumers.bus.layout import ensure_topics
from consumers.bus.memory import MemoryBus
from consumers.bus.scanning import scan_records
from consumers.demo.sentences import sentence
from consumers.demo.story import CHAPTERS, Chapter, stamped_events
from consumers.service.options import Options
from consumers.service.shard import Context
from consumers.service.supervisor import serve
from schemas.decisions import Decision, decode_decision
from schemas.decoding import decode_event
from schemas.topics import DECISIONS, input_topic


def story_records() -> list[bytes]:
    return [to_json(event) for chapter in CHAPTERS for _, event in stamped_events(chapter)]


async def decide(records: list[bytes]) -> list[Decision]:
    bus = MemoryBus()
    await ensure_topics(bus)
    for record in records:
        await bus.send({(input_topic(decode_event(record)), 0): [(None, record, ())]})
    await serve(Context(bus, Options(clock="event", until_idle=True)))
    end = (await bus.ends(0, [DECISIONS]))[DECISIONS]
    return [decode_decision(record.value or b"") async for record in scan_records(bus, 0, DECISIONS, 0, end)]


def tell(chapter: Chapter, decisions: list[Decision]) -> Iterator[tuple[str, list[str]]]:
    """Each step's text, with a sentence for each decision that one of its events caused."""
    steps = [step for step, _ in stamped_events(chapter)]
    sentences = defaultdict(list)
    for decision in decisions:
        if decision.cluster == chapter.cluster:
            sentences[id(steps[decision.cause - 1])].append(sentence(decision))
    yield chapter.setting.text, []
    for step in chapter.steps:
        yield step.text, sentences[id(step)]
