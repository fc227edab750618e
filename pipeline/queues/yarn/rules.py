"""Reading mapping rules, as JSON or as the legacy lists, and checking them against the configured queues."""

from collections.abc import Iterator
from typing import Any, Literal

from pipeline.queues.directory import Directory
from pipeline.queues.findings import Findings, quoted
from pipeline.queues.yarn.forms import parse_json
from pipeline.queues.yarn.mapping import DEFAULT_QUEUE, VARIABLES, Rule, find, full_path
from pipeline.queues.yarn.properties import Properties
from pipeline.queues.yarn.values import parse_names
from schemas.limits import MAX_NAME_LENGTH

INLINE_KEY, FILE_KEY = "mapping-rule-json", "mapping-rule-json-file"
_ENGINES_KEY = "yarn.scheduler.queue-placement-rules"
_UNDER_PARENT = {
    "user": "%user",
    "primaryGroup": "%primary_group",
    "secondaryGroup": "%secondary_group",
    "primaryGroupUser": "%primary_group.%user",
    "secondaryGroupUser": "%secondary_group.%user",
    "applicationName": "%application",
}
_TARGETS = {**_UNDER_PARENT, "specified": "%specified", "defaultQueue": "%default", "reject": ""}
_TARGET_FIELDS = {"custom": "customPlacement", "setDefaultQueue": "value"}
_CHOICES = {
    "type": ("user", "group", "application"),
    "policy": (*_TARGETS, *_TARGET_FIELDS),
    "fallbackResult": ("skip", "reject", "placeDefault"),
}
_FIELDS = (*_CHOICES, "matches", "create", "parentQueue", *_TARGET_FIELDS.values())
_ACTIONS: dict[str, Literal["reject", "set_default"]] = {"reject": "reject", "setDefaultQueue": "set_default"}
_NEVER_CREATED = ("too_deep", "too_many_queues", "siblings_not_weighted", "parent_full")


def read_rules(properties: Properties) -> tuple[Rule, ...]:
    findings = properties.findings
    engines = properties.get(_ENGINES_KEY, parse_names) or []
    if len(set(engines)) < len(engines):
        findings.error(properties.where(_ENGINES_KEY), "lists an engine twice")
    if set(engines) - {"user-group", "app-name"}:
        findings.warn(properties.where(_ENGINES_KEY), "only user-group and app-name are run")
    form = properties.get("mapping-rule-format", str) or "legacy"
    if form not in ("legacy", "json"):
        findings.error(properties.where("mapping-rule-format"), f"{quoted(form)} is not legacy or json")
        return ()
    for key in ("queue-mappings", f"{_ENGINES_KEY}.app-name") if form == "json" else (INLINE_KEY, FILE_KEY):
        if key in properties:
            findings.warn(properties.where(key), f"is not read, because mapping-rule-format is {form}")
    return tuple(_json_rules(properties) if form == "json" else _legacy_rules(properties))


def check_rules(rules: tuple[Rule, ...], directory: Directory, overrides: bool, findings: Findings) -> None:
    final = None
    default_is_set = False
    for rule in rules:
        if final:
            findings.warn(rule.where, f"can never place: rule {final.label} decides every app before it")
        elif rule.matches is None and (rule.action == "reject" or (rule.action == "place" and rule.fallback != "skip")):
            final = rule
        default_is_set |= rule.action == "set_default"
        if rule.action != "place":
            continue
        if rule.target == "%specified" and not overrides:
            findings.warn(rule.where, "can never place: queue-mappings-override.enable is not true")
        if rule.target == "%default" and not default_is_set and find(directory, DEFAULT_QUEUE, create=False).fault:
            findings.warn(rule.where, f"can never place: {DEFAULT_QUEUE} is not a configured leaf")
        _check_target(rule, directory, findings)


def _check_target(rule: Rule, directory: Directory, findings: Findings) -> None:
    segments = rule.target.split(".")
    fixed = next((index for index, segment in enumerate(segments) if segment in VARIABLES), len(segments))
    if "" in segments:
        findings.error(rule.where, f"the queue {quoted(rule.target)} has an empty segment")
    if "" in segments or not fixed:
        return
    parent = directory.by_path.get(full_path(directory, ".".join(segments[:fixed])).path)
    # A name that no config can list stands in for the variables.
    target = find(directory, ".".join(segments[:fixed] + [","] * (len(segments) - fixed)), create=True)
    if fixed < len(segments) and parent and parent.spec.is_parent:
        if not parent.children and target.fault:
            findings.warn(rule.where, f"can never place: no such queue can be created ({target.fault})")
    elif target.fault in _NEVER_CREATED:
        findings.warn(rule.where, f"can never place: {quoted(rule.target)} cannot be created ({target.fault})")
    elif target.fault:
        findings.error(rule.where, f"{quoted(rule.target)} is no leaf that exists or can be created ({target.fault})")
    elif target.missing and not rule.create and fixed == len(segments):
        findings.warn(rule.where, f"places only while {target.path} exists: it is not configured, and create is false")


