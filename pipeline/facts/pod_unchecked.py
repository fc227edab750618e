"""Names whatever a pod asks for that is not evaluated, so that no verdict says it fits while ignoring something."""

from collections.abc import Iterator

from pipeline.constraints.selectors import NAMESPACE_NAME_LABEL
from schemas import kubernetes as k8s

_NO_TERMS = k8s.PodAffinity.model_construct()


def needs_namespace_labels(term: k8s.PodAffinityTerm) -> bool:
    if (stated := term.namespace_selector) is None:
        return False
    keys = {*(stated.match_labels or ()), *(one.key for one in stated.match_expressions or ())}
    return bool(keys - {NAMESPACE_NAME_LABEL})


def _has_limit_without_request(spec: k8s.PodSpec) -> bool:
    """The API server would have made a request of it, so this is a manifest that it has not seen."""
    holders: tuple[k8s.PodSpec | k8s.Container, ...] = (spec, *(spec.containers or ()), *(spec.init_containers or ()))
    for holder in holders:
        stated = holder.resources
        if stated and stated.limits and not dict(stated.limits).keys() <= dict(stated.requests or ()).keys():
            return True
    return False


def unchecked(spec: k8s.PodSpec, affinity: k8s.Affinity) -> Iterator[str]:
    if any(volumes := spec.volumes or ()) and any(kind for volume in volumes for kind in volume.values()):
        yield "volumes"
    if spec.resource_claims:
        yield "resource_claims"
    if spec.scheduling_group or spec.workload_ref:
        yield "scheduling_group"
    if spec.priority_class_name and spec.priority is None:
        yield "priority_class"
    if _has_limit_without_request(spec):
        yield "limits_without_requests"
    if (spreads := spec.topology_spread_constraints) and any(
        one.when_unsatisfiable != "DoNotSchedule" for one in spreads
    ):
        yield "preferred_topology_spread"
    if affinity.node_affinity and affinity.node_affinity.preferred:
        yield "preferred_node_affinity"
    attracting, repelling = affinity.pod_affinity or _NO_TERMS, affinity.pod_anti_affinity or _NO_TERMS
    if attracting.preferred:
        yield "preferred_pod_affinity"
    if repelling.preferred:
        yield "preferred_pod_anti_affinity"
    if any(map(needs_namespace_labels, (attracting.required or []) + (repelling.required or []))):
        yield "namespace_selector"
