"""A small cluster that a test sets up in a line or two. Sizes are memory unless they are given by resource."""

from tests.support.cluster import Cluster, only


def sized(size):
    return size if isinstance(size, dict) else {"memory": size}


def queue(guaranteed=None, most=None, **properties):
    """A YuniKorn queue. `preemption_policy="fence"` sets the property `preemption.policy`."""
    resources = {name: sized(size) for name, size in (("guaranteed", guaranteed), ("max", most)) if size}
    return {"resources": resources, "properties": {key.replace("_", "."): str(v) for key, v in properties.items()}}


def children(paths, parent):
    return [path for path in paths if path.rpartition(".")[0] == parent]


def yunikorn(queues, **settings):
    """Queues by their paths below root."""

    def below(parent):
        return [
            {"name": path.rpartition(".")[2], **queues[path], "queues": below(path)}
            for path in children(queues, parent)
        ]

    root = {"name": "root", "submitacl": "*", "queues": below("")}
    content = {"partitions": [{"name": "default", "queues": [root], "preemption": {"quotapreemptionenabled": True}}]}
    return {"type": "config.changed", "format": "yunikorn", "content": content, "settings": settings}


def yarn(weights, keys=None, **settings):
    """Weights by the queues' paths below root."""
    content = {f"root.{path}.capacity": f"{weight}w" for path, weight in weights.items()}
    for parent in ("", *weights):
        if names := [path.rpartition(".")[2] for path in children(weights, parent)]:
            content[f"root.{parent}".rstrip(".") + ".queues"] = ",".join(names)
    return {"type": "config.changed", "format": "yarn", "content": content | (keys or {}), "settings": settings}


def victims(decisions):
    """Of each decision, its victims' ids in sorted order."""
    return [sorted(victim["id"] for victim in one["victims"]) for one in only(decisions, "preemption.decision")]


def story(decisions):
    """What was decided about placement and preemption, a few words for each."""
    lines = []
    for one in decisions:
        if one["type"] == "preemption.decision":
            lines.append(["evict", *victims([one])[0], "for", *one.get("for", [one.get("queue")])])
        elif one["type"] == "preemption.declined":
            lines.append(["declined", *one.get("for", [one.get("queue")]), one["reason"]])
        elif one["type"] == "preemption.ended":
            lines.append([one["outcome"], one.get("reason")])
        elif one["type"] == "placement.verdict":
            lines.append([one["outcome"], one["id"], one.get("reason") or one["node"]])
    return [" ".join(filter(None, line)) for line in lines]


class Stage(Cluster):
    def __init__(self, config, nodes, **options):
        super().__init__(**options)
        self.configure(config)
        for name, size in nodes.items():
            self.node(name, size)

    def send(self, *events):
        caused = super().send(*events)
        assert not only(caused, "dead_letter"), caused
        return caused

    def configure(self, config):
        caused = self.send(config)
        assert only(caused, "config.verdict", outcome="applied"), caused
        return caused

    def node(self, name, size, **fields):
        return self.send({"type": "node.updated", "node": name, "resources": sized(size), **fields})

    def ask(self, name, leaf, size, **fields):
        """Each allocation is an app of its own unless it names one."""
        request = {"type": "allocation.requested", "id": name, "app": name, "resources": sized(size)}
        return self.send(request | {"queue": f"root.{leaf}"} | fields)

    def run(self, name, leaf, size, node="n1", **fields):
        return self.ask(name, leaf, size, type="allocation.bound", node=node, **fields)

    def reserve(self, name, leaf, size, node="n1", **fields):
        return self.ask(name, leaf, size, type="allocation.reserved", node=node, **fields)

    def tell(self, type_, name, node):
        return self.send({"type": type_, "id": name, "node": node})

    def release(self, *names):
        return self.send(*({"type": "allocation.released", "id": name} for name in names))

    def pod(self, name, leaf, size, node=None, labels=None, metadata=None, daemon_on=None, **spec):
        labels = {"applicationId": name, "queue": f"root.{leaf}"} | (labels or {})
        metadata = {"name": name, "uid": name, "namespace": "ns", "labels": labels} | (metadata or {})
        spec = {"containers": [{"name": "main", "resources": {"requests": sized(size)}}], "nodeName": node} | spec
        if daemon_on:
            metadata["ownerReferences"] = [{"kind": "DaemonSet", "name": "agents", "uid": "agents"}]
            terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [daemon_on]}]}]
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
            spec["affinity"] = {"nodeAffinity": required}
        return self.send({"type": "MODIFIED", "object": {"kind": "Pod", "metadata": metadata, "spec": spec}})

    def obey(self, decisions):
        """Evicts and binds as advised until nothing more is. Returns the victims."""
        gone, decisions = [], list(decisions)
        for one in decisions:
            if one["type"] == "preemption.decision":
                gone += one["victims"]
                decisions += self.release(*(victim["id"] for victim in one["victims"]))
            elif one.get("outcome") == "placed":
                decisions += self.tell("allocation.bound", one["id"], one["node"])
        return gone
