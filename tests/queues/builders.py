"""Configs and trees in a line or two."""

import json
import re

from pipeline.queues.compiler import compile_config
from pipeline.queues.model import Submission
from pipeline.queues.tree import QueueTree

GB = 1 << 30
PREFIX = "yarn.scheduler.capacity."


def keys(*parts):
    """YARN keys from `key=value` words and dicts. `v2.` is short for `auto-queue-creation-v2.`."""
    stated = {}
    for part in parts:
        pairs = part.items() if isinstance(part, dict) else (word.split("=", 1) for word in part.split())
        stated |= {re.sub(r"(?<!-)v2\.", "auto-queue-creation-v2.", key): value for key, value in pairs}
    return stated


def compile_yarn(*parts):
    return compile_config("yarn", keys(*parts))


def yarn(*parts):
    return accepted(compile_yarn(*parts))


def json_rules(*rules, override=True):
    text = json.dumps({"rules": [{"type": "user", "matches": "*", **rule} for rule in rules]})
    return {"mapping-rule-format": "json", "mapping-rule-json": text, "queue-mappings-override.enable": override}


def custom(who, target, fallback="skip", **more):
    return {"matches": who, "policy": "custom", "customPlacement": target, "fallbackResult": fallback, **more}


def queue(name, *children, guaranteed=None, max=None, **fields):
    resources = {"resources": {"guaranteed": guaranteed, "max": max}} if guaranteed or max else {}
    return {"name": name, **resources, **({"queues": list(children)} if children else {}), **fields}


def queues_yaml(*children, rules=(), root=None, **partition):
    top = queue("root", *children, **({"submitacl": "*"} if root is None else root))
    return {"partitions": [{"name": "default", "queues": [top], "placementrules": list(rules), **partition}]}


def compile_yunikorn(*children, **options):
    return compile_config("yunikorn", queues_yaml(*children, **options))


def yunikorn(*children, **options):
    return accepted(compile_yunikorn(*children, **options))


def accepted(compiled):
    assert compiled.errors == []
    return compiled.config


def refusal(compiled):
    assert compiled.config is None
    return "\n".join(compiled.errors)


def cluster(config, **resources):
    tree = QueueTree(config)
    tree.resize("", (resources or {"memory": 1200 * GB}).items())
    return tree


def app(queue=None, user="ann", groups=(), name=None, namespace=None):
    return Submission(user, tuple(groups), queue, name, namespace)


def landing(tree, *args, **fields):
    """The path, or else the reason."""
    route = tree.route(app(*args, **fields))
    return route.path or route.reason


def submit(tree, *args, started=False, **fields):
    submission = app(*args, **fields)
    route = tree.route(submission)
    assert route.path, route.reason
    leaf, _ = tree.join(route.path, submission)
    if started:
        tree.mark_started(leaf)
    return leaf


def guarantee(tree, path, pool=""):
    return dict(tree.guarantee(tree.get(path), pool))


def gigabytes(tree, *paths, pool=""):
    return [guarantee(tree, path, pool).get("memory", 0) / GB for path in paths]


def limit(tree, path, owner="", pool=""):
    found = tree.limit(tree.get(path), owner, pool)
    return found and (dict(found.resources), found.running_apps)


def paths(tree):
    return [queue.path for queue in tree.walk()]
