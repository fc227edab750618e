import asyncio
import subprocess
import sys
from pathlib import Path

from consumers.demo.story import CHAPTERS
from consumers.demo.telling import decide, story_records, tell
from schemas.decisions import encode_decision


def schedbus(*arguments, stdin=None):
    command = [sys.executable, "-m", "consumers", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True, timeout=120)


def test_the_story_is_as_expected():
    done = schedbus("demo")
    assert (done.stdout, done.stderr) == (Path(__file__).with_name("story.txt").read_text(), "")


def test_replaying_its_events_gives_the_decisions_of_the_service():
    replayed = schedbus("replay", "-", stdin=schedbus("demo", "--events").stdout).stdout.splitlines()
    assert replayed == [encode_decision(decision).decode() for decision in asyncio.run(decide(story_records()))]


def test_other_facts_give_other_words():
    records = [record.replace(b"db,web,1,2", b"db,web,1,3") for record in story_records()]
    *_, (_, sentences) = tell(CHAPTERS[1], asyncio.run(decide(records)))
    assert sentences == ["cache may run on n2, n3 (1 ruled out by constraint)"]
