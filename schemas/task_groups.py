"""YuniKorn's gang annotations: the task-group definitions and the scheduling policy parameters."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from schemas.limits import MAX_GANG_SIZE, MAX_QUANTITY
from schemas.quantities import Resources, parse_resources

DEFAULT_TIMEOUT_MS = 15 * 60_000
_LONGEST_TIMEOUT_S = 10**9

TaskGroups = tuple[tuple[str, int], ...]
"""Each group's name and `minMember`."""


@lru_cache(maxsize=64)
def parse_task_groups(text: str) -> TaskGroups:
    """One bad group voids the whole list, as in YuniKorn."""
    groups = from_json(text)
    if not isinstance(groups, list):
        raise ValueError("task-groups must be a JSON array")
    parsed = [_parse_group(group) for group in groups]
    total: Counter[str] = Counter()
    for _, members, size in parsed:
        total.update({resource: members * amount for resource, amount in size})
    if any(amount > MAX_QUANTITY for amount in total.values()):
        raise ValueError("the task groups' total is above the limit of a signed 64-bit integer")
    return tuple((name, members) for name, members, _ in parsed)


def _parse_group(group: Any) -> tuple[str, int, Resources]:
    if not isinstance(group, dict):
        raise ValueError("a task group must be a JSON object")
    fields = {key.lower(): value for key, value in group.items()}
    name, members = fields.get("name"), fields.get("minmember")
    if not isinstance(name, str) or not name:
        raise ValueError("a task group needs a name")
    if type(members) is not int or members < 1:
        raise ValueError(f"task group {name[:40]!r} needs a minMember above 0")
    try:
        size = parse_resources(fields.get("minresource"))
    except ValueError as error:
        raise ValueError(f"minResource of task group {name[:40]!r}: {error}") from None
    if "pods" in dict(size):
        raise ValueError(f"minResource of task group {name[:40]!r} may not name pods")
    return name, members, size


def check_gang_size(text: str | None) -> str | None:
    try:
        groups = parse_task_groups(text) if text else ()
    except ValueError:
        return text  # The pod is still a fact; the engine writes a notice and runs its app as no gang.
    if sum(members for _, members in groups) > MAX_GANG_SIZE:
        raise ValueError(f"the task groups are above the limit of {MAX_GANG_SIZE} members a gang")
    return text


def parse_gang_parameters(text: str) -> tuple[int, bool]:
    """The placeholder timeout in milliseconds, and whether the style is `Hard`."""
    values = dict(token.split("=") for token in text.split(" ") if token.count("=") == 1)
    seconds = values.get("placeholderTimeoutInSeconds", "")
    timeout_ms = min(int(seconds), _LONGEST_TIMEOUT_S) * 1000 if re.fullmatch(r"\+?[0-9]{1,19}", seconds) else 0
    return timeout_ms or DEFAULT_TIMEOUT_MS, values.get("gangSchedulingStyle") == "Hard"
