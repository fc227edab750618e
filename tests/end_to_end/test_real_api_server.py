"""The feed, the manifests and the route with no feed, against a real API server."""

import asyncio
import re
import shutil

import pytest
from kubernetes_asyncio.config import incluster_config

from consumers.feeds import api_server
from consumers.feeds.api_server import Resource, open_api_server
from consumers.feeds.credentials import Credentials
from tests.support.kubernetes_pipeline import ROOT, Pipeline, add_node, add_pod, remove_pod, set_queues

pytestmark = pytest.mark.kubernetes


def known_pods(pipeline):
    """What a reader of the pods topic believes, if it drops what a sync does not mention."""
    names = set()
    for event in pipeline.records("pods"):
        if event["type"] == "sync.started":
            names.clear()
        elif "object" in event:
            (names.discard if event["type"] == "DELETED" else names.add)(event["object"]["metadata"]["name"])
    return names


def test_the_feed_outlives_the_api_server_and_the_broker(control_plane_programs, own_broker, kube, prefix):
    with Pipeline(kube, own_broker.bootstrap, prefix) as pipeline:
        add_pod(kube, "first", "app", "root.a", 1)
        pipeline.start_feed()
        pipeline.until(lambda: known_pods(pipeline) == {"first"}, "the listing")
        add_pod(kube, "second", "app", "root.a", 1)
        pipeline.until(lambda: known_pods(pipeline) == {"first", "second"}, "the watch")

        kube.kill_api_server()
        kube.start_api_server()
        remove_pod(kube, "first")
        pipeline.until(lambda: known_pods(pipeline) == {"second"}, "a deletion after the server's restart")

        own_broker.kill()
        remove_pod(kube, "second")
        add_pod(kube, "third", "app", "root.a", 1)
        own_broker.start()
        pipeline.until(lambda: known_pods(pipeline) == {"third"}, "what happened while the broker was away")
        assert pipeline.stop("feed") == 0
        assert "Traceback" not in pipeline.output("feed")


def test_a_missing_permission_is_named(kube, pipeline):
    kube.request("POST", "/api/v1/namespaces/ml/serviceaccounts", {"metadata": {"name": "nobody"}})
    done = pipeline.command("feed", "kubernetes", "--kubeconfig", kube.kubeconfig_of("ml", "nobody"))
    assert done.returncode == 2
    assert done.stderr.startswith("schedbus: no permission to list configmaps (yunikorn-configs in namespace yunikorn)")
    assert len(done.stderr.splitlines()) == 1


def test_the_service_account_lists_in_pages_and_the_manifests_are_accepted(kube, monkeypatch, tmp_path):
    assert "Warning" not in kube.kubectl("apply", "--validate=strict", "-f", ROOT / "deploy")
    (tmp_path / "token").write_text(kube.token_of("schedbus", "schedbus-feed"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(kube.authority))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(kube.port))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(api_server, "PAGE_SIZE", 2)
    for name in ("n1", "n2", "n3"):
        add_node(kube, name, cpu=1)

    async def pages():
        async with open_api_server(Credentials()) as server:
            return [items async for items, _ in server.pages(Resource("Node", "nodes"))]

    assert [[node["metadata"]["name"] for node in page] for page in asyncio.run(pages())] == [["n1", "n2"], ["n3"]]


@pytest.mark.skipif(not shutil.which("kcat"), reason="needs kcat on PATH")
def test_kubectl_into_kcat_as_the_manual_has_it(kube, pipeline):
    set_queues(kube, [{"name": "adhoc"}])
    add_node(kube, "n1", cpu=4)
    assert pipeline.command("run", "--until-idle").returncode == 0  # It creates the topics.
    pipeline.start_service()
    (script,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
    script = script.replace("127.0.0.1:9092", pipeline.bootstrap).replace("schedbus.$1", f"{pipeline.prefix}.$1")
    assert pipeline.bootstrap in script
    pipeline.start("shell", "env", f"KUBECONFIG={kube.admin_kubeconfig}", "bash", "-c", f"{script}wait")
    pipeline.decision(type="config.verdict", outcome="applied")
    add_pod(kube, "job", "job", "root.adhoc", 2)
    assert pipeline.decision(type="placement.verdict", pod="ml/job", outcome="placed")["node"] == "n1"
    assert pipeline.records("dead-letters") == []
