"""A made-up Node and a Pod of about 7 kB, with the parts and proportions of those that an API server returns."""

from typing import Any

Json = dict[str, Any]
_CREATED = "2026-01-01T00:00:00Z"


def _conditions(*types: str) -> list[Json]:
    return [{"type": one, "status": "True", "lastProbeTime": None, "lastTransitionTime": _CREATED} for one in types]


def _field_set(value: Any) -> Json:
    if isinstance(value, list):
        return {f"k:{index}": _field_set(item) for index, item in enumerate(value) if isinstance(item, dict)}
    return {".": {}, **{f"f:{key}": _field_set(item) for key, item in value.items()}} if isinstance(value, dict) else {}


def _managed(manager: str, **parts: Json) -> Json:
    fields = {"fieldsType": "FieldsV1", "fieldsV1": _field_set(parts)}
    return {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": _CREATED, **fields}


_PORTS = [
    {"name": name, "containerPort": 8000 + at, "protocol": "TCP"} for at, name in enumerate(("http", "grpc", "debug"))
]
_PROBE = {"httpGet": {"path": "/healthz", "port": 8000, "scheme": "HTTP"}, "timeoutSeconds": 1, "periodSeconds": 10}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
]
_VOLUMES: list[Json] = [
    {"name": "certificates", "secret": {"secretName": "worker-certificates", "defaultMode": 420}},
    {"name": "settings", "configMap": {"name": "worker-settings", "items": [{"key": "app.yaml", "path": "app.yaml"}]}},
    {"name": "token", "projected": {"sources": _TOKEN_SOURCES, "defaultMode": 420}},
]
_CONTAINER = {
    "name": "worker",
    "image": "example/worker:1.20.1",
    "args": [f"--option-{index}=/etc/worker/settings/value-{index}" for index in range(8)],
    "ports": _PORTS,
    "env": [
        {"name": key.upper(), "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{key}"}}} for key in ("name", "uid")
    ],
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    "volumeMounts": [{"name": one["name"], "readOnly": True, "mountPath": f"/etc/{one['name']}"} for one in _VOLUMES],
    "livenessProbe": _PROBE,
    "readinessProbe": _PROBE,
    "terminationMessagePath": "/dev/termination-log",
    "imagePullPolicy": "IfNotPresent",
}
_APART = {"labelSelector": {"matchLabels": {"app": "worker"}}, "topologyKey": "kubernetes.io/hostname"}
_SPEC = {
    "volumes": _VOLUMES,
    "containers": [_CONTAINER],
    "restartPolicy": "Always",
    "dnsPolicy": "ClusterFirst",
    "serviceAccountName": "worker",
    "securityContext": {"runAsUser": 65534, "runAsGroup": 65534, "runAsNonRoot": True},
    "affinity": {
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": _APART}]
        }
    },
    "schedulerName": "yunikorn",
    "tolerations": [
        {"key": f"node.kubernetes.io/{fault}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for fault in ("not-ready", "unreachable")
    ],
    "priority": 0,
    "preemptionPolicy": "PreemptLowerPriority",
}
_RUNNING = {
    "phase": "Running",
    "conditions": _conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
    "startTime": _CREATED,
    "containerStatuses": [
        {
            "name": "worker",
            "state": {"running": {"startedAt": _CREATED}},
            "ready": True,
            "restartCount": 0,
            "imageID": "example/worker@sha256:" + "0" * 64,
            "containerID": "containerd://" + "0" * 64,
        }
    ],
    "qosClass": "Burstable",
}
_METADATA = {
    "namespace": "batch",
    "creationTimestamp": _CREATED,
    "labels": {"app": "worker", "pod-template-hash": "5d8f7c9b64"},
    "annotations": {"prometheus.io/port": "8000", "prometheus.io/scrape": "true"},
    "ownerReferences": [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "worker", "uid": "rs", "controller": True}
    ],
    "managedFields": [_managed("kube-controller-manager", spec=_SPEC), _managed("kubelet", status=_RUNNING)],
}


def pod(index: int, version: int, node_name: str | None) -> Json:
    metadata = {"name": f"pod-{index}", "uid": f"uid-{index}", "resourceVersion": str(version), **_METADATA}
    spec, status = (_SPEC | {"nodeName": node_name}, _RUNNING) if node_name else (_SPEC, {"phase": "Pending"})
    return {"kind": "Pod", "apiVersion": "v1", "metadata": metadata, "spec": spec, "status": status}


def node(name: str) -> Json:
    size = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "200Gi", "pods": "110"}
    status = {"capacity": size, "allocatable": size, "conditions": _conditions("Ready")}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    metadata = {"name": name, "uid": name, "labels": labels, "managedFields": [_managed("kubelet", status=status)]}
    return {"kind": "Node", "apiVersion": "v1", "metadata": metadata, "spec": {}, "status": status}
