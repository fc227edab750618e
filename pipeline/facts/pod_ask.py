"""Reads a Pod's spec into an `Ask`. Whatever it asks for that is not evaluated is named in `unchecked`."""

from collections.abc import Iterator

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
from schemas import kubernetes as k8s

_NO_SPEC = k8s.PodSpec.model_construct()
_NO_AFFINITY = k8s.Affinity.model_construct()


def sorted_labels(labels: k8s.Labels | None) -> tuple[Label, ...]:
    return tuple(sorted([(key, value or "") for key, value in labels.items()])) if labels else ()


def read_ask(pod: k8s.Pod) -> Ask:
    spec, metadata = pod.spec or _NO_SPEC, pod.metadata
    affinity = spec.affinity or _NO_AFFINITY
    terminating = metadata.deletion_timestamp is not None
    identity = PodIdentity(metadata.namespace or "default", sorted_labels(metadata.labels), terminating)
    node_rules = _node_rules(spec, affinity)
    spreads = spec.topology_spread_constraints or ()
    rules = PodRules(
        identity,
        tuple(_host_ports(spec)),
        _pod_terms(affinity.pod_affinity, identity, repelling=False),
        _pod_terms(affinity.pod_anti_affinity, identity, repelling=True),
        tuple([_spread(one, identity) for one in spreads if one.when_unsatisfiable == "DoNotSchedule"]),
        _required_node(metadata, node_rules),
        tuple(_unchecked(spec, affinity)),
    )
    return Ask(pod_size(spec, pod.status), node_rules=node_rules, pod=rules)


def _requirements(stated: list[k8s.Requirement] | None) -> Selector:
    return tuple(Requirement(one.key, one.operator, tuple(one.values or ())) for one in stated or ())


def _equal_to(labels: k8s.Labels | None) -> Selector:
    return tuple([Requirement(key, "In", (value,)) for key, value in sorted_labels(labels)])


def _selector(stated: k8s.LabelSelector | None) -> Selector:
    return NOTHING if stated is None else _equal_to(stated.match_labels) + _requirements(stated.match_expressions)


def _like_own(keys: list[str] | None, operator: str, pod: PodIdentity) -> Selector:
    return tuple(Requirement(key, operator, (value,)) for key, value in pod.labels if key in (keys or ()))


def _node_rules(spec: k8s.PodSpec, affinity: k8s.Affinity) -> NodeRules:
    tolerations = [
        Toleration(one.key or "", one.operator or "Equal", one.value or "", one.effect or "")
        for one in spec.tolerations or ()
    ]
    terms = None
    if affinity.node_affinity is not None and (required := affinity.node_affinity.required) is not None:
        terms = tuple(
            NodeTerm(_requirements(term.match_expressions), _requirements(term.match_fields))
            for term in required.node_selector_terms or ()
        )
    return NodeRules(tuple(tolerations), _equal_to(spec.node_selector), terms)


def _required_node(metadata: k8s.PodMetadata, rules: NodeRules) -> str | None:
    if rules.affinity and any(owner.kind == "DaemonSet" for owner in metadata.owner_references or ()):
        for term in rules.affinity:
            for key, operator, values in term.fields:
                if key == "metadata.name" and operator == "In" and values:
                    return values[0]
    return None


def _host_ports(spec: k8s.PodSpec) -> Iterator[HostPort]:
    sidecars = [one for one in spec.init_containers or () if one.restart_policy == "Always"]
    for container in sidecars + (spec.containers or []):
        for port in container.ports or ():
            if number := port.host_port or (port.container_port if spec.host_network else None):
                yield HostPort(port.protocol or "TCP", number, port.host_ip or ANY_ADDRESS)


def _needs_namespace_labels(term: k8s.PodAffinityTerm) -> bool:
    stated = term.namespace_selector
    return stated is not None and any(one.key != NAMESPACE_NAME_LABEL for one in _selector(stated))


def _pod_terms(stated: k8s.PodAffinity | None, pod: PodIdentity, repelling: bool) -> tuple[PodTerm, ...]:
    """Namespaces' labels are unknown, bar the name. A term on them repels in any namespace, and attracts in its own."""
    if stated is None or not stated.required:
        return ()
    terms = []
    for term in stated.required:
        labels = _selector(term.label_selector)
        labels += _like_own(term.match_label_keys, "In", pod) + _like_own(term.mismatch_label_keys, "NotIn", pod)
        namespaces = tuple(term.namespaces or ())
        if term.namespace_selector is None or (_needs_namespace_labels(term) and not repelling):
            match = PodMatch(labels, namespaces or (pod.namespace,))
        else:
            by_name = tuple(one for one in _selector(term.namespace_selector) if one.key == NAMESPACE_NAME_LABEL)
            match = PodMatch(labels, namespaces, by_name)
        terms.append(PodTerm(match, term.topology_key))
    return tuple(dict.fromkeys(terms))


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


def _has_limit_without_request(spec: k8s.PodSpec) -> bool:
    """The API server would have made a request of it, so this is a manifest that it has not seen."""
    for stated in (spec.resources, *(one.resources for one in (spec.containers or []) + (spec.init_containers or []))):
        if stated and stated.limits and not dict(stated.limits).keys() <= dict(stated.requests or ()).keys():
            return True
    return False


def _unchecked(spec: k8s.PodSpec, affinity: k8s.Affinity) -> Iterator[str]:
    if any(any(vars(volume).values()) for volume in spec.volumes or ()):
        yield "volumes"
    if spec.resource_claims:
        yield "resource_claims"
    if spec.priority_class_name and spec.priority is None:
        yield "priority_class"
    if _has_limit_without_request(spec):
        yield "limits_without_requests"
    if any(one.when_unsatisfiable != "DoNotSchedule" for one in spec.topology_spread_constraints or ()):
        yield "preferred_topology_spread"
    if affinity.node_affinity and affinity.node_affinity.preferred:
        yield "preferred_node_affinity"
    both = {"pod_affinity": affinity.pod_affinity, "pod_anti_affinity": affinity.pod_anti_affinity}
    yield from (f"preferred_{name}" for name, rule in both.items() if rule and rule.preferred)
    if any(_needs_namespace_labels(term) for rule in both.values() if rule for term in rule.required or ()):
        yield "namespace_selector"
