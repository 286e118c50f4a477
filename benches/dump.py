"""Usage: dump.py NODES FOLDER

Writes one cluster in two forms: a must-gather, and the JSON of `kubectl get`. Each node has 30 pods,
ten to a Deployment, and each pod is about as large as OpenShift's own.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PODS_PER_NODE = 30
REPLICAS = 10
GROUPS = 10
NAMESPACES = 50
MADE = "2026-01-05T08:00:00Z"


def scalar(value: object) -> str:
    is_plain = (
        isinstance(value, str) and value[:1].isalpha() and value != "True" and ": " not in value
    )
    return str(value) if is_plain else json.dumps(value)


def yaml(value: Json) -> Iterator[str]:
    for key, field in sorted(value.items()):
        if not field or not isinstance(field, dict | list):
            yield f"{key}: {scalar(field)}"
            continue
        yield f"{key}:"
        if isinstance(field, dict):
            yield from (f"  {line}" for line in yaml(field))
        for item in field if isinstance(field, list) else []:
            lines = yaml(item) if isinstance(item, dict) else [scalar(item)]
            yield from (f"{'  ' if place else '- '}{line}" for place, line in enumerate(lines))


def node(number: int) -> Json:
    name = f"node-{number}"
    size = {"cpu": "16", "memory": "64Gi", "pods": "250"}
    labels = {"kubernetes.io/hostname": name, "eks.amazonaws.com/nodegroup": f"g{number % GROUPS}"}
    images = [
        {"names": [f"example.com/i{it}@sha256:{it:064x}"], "sizeBytes": it} for it in range(50)
    ]
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": MADE}
    status = {"capacity": size, "allocatable": size, "images": images, "conditions": [ready]}
    metadata = {"name": name, "labels": labels, "creationTimestamp": MADE}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {}, "status": status}


def container(name: str, app: int) -> Json:
    probe = {
        "httpGet": {"path": "/healthz", "port": 8443},
        "periodSeconds": 10,
        "timeoutSeconds": 1,
    }
    return {
        "name": name,
        "image": f"example.com/{name}@sha256:{app:064x}",
        "imagePullPolicy": "IfNotPresent",
        "args": [f"--option-{it}=value-{it}" for it in range(6)],
        "env": [{"name": f"SETTING_{it}", "value": f"value-{app}-{it}"} for it in range(12)],
        "ports": [{"containerPort": 8443, "name": "https", "protocol": "TCP"}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "resources": {"requests": {"cpu": f"{50 + app % 200}m", "memory": "256Mi"}},
        "securityContext": {"capabilities": {"drop": ["ALL"]}, "runAsUser": 1000},
        "volumeMounts": [{"name": f"v{it}", "mountPath": f"/etc/v{it}"} for it in range(4)],
    }


def pod(number: int, nodes: int) -> Json:
    app, names = number // REPLICAS, ["server", "proxy"]
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": f"app-{app}-7f",
        "controller": True,
    }
    tolerations = [
        {"key": f"node.kubernetes.io/{it}", "operator": "Exists", "tolerationSeconds": 300}
        for it in ["not-ready", "unreachable"]
    ]
    state = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": MADE}}}
    conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"app-{app}-7f-{number}",
            "namespace": f"team-{app % NAMESPACES}",
            "labels": {"app": f"app-{app}", "pod-template-hash": "7f"},
            "annotations": {"openshift.io/scc": "restricted-v2"},
            "creationTimestamp": MADE,
            "ownerReferences": [owner],
            "managedFields": [{"fieldsV1": {f"f:field{it}": {".": {}} for it in range(70)}}],
        },
        "spec": {
            "nodeName": f"node-{number % nodes}",
            "containers": [container(name, app) for name in names],
            "tolerations": tolerations,
            "volumes": [{"name": f"v{it}", "secret": {"secretName": f"s{it}"}} for it in range(4)],
        },
        "status": {
            "phase": "Running",
            "conditions": [
                {"type": it, "status": "True", "lastTransitionTime": MADE} for it in conditions
            ],
            "containerStatuses": [
                {"name": it, "containerID": f"cri-o://{number:064x}", **state} for it in names
            ],
        },
    }


def write(path: Path, lines: Iterator[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\n" + "\n".join(lines) + "\n")


def main(nodes: int, folder: Path) -> None:
    gathered = folder / "must-gather" / "image"
    for number in range(nodes):
        write(
            gathered / f"cluster-scoped-resources/core/nodes/node-{number}.yaml", yaml(node(number))
        )
    for team in range(NAMESPACES):
        numbers = (it for it in range(nodes * PODS_PER_NODE) if it // REPLICAS % NAMESPACES == team)
        pods, namespace = [pod(it, nodes) for it in numbers], gathered / f"namespaces/team-{team}"
        write(
            namespace / "core/pods.yaml",
            yaml({"apiVersion": "v1", "items": pods, "kind": "PodList"}),
        )
        for one in pods:
            write(namespace / "pods/{0}/{0}.yaml".format(one["metadata"]["name"]), yaml(one))
    with (folder / "all.json").open("w") as file:
        file.write('{"apiVersion": "v1", "items": [\n')
        file.writelines(
            json.dumps(pod(it, nodes), indent=4) + ",\n" for it in range(nodes * PODS_PER_NODE)
        )
        file.write(",\n".join(json.dumps(node(it), indent=4) for it in range(nodes)))
        file.write('\n], "kind": "List"}\n')


main(int(sys.argv[1]), Path(sys.argv[2]))
