"""Writes the samples of the current formats: `python -m tests.service.write_samples`.

Run it when a format gets a new number. The sample of a format that has been released is never written again.
"""

import asyncio
import json
from pathlib import Path

from consumers.service.export import journal_lines
from consumers.service.journal import FORMAT
from tests.service.simulation import Pipeline, simulate
from tests.service.workload import request, story

SAMPLES = Path(__file__).with_name("samples")


async def sample_topics():
    """A trimmed journal, two snapshots, and some events after the second."""
    bus, events = Pipeline(), story(11, ["a", "b"], 24)
    for start in (0, 32):
        await bus.publish(events[start : start + 32])
        await bus.run(retention=0)
    async with bus.running(crash=True):
        await bus.publish([request("last", cluster="a", time=events[-1]["time"])])
        await bus.produce("pods", b"{not json", b"b")
        await asyncio.sleep(1)
    return bus


def dumped(bus):
    for topic, (log,) in bus.logs.items():
        yield {"topic": topic, "start": log.start, "end": log.end}
        for offset, timestamp, key, value, headers in log.records:
            texts = {"key": key and key.decode(), "value": value.decode()}
            yield {
                "offset": offset,
                "ts": timestamp,
                **texts,
                "headers": {name: text.decode() for name, text in headers},
            }


async def write():
    bus = await sample_topics()
    SAMPLES.mkdir(exist_ok=True)
    (SAMPLES / f"topics-{FORMAT}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in dumped(bus)))
    recording = [line + b"\n" async for lines in journal_lines(bus) for line in lines]
    (SAMPLES / f"recording-{FORMAT}.jsonl").write_bytes(b"".join(recording))


if __name__ == "__main__":
    simulate(write())
