"""Input as other people's producers write it, through the real commands and the real broker."""

import asyncio
import json
import shutil
import subprocess

import pytest
from aiokafka import AIOKafkaProducer

from tests.support.kubernetes import isolated_environment
from tests.support.kubernetes_pipeline import SCHEDBUS

CODECS = ("gzip", "snappy", "lz4", "zstd")
NODE = {"type": "node.updated", "node": "n1", "resources": {"cpu": 1}, "time": 0}


@pytest.fixture
def decide(broker, prefix, tmp_path):
    """Creates the topics, with one node in them. Calling it runs the service and gives the decisions."""

    def schedbus(*arguments, stdin=""):
        command = [
            *SCHEDBUS,
            *arguments,
            f"--bootstrap={broker.bootstrap}",
            f"--prefix={prefix}",
            "--connect-timeout=60",
        ]
        environment = isolated_environment(tmp_path)
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, timeout=180)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    def decisions():
        schedbus("run", "--until-idle", "--clock=event")
        return [json.loads(line) for line in schedbus("record", "--what=decisions").splitlines()]

    schedbus("publish", "-", stdin=json.dumps(NODE))
    return decisions


def produce(broker, topic, records, **options):
    async def send():
        async with AIOKafkaProducer(bootstrap_servers=broker.bootstrap, **options) as producer:
            for value, headers in records:
                await producer.send_and_wait(topic, json.dumps(value).encode(), headers=headers)

    asyncio.run(send())


def submission(app):
    """Padded, because librdkafka leaves a batch uncompressed if that is smaller."""
    return {"type": "app.submitted", "app": app, "padding": "x" * 2000}


def test_each_compression_from_aiokafka(broker, prefix, decide):
    for codec in CODECS:
        produce(broker, f"{prefix}.allocations", [(submission(codec), [])], compression_type=codec)
    assert tuple(decision["app"] for decision in decide()) == CODECS


@pytest.mark.skipif(not shutil.which("kcat"), reason="needs kcat on PATH")
def test_each_compression_from_librdkafka(broker, prefix, decide):
    for codec in CODECS:
        command = ["kcat", "-P", "-b", broker.bootstrap, "-t", f"{prefix}.allocations", "-z", codec]
        subprocess.run(command, input=json.dumps(submission(codec)), text=True, check=True, timeout=120)
    assert tuple(decision["app"] for decision in decide()) == CODECS


def binary(attributes, data):
    return data, [(f"ce_{name}", text.encode()) for name, text in attributes.items()]


def structured(attributes, data):
    return attributes | {"data": data}, [("content-type", b"application/cloudevents+json")]


@pytest.mark.parametrize("mode", [binary, structured])
def test_knative_events(broker, prefix, decide, mode):
    def event(kind, data):
        return mode({"specversion": "1.0", "id": "1", "source": "/api", "type": f"dev.knative.apiserver.{kind}"}, data)

    def pod(name):
        spec = {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "uid": name}, "spec": spec}

    reference = {"apiVersion": "v1", "kind": "Pod", "name": "third", "namespace": "default"}
    events = [("resource.add", pod("first")), ("resource.update", pod("second")), ("resource.delete", pod("first"))]
    produce(broker, f"{prefix}.pods", [event(*pair) for pair in (*events, ("ref.add", reference))])
    *decisions, letter = decide()
    verdicts = [(found["id"], found["outcome"]) for found in decisions if found["type"] == "placement.verdict"]
    assert verdicts == [("first", "placed"), ("second", "waiting"), ("second", "placed")]
    assert (letter["type"], letter["source"]["offset"]) == ("dead_letter", 3)
    assert "mode: Resource" in letter["message"]
