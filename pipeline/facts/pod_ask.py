"""Reads a Pod's spec into an `Ask`."""

from functools import lru_cache
from typing import Any

from pipeline.constraints.ask import (
    ANY_ADDRESS,
    Ask,
    HostPort,
    NodeRules,
    NodeTerm,
    PodRules,
    PodTerm,
    Spread,
    Toleration,
)
from pipeline.constraints.selectors import (
    NAMESPACE_NAME_LABEL,
    NOTHING,
    Label,
    PodIdentity,
    PodMatch,
    Requirement,
    Selector,
)
from pipeline.facts.pod_size import pod_size
from pipeline.facts.pod_unchecked import needs_namespace_labels, unchecked
from schemas import kubernetes as k8s
from schemas.quantities import Resources

_NO_SPEC = k8s.PodSpec.model_construct()
_NO_AFFINITY = k8s.Affinity.model_construct()


def sorted_labels(labels: k8s.Labels | None) -> tuple[Label, ...]:
    return tuple(sorted([(key, value or "") for key, value in labels.items()])) if labels else ()


def read_ask(pod: k8s.Pod) -> Ask:
    """Equal asks share one copy."""
    metadata = pod.metadata
    identity = _identity(metadata.namespace, metadata.deletion_timestamp is not None, *(metadata.labels or {}).items())
    is_daemon = "DaemonSet" in [owner.kind for owner in metadata.owner_references or ()]
    return _read_parts(_SameParts((pod.spec or _NO_SPEC, pod.status)), identity, is_daemon)


class _SameParts(tuple[k8s.PodSpec, k8s.PodStatus | None]):
    """A cache key by identity. Decoding gives the same objects for parts that repeat."""

    def __hash__(self) -> int:
        return id(self[0]) ^ id(self[1])


@lru_cache(maxsize=1024)
def _read_parts(parts: _SameParts, identity: PodIdentity, is_daemon: bool) -> Ask:
    spec, status = parts
    affinity, spreads = spec.affinity or _NO_AFFINITY, spec.topology_spread_constraints
    node_rules = _node_rules(spec, affinity)
    return _ask(
        pod_size(spec, status),
        node_rules,
        identity,
        _host_ports(spec),
        _pod_terms(affinity.pod_affinity, identity, repelling=False),
        _pod_terms(affinity.pod_anti_affinity, identity, repelling=True),
        _spreads(spreads, identity) if spreads else (),
        _required_node(node_rules) if is_daemon else None,
        tuple(unchecked(spec, affinity)),
    )


@lru_cache(maxsize=4096)
def _ask(size: Resources, node_rules: NodeRules, *pod_rules: Any) -> Ask:
    return Ask(size, node_rules=node_rules, pod=PodRules(*pod_rules))


@lru_cache(maxsize=1024)
def _identity(namespace: str | None, terminating: bool, *labels: tuple[str, str | None]) -> PodIdentity:
    return PodIdentity(namespace or "default", sorted_labels(dict(labels)), terminating)


@lru_cache(maxsize=1024)
def _toleration(
    key: str | None = None, operator: str | None = None, value: str | None = None, effect: str | None = None
) -> Toleration:
    return Toleration(key or "", operator or "Equal", value or "", effect or "")


def _requirements(stated: list[k8s.Requirement] | None) -> Selector:
    return tuple(Requirement(one.key, one.operator, tuple(one.values or ())) for one in stated or ())


def _equal_to(labels: k8s.Labels | None) -> Selector:
    return tuple([Requirement(key, "In", (value,)) for key, value in sorted_labels(labels)])


def _selector(stated: k8s.LabelSelector | None) -> Selector:
    return NOTHING if stated is None else _equal_to(stated.match_labels) + _requirements(stated.match_expressions)


def _like_own(keys: list[str] | None, operator: str, pod: PodIdentity) -> Selector:
    return tuple(Requirement(key, operator, (value,)) for key, value in pod.labels if key in (keys or ()))


def _node_rules(spec: k8s.PodSpec, affinity: k8s.Affinity) -> NodeRules:
    tolerations = [_toleration(**one) for one in spec.tolerations or ()]
    terms = None
    if affinity.node_affinity is not None and (required := affinity.node_affinity.required) is not None:
        terms = tuple(
            NodeTerm(_requirements(term.match_expressions), _requirements(term.match_fields))
            for term in required.node_selector_terms or ()
        )
    return NodeRules(tuple(tolerations), _equal_to(spec.node_selector) if spec.node_selector else (), terms)


def _required_node(rules: NodeRules) -> str | None:
    for term in rules.affinity or ():
        for key, operator, values in term.fields:
            if key == "metadata.name" and operator == "In" and values:
                return values[0]
    return None


def _host_ports(spec: k8s.PodSpec) -> tuple[HostPort, ...]:
    containers, on_host = spec.containers or [], spec.host_network
    if spec.init_containers:
        containers = [one for one in spec.init_containers if one.restart_policy == "Always"] + containers
    found = []
    for container in containers:
        for port in container.ports or ():
            if number := port.get("hostPort") or (on_host and port.get("containerPort")):
                found.append(HostPort(port.get("protocol") or "TCP", number, port.get("hostIP") or ANY_ADDRESS))
    return tuple(found)


def _pod_terms(stated: k8s.PodAffinity | None, pod: PodIdentity, repelling: bool) -> tuple[PodTerm, ...]:
    """Namespaces' labels are unknown, bar the name. A term on them repels in any namespace, and attracts in its own."""
    if stated is None or not stated.required:
        return ()
    terms = []
    for term in stated.required:
        labels = _selector(term.label_selector)
        labels += _like_own(term.match_label_keys, "In", pod) + _like_own(term.mismatch_label_keys, "NotIn", pod)
        namespaces = tuple(term.namespaces or ())
        if term.namespace_selector is None or (needs_namespace_labels(term) and not repelling):
            match = PodMatch(labels, namespaces or (pod.namespace,))
        else:
            by_name = tuple(one for one in _selector(term.namespace_selector) if one.key == NAMESPACE_NAME_LABEL)
            match = PodMatch(labels, namespaces, by_name)
        terms.append(PodTerm(match, term.topology_key))
    return tuple(dict.fromkeys(terms))


def _spreads(stated: list[k8s.SpreadConstraint], pod: PodIdentity) -> tuple[Spread, ...]:
    return tuple([_spread(one, pod) for one in stated if one.when_unsatisfiable == "DoNotSchedule"])


def _spread(stated: k8s.SpreadConstraint, pod: PodIdentity) -> Spread:
    # Unlike in affinity, an empty selector counts no pod here.
    labels = _selector(stated.label_selector) + _like_own(stated.match_label_keys, "In", pod) or NOTHING
    return Spread(
        PodTerm(PodMatch(labels, (pod.namespace,), live_only=True), stated.topology_key),
        stated.max_skew,
        max(stated.min_domains or 1, 1),
        stated.node_affinity_policy != "Ignore",
        stated.node_taints_policy == "Honor",
    )
