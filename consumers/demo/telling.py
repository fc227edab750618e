"""Publishes the story to an in-process bus, runs the service on it, and sets each decision under its cause."""

from collections import defaultdict
from collections.abc import Iterator

from pydantic_core import to_json

from consumers.demo.sentences import sentence
from consumers.demo.story import CHAPTERS, Chapter, stamped_events
from consumers.service.in_process import decide_in_process
from schemas.decisions import Decision
from schemas.decoding import decode_event


def story_records() -> list[bytes]:
    return [to_json(event) for chapter in CHAPTERS for _, event in stamped_events(chapter)]


async def decide(records: list[bytes]) -> list[Decision]:
    return await decide_in_process(map(decode_event, records))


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
