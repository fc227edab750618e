"""The user and group limits of one queue."""

from collections.abc import Mapping
from typing import NamedTuple

from pipeline.queues.findings import Findings, quoted
from pipeline.queues.model import ANY, Limit
from pipeline.queues.yunikorn.schema import LimitSection
from pipeline.queues.yunikorn.values import GROUP_NAME, USER_NAME, excess, read_resources


class OwnerLimits(NamedTuple):
    user: dict[str, Limit]
    group: dict[str, Limit]


def read_limits(
    sections: tuple[LimitSection, ...], path: str, own: Limit, above: tuple[OwnerLimits, ...], findings: Findings
) -> OwnerLimits:
    """`own` is the queue's max, and `above` holds its ancestors' limits."""
    limits = OwnerLimits({}, {})
    for index, section in enumerate(sections):
        where = section.at(f"{path}: limits[{index}]")
        resources = read_resources(section.maxresources, f"{where}.maxresources", findings)
        limit = Limit(resources, section.maxapplications or None)
        if not section.users and not section.groups:
            findings.error(where, "names no user and no group")
        if resources and not any(resources.values()):
            findings.error(where, "maxresources must have something above 0")
        elif not section.maxresources and not section.maxapplications:
            findings.error(where, "needs maxresources or maxapplications")
        if over := _excess(limit, own):
            findings.error(where, f"is above the queue's own maximum: {over}")
        for name in section.users:
            _add("user", name, limit, limits.user, [level.user for level in above], where, findings)
        for name in section.groups:
            _add("group", name, limit, limits.group, [level.group for level in above], where, findings)
    return limits


def _add(
    kind: str,
    name: str,
    limit: Limit,
    known: dict[str, Limit],
    above: list[Mapping[str, Limit]],
    where: str,
    findings: Findings,
) -> None:
    if name != ANY and not (USER_NAME if kind == "user" else GROUP_NAME).fullmatch(name):
        findings.error(where, f"{quoted(name)} is not a valid {kind} name")
    elif name in known:
        findings.error(where, f"the {kind} {quoted(name)} already has a limit in this queue")
    elif ANY in known:
        findings.error(where, f"the {kind} {quoted(name)} follows the wildcard {kind} *, which must come last")
    elif kind == "group" and name == ANY and not known:
        findings.error(where, "the wildcard group * needs a limit for a named group before it")
    bounds = [level[name] for level in above if name in level] or [level[ANY] for level in above if ANY in level]
    if over := next(filter(None, (_excess(limit, bound) for bound in bounds)), None):
        findings.error(where, f"the {kind} {quoted(name)} is above its limit in an ancestor: {over}")
    known[name] = limit


def _excess(limit: Limit, bound: Limit) -> str | None:
    if limit.running_apps and bound.running_apps and limit.running_apps > bound.running_apps:
        return f"maxapplications {limit.running_apps} > {bound.running_apps}"
    return excess(limit.resources, bound.resources)
