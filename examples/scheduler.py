"""A Kubernetes scheduler that follows schedbus's advice. Without --act it only prints what it would do.

python examples/scheduler.py --bootstrap HOST:PORT [--kubeconfig FILE] [--act]
"""

import argparse
import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from kubernetes_asyncio import client, config


class Step(NamedTuple):
    verb: str
    id: str
    pod: str
    node: str = ""
    until: str = "9999-01-01T00:00:00Z"


def note(decision: dict[str, Any], plan: dict[tuple[str, str | int], list[Step]]) -> None:
    """Adds a decision's steps to the plan, or takes out those that it withdraws."""
    match decision:
        case {"type": "placement.verdict", "outcome": "placed", "id": id, "pod": pod}:
            plan["hold", id] = [Step("bind", id, pod, decision["node"], decision["expires"])]
        case {"type": "placement.verdict", "id": id}:
            plan.pop(("hold", id), None)
        case {"type": "preemption.decision", "seq": seq, "deadline": deadline} if not decision.get("shadow"):
            victims = [victim for victim in decision["victims"] if victim["action"] == "evict" and "pod" in victim]
            plan["preemption", seq] = [Step("evict", v["id"], v["pod"], v["node"], deadline) for v in victims]
        case {"type": "preemption.ended", "decision": seq}:
            plan.pop(("preemption", seq), None)
        case {"type": "placeholder.released", "id": id, "pod": pod}:
            plan["hold", id] = [Step("delete", id, pod)]


async def attempt(api: Any, step: Step) -> tuple[int, str]:
    """Each call names the pod's uid, so that a repeat is harmless and a newer pod of the same name is safe."""
    namespace, name = step.pod.split("/")
    same_pod = {"preconditions": {"uid": step.id}}
    body: dict[str, Any]
    if step.verb == "bind":
        call = api.create_namespaced_pod_binding
        body = {"metadata": {"name": name, "uid": step.id}, "target": {"kind": "Node", "name": step.node}}
    elif step.verb == "evict":
        call = api.create_namespaced_pod_eviction
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": same_pod}
    else:
        call, body = api.delete_namespaced_pod, same_pod
    async with await call(name, namespace, body=body, _preload_content=False, _request_timeout=30) as response:
        return response.status, "" if response.ok else (await response.json()).get("message", "")


async def carry_out(step: Step, api: Any, producer: AIOKafkaProducer, flags: argparse.Namespace) -> str:
    if datetime.fromisoformat(step.until) <= datetime.now(UTC):
        return "expired"
    if not flags.act:
        return "not done without --act"
    status, message = await attempt(api, step)
    if status < 300:
        return "done"
    if status in (404, 409):  # The pod is gone, or bound already.
        return "no longer needed"
    if step.node:
        declined = {"type": "advice.declined", "id": step.id, "node": step.node, "reason": message}
        await producer.send_and_wait(
            f"{flags.prefix}.allocations", json.dumps(declined).encode(), flags.cluster.encode()
        )
    return f"declined: {message}"


async def follow(api: Any, flags: argparse.Namespace) -> None:
    consumer = AIOKafkaConsumer(
        f"{flags.prefix}.decisions",
        bootstrap_servers=flags.bootstrap,
        group_id=f"{flags.prefix}.scheduler.{flags.cluster}" if flags.act else None,
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=100,
    )
    async with consumer, AIOKafkaProducer(bootstrap_servers=flags.bootstrap, enable_idempotence=True) as producer:
        while True:
            # Read to the end before acting: a later decision may withdraw an earlier one.
            records = [await consumer.getone()]
            for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                while await consumer.position(partition) < end:
                    records += (await consumer.getmany(partition, timeout_ms=100)).get(partition, [])
            plan: dict[tuple[str, str | int], list[Step]] = {}
            for record in records:
                if record.key == flags.cluster.encode():
                    note(json.loads(record.value), plan)
            # Room is freed before it is used.
            for step in sorted((step for steps in plan.values() for step in steps), key=lambda s: s.verb == "bind"):
                outcome = await carry_out(step, api, producer, flags)
                print(f"{step.verb} {step.pod} {step.node}".strip(), "-", outcome, flush=True)
            if flags.act:
                await consumer.commit()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", required=True)
    parser.add_argument("--prefix", default="schedbus")
    parser.add_argument("--cluster", default="default")
    parser.add_argument("--kubeconfig")
    parser.add_argument("--act", action="store_true", help="bind, evict and delete pods")
    flags = parser.parse_args()
    if not flags.act:
        return await follow(None, flags)
    async with await config.new_client_from_config(flags.kubeconfig, persist_config=False) as session:
        return await follow(client.CoreV1Api(session), flags)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
