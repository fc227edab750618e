"""Placeholders stay genuine when their owner goes, however it goes."""

import pytest

from tests.placeholders.pods import driver, flags, placeholder
from tests.placement.builders import node
from tests.support.cluster import Cluster

START, FINISH = ({"type": f"sync.{end}", "kind": "pods"} for end in ("started", "finished"))


@pytest.mark.parametrize("restoring", [False, True])
@pytest.mark.parametrize(
    "ending", [[START, placeholder("p1"), FINISH], [{"type": "node.removed", "node": "n"}]], ids=["sync", "node"]
)
def test_a_later_placeholder_is_genuine_too(ending, restoring):
    cluster = Cluster(restoring=restoring)
    cluster.send(node("n"), driver(nodeName="n"), placeholder("p1"), *ending)
    assert flags(cluster.send(placeholder("p2"))) == ["p2 placeholder"]