def _legacy_rules(properties: Properties) -> Iterator[Rule]:
    number = 0
    for key, form in (("queue-mappings", "u:USER:QUEUE or g:GROUP:QUEUE"), (f"{_ENGINES_KEY}.app-name", "NAME:QUEUE")):
        for item in properties.get(key, parse_names) or ():
            number += 1
            label, where = f"{number}: {item}"[:120], f"{properties.where(key)}: {quoted(item)}"
            match [part.strip() for part in item.split(":")], key == "queue-mappings":
                case _ if len(item) > MAX_NAME_LENGTH:
                    properties.findings.error(where, f"is longer than the limit of {MAX_NAME_LENGTH}")
                case ["u", name, path], True if name and path:
                    yield Rule(label, where, "user", _unless(name, "%user"), "place", path, fallback="placeDefault")
                case ["g", name, path], True if name and path:
                    yield Rule(label, where, "group", name, "place", path, fallback="placeDefault")
                case [name, path], False if name and path:
                    matches = _unless(name, "%application")
                    yield Rule(label, where, "application", matches, "place", path, fallback="placeDefault")
                case _:
                    properties.findings.error(where, f"is not of the form {form}")


def _json_rules(properties: Properties) -> Iterator[Rule]:
    findings, where = properties.findings, properties.where(INLINE_KEY)
    if INLINE_KEY not in properties and FILE_KEY in properties:
        findings.error(properties.where(FILE_KEY), f"the engine reads no file; put the rules in {INLINE_KEY}")
    document = properties.get(INLINE_KEY, _rule_document) or {}
    if "file" in document:  # A command has put that file's rules here, so the key that names it did have an effect.
        where = properties.where(FILE_KEY)
        properties.get(FILE_KEY, str)
    for index, stated in enumerate(document.get("rules", ())):
        try:
            yield _json_rule(stated, index, f"{where}: rules[{index}]", findings)
        except ValueError as fault:
            findings.error(f"{where}: rules[{index}]", str(fault))


def _rule_document(text: str) -> dict[str, Any]:
    document = parse_json(text) if text.strip() else {"rules": []}
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise ValueError('must be of the form {"rules": [...]}')
    return document


def _json_rule(stated: Any, index: int, where: str, findings: Findings) -> Rule:
    if not isinstance(stated, dict):
        raise ValueError("must be an object")
    fields = {"fallbackResult": "skip"} | {name: value for name, value in stated.items() if value is not None}
    subject, matches, policy, fallback = (
        _text(fields, name) for name in ("type", "matches", "policy", "fallbackResult")
    )
    create = str(fields.get("create", True)).lower()
    if create not in ("true", "false"):
        raise ValueError("create must be true or false")
    if subject == "group" and matches == "*":
        raise ValueError("a group rule cannot match *; use a user rule")
    if subject == "application" and matches == "*":
        findings.warn(where, "matches only an app that is named *; use a user rule to match every app")
    read = {*_CHOICES, "matches", "create", "parentQueue" if policy in _UNDER_PARENT else _TARGET_FIELDS.get(policy)}
    target = _text(fields, _TARGET_FIELDS[policy]) if policy in _TARGET_FIELDS else _TARGETS[policy]
    if policy in _UNDER_PARENT and fields.get("parentQueue", "") != "":
        target = f"{_text(fields, 'parentQueue')}.{target}"
    for name in sorted(fields.keys() - read):
        findings.ignore(f"{INLINE_KEY}: rules[{index}].{name}")
        if name not in _FIELDS and (meant := findings.suggest(name, _FIELDS)):
            findings.warn(f"{where}.{name}", f"unknown field; did you mean {meant}?")
    return Rule(
        f"{index + 1}: {subject} {matches} -> {policy}"[:120],
        where,
        subject,
        _unless(matches, "*") if subject == "user" else matches,
        _ACTIONS.get(policy, "place"),
        target,
        create == "true" and policy != "defaultQueue",
        fallback,
    )


def _text(fields: dict[str, Any], name: str) -> Any:
    value = fields.get(name)
    value = str(value) if type(value) is int else value
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_LENGTH:
        raise ValueError(f"{name} is needed, as text of 1 to {MAX_NAME_LENGTH} characters")
    if value not in _CHOICES.get(name, (value,)):
        raise ValueError(f"{name} {quoted(value)} is not one of {', '.join(_CHOICES[name])}")
    return value


def _unless(name: str, everyone: str) -> str | None:
    return None if name == everyone else name
