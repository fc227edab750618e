"""YARN's mapping rules at work. A rule whose queue neither exists nor can be created takes its fallback."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pipeline.queues.creation import Target, locate
from pipeline.queues.directory import Directory
from pipeline.queues.model import MAX_PATH_LENGTH, ROOT, QueueSpec, Submission
from pipeline.queues.trace import PLACED, Trace
from pipeline.queues.yarn.specs import SpecMaker

VARIABLES = ("%secondary_group", "%primary_group", "%application", "%specified", "%default", "%user")
DEFAULT_QUEUE = "root.default"
_VARIABLE = re.compile("|".join(VARIABLES))
_NO_QUEUE = "default"


@dataclass(frozen=True, slots=True)
class Rule:
    label: str
    where: str
    subject: Literal["user", "group", "application"]
    matches: str | None
    """None matches every submission."""
    action: Literal["place", "reject", "set_default"]
    target: str = ""
    create: bool = True
    fallback: Literal["skip", "reject", "placeDefault"] = "skip"


@dataclass(frozen=True, slots=True)
class YarnDialect:
    rules: tuple[Rule, ...]
    overrides: bool
    """The rules also run for an app that names a queue."""
    specs: SpecMaker

    def place(self, directory: Directory, submission: Submission, trace: Trace) -> Target:
        named = "" if submission.queue in (None, _NO_QUEUE) else submission.queue or ""
        if named and self.rules and not self.overrides:
            trace.add("mapping rules", "override_disabled")
        elif self.rules and (target := _Run(directory, submission, named, trace).through(self.rules)):
            return target
        target = _as_submitted(directory, named or _NO_QUEUE)
        trace.add("submitted queue" if named else "default queue", target.fault or PLACED, target.path)
        return target

    def is_valid_name(self, name: str) -> bool:
        return name.isprintable() and name == name.strip()

    def dynamic_spec(self, parent: QueueSpec, path: str, is_parent: bool) -> QueueSpec:
        return self.specs.dynamic(parent, path, is_parent)

    def groups_of(self, submission: Submission) -> tuple[str, ...]:
        return submission.groups


def full_path(directory: Directory, path: str) -> Target:
    """Resolves the first segment as a short name."""
    first, dot, rest = path.partition(".")
    if not first:
        return Target(path, "invalid_name")
    found = list(islice(directory.named(first), 2))
    if len(found) != 1:
        return Target(path, "ambiguous_queue" if found else "no_such_queue")
    return Target(found[0].path + dot + rest)


def find(directory: Directory, path: str, create: bool) -> Target:
    target = full_path(directory, path)
    return target if target.fault else locate(directory, target.path, create=create)


def _as_submitted(directory: Directory, path: str) -> Target:
    target = find(directory, path, create=True)
    if target.fault in ("creation_disabled", "parent_is_leaf"):
        return Target(target.path, "no_such_queue")
    if target.fault or target.anchor is None:
        return target
    leaf = None if target.missing else target.anchor
    if leaf and not leaf.dynamic:
        is_partial = "." in path and not path.startswith(f"{ROOT}.")
        return Target(path, "no_such_queue") if is_partial else target
    parent = list(islice(target.specs(), 2))[1]
    return Target(target.path, "needs_mapping_rule") if parent.creation.managed else target


class _Run:
    """One submission's way through the rules."""

    def __init__(self, directory: Directory, submission: Submission, named: str, trace: Trace) -> None:
        self._directory, self._submission, self._trace = directory, submission, trace
        primary = submission.groups[0] if submission.groups else ""
        self._raw = {
            "%user": submission.user,
            "%primary_group": primary,
            "%secondary_group": submission.groups[1] if len(submission.groups) > 1 else "",
            "%application": submission.name or "",
            "%specified": named,
            "%default": DEFAULT_QUEUE,
        }
        self._escaped = self._raw | {name: _escape(self._raw[name]) for name in ("%user", *VARIABLES[:2])}

    def through(self, rules: tuple[Rule, ...]) -> Target | None:
        for rule in rules:
            if not self._matches(rule):
                self._trace.add(rule.label, "no_match")
            elif rule.action == "reject":
                self._trace.add(rule.label, "rejected_by_rule")
                return Target("", "rejected_by_rule")
            elif rule.action == "set_default":
                self._escaped["%default"] = _substitute(rule.target, self._escaped)
                self._trace.add(rule.label, "default_set", self._escaped["%default"])
            elif target := self._place(rule):
                return target
        return None

    def _matches(self, rule: Rule) -> bool:
        if rule.matches is None:
            return True
        wanted = _substitute(rule.matches, self._raw) if "%" in rule.matches else rule.matches
        if rule.subject == "group":
            return wanted in self._submission.groups
        return wanted == self._raw[f"%{rule.subject}"]

    def _place(self, rule: Rule) -> Target | None:
        target = self._target(rule.target, rule.create)
        self._trace.add(rule.label, target.fault or PLACED, target.path, rule.fallback if target.fault else None)
        if target.fault and rule.fallback == "placeDefault":
            target = self._target("%default", create=False)
            self._trace.add("default queue", target.fault or PLACED, target.path)
        return None if target.fault and rule.fallback == "skip" else target

    def _target(self, pattern: str, create: bool) -> Target:
        segments: list[str] = []
        for segment in pattern.split("."):
            value = self._secondary(segments) if segment == "%secondary_group" else self._escaped.get(segment, segment)
            if not value:
                return Target(pattern, "no_value")
            segments.append(value)
        return find(self._directory, ".".join(segments), create)

    def _secondary(self, above: list[str]) -> str:
        for group in map(_escape, self._submission.groups[1:]):
            target = full_path(self._directory, ".".join([*above, group]))
            queue = None if target.fault else self._directory.by_path.get(target.path)
            if queue and not queue.draining:
                return group
        return ""


def _escape(name: str) -> str:
    return name.replace(".", "_dot_")


def _substitute(text: str, values: dict[str, str]) -> str:
    # Cut, or a chain of rules could double %default again and again.
    return _VARIABLE.sub(lambda match: values[match[0]], text)[: MAX_PATH_LENGTH + 1]
