"""Kafka in a container, for machines with a Docker engine. It has the methods of `broker.Broker`."""

import os
import time
from contextlib import closing
from pathlib import Path

from tests.support.broker import SETTINGS, START_TIMEOUT_S, free_ports, takes_transactions

IMAGE = "confluentinc/cp-kafka:7.9.2"


def docker_answers():
    if not os.environ.get("DOCKER_HOST") and not Path("/var/run/docker.sock").exists():
        return False
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


class ContainerBroker:
    def __init__(self):
        from testcontainers.community.kafka import KafkaContainer

        self._container = KafkaContainer(IMAGE).with_kraft()
        # Docker would pick another host port at each restart.
        self._container.with_bind_ports(self._container.port, *free_ports(1))
        for key, value in SETTINGS.items():
            self._container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", str(value))

    def __enter__(self):
        self._container.start(timeout=START_TIMEOUT_S)
        self.bootstrap = self._container.get_bootstrap_server()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._container.get_wrapped_container().start()
        deadline = time.monotonic() + START_TIMEOUT_S
        while not takes_transactions(self.bootstrap):
            if time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{self._container.get_logs()[0].decode()[-4000:]}")
            time.sleep(0.3)

    def kill(self):
        self._container.get_wrapped_container().kill()

    def stop(self):
        self._container.stop()
