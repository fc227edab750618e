"""Memory over a million pods that come and go: `python -m benchmarks.memory`. It takes several minutes.

Each pod has a label of its own, and every ten an app of their own, so that nothing is saved by their being alike.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator

from benchmarks import kubernetes_objects
from benchmarks.events import START_MS, Event
from benchmarks.timing import REPLAY

NODES, ALIVE, SAMPLES = 500, 5000, 10
_MS_A_POD = 5


def _pod(index: int, change: str, is_bound: bool) -> Event:
    labels = {"applicationId": f"app-{index // 10}", "index": str(index)}
    spec: Event = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}]}
    if is_bound:
        spec["nodeName"] = f"node-{index % NODES}"
    metadata = {"name": f"pod-{index}", "uid": f"{index:036}", "namespace": "batch", "labels": labels}
    return {"type": change, "object": {"kind": "Pod", "metadata": metadata, "spec": spec}}


def _events(first: int, last: int) -> Iterator[Event]:
    for index in range(NODES if first == 0 else 0):
        yield {"type": "ADDED", "object": kubernetes_objects.node(f"node-{index}"), "time": START_MS}
    for index in range(first, last):
        yield _pod(index, "ADDED", False) | {"time": START_MS + index * _MS_A_POD}
        yield _pod(index, "MODIFIED", True)
        if index >= ALIVE:
            yield _pod(index - ALIVE, "DELETED", True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=1_000_000)
    step = max(parser.parse_args().pods // SAMPLES, 1)
    with subprocess.Popen([*REPLAY, "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as replay:
        assert replay.stdin is not None
        for first in range(0, step * SAMPLES, step):
            replay.stdin.writelines(json.dumps(event) + "\n" for event in _events(first, first + step))
            resident_kib = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(replay.pid)]))
            print(f"{first + step:>10,} pods {resident_kib / 1024:6.0f} MiB", flush=True)
    return replay.returncode


if __name__ == "__main__":
    sys.exit(main())
