"""What a pod takes on its node, worked out from its requests as Kubernetes does."""

from collections.abc import Iterable

from schemas.kubernetes import Container, ContainerStatus, PodSpec, PodStatus
from schemas.limits import MAX_QUANTITY
from schemas.quantities import Resources

Amounts = dict[str, int]


def pod_size(spec: PodSpec, status: PodStatus | None) -> Resources:
    statuses: dict[str | None, ContainerStatus] = {}
    infeasible = False
    if status is not None:
        statuses = {one.name: one for one in (status.container_statuses or []) + (status.init_container_statuses or [])}
        infeasible = status.resize == "Infeasible" or any(
            one.type == "PodResizePending" and one.reason == "Infeasible" for one in status.conditions or ()
        )
    size: Amounts = {}
    peak: Amounts = {}
    for container in spec.init_containers or ():
        own = _container_size(container, statuses.get(container.name), infeasible)
        if container.restart_policy == "Always":
            _add(size, own.items())
        else:
            _add(own, size.items())
            _raise_to(peak, own.items())
    for container in spec.containers or ():
        _add(size, _container_size(container, statuses.get(container.name), infeasible).items())
    _raise_to(size, peak.items())
    if spec.resources is not None:
        size |= {name: amount for name, amount in spec.resources.requests or () if _is_pod_level(name)}
    _add(size, spec.overhead or ())
    size["pods"] = 1
    return tuple(sorted((name, min(amount, MAX_QUANTITY)) for name, amount in size.items() if amount))


def _container_size(container: Container, status: ContainerStatus | None, infeasible: bool) -> Amounts:
    stated = container.resources
    size = dict(stated.requests or ()) if stated else {}
    if status is not None:
        if infeasible and status.resources is not None:
            return dict(status.resources.requests or ())
        _raise_to(size, status.allocated_resources or ())
        _raise_to(size, status.resources.requests or () if status.resources else ())
    return size


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _add(amounts: Amounts, more: Iterable[tuple[str, int]]) -> None:
    for name, amount in more:
        amounts[name] = amounts.get(name, 0) + amount


def _raise_to(amounts: Amounts, floor: Iterable[tuple[str, int]]) -> None:
    for name, amount in floor:
        amounts[name] = max(amounts.get(name, 0), amount)
