"""How a pod's app, task groups and gang parameters are read."""

import json

import pytest

from schemas.task_groups import parse_gang_parameters
from tests.placeholders.pods import driver, groups, member
from tests.placement.builders import cluster_of, kubernetes_node, pod, said
from tests.support.cluster import only

YK = "yunikorn.apache.org/"
GROUP = {"name": "w", "minMember": 2, "minResource": {}}


@pytest.mark.parametrize(
    ("labels", "annotations", "app", "queue"),
    [
        ({f"{YK}app-id": "a", f"{YK}queue": "x"}, {f"{YK}app-id": "b", f"{YK}queue": "y"}, "a", "root.x"),
        (
            {"applicationId": "c", "queue": "z", f"{YK}queue": ""},
            {f"{YK}app-id": "b", f"{YK}queue": "y"},
            "b",
            "root.y",
        ),
        ({"applicationId": "c", "spark-app-selector": "d", "queue": "z"}, {}, "c", "root.z"),
        ({"spark-app-selector": "d"}, {f"{YK}user.info": "xyzxyz"}, "d", "root.ns"),
        ({"applicationId": "e-uniqueautogen"}, {}, "e-p", "root.ns"),
        ({}, {}, "yunikorn-ns-autogen", "root.ns"),
    ],
)
def test_the_app_and_queue_of_a_pod(labels, annotations, app, queue):
    (mapped,) = only(cluster_of().send(pod("p", labels=labels, metadata={"annotations": annotations})), "queue.verdict")
    assert (mapped["app"], mapped["queue"]) == (app, queue)


@pytest.mark.parametrize(
    ("text", "seconds", "hard"),
    [
        ("", 900, False),
        ("unknown=1 gangSchedulingStyle=Hard  placeholderTimeoutInSeconds=50", 50, True),
        ("placeholderTimeoutInSeconds=50 gangSchedulingStyle=Hard=Soft", 50, False),
        ("placeholderTimeoutInSeconds=oneSecond gangSchedulingStyle=abc", 900, False),
        ("placeholderTimeoutInSeconds=0 gangSchedulingStyle=hard", 900, False),
        ("placeholderTimeoutInSeconds=-5", 900, False),
        ("placeholderTimeoutInSeconds=9223372036854775807", 10**9, False),
    ],
)
def test_gang_parameters(text, seconds, hard):
    assert parse_gang_parameters(text) == (seconds * 1000, hard)


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (7, "JSON object"),
        (GROUP | {"name": ""}, "needs a name"),
        (GROUP | {"minMember": 0}, "minMember"),
        (GROUP | {"minMember": "2"}, "minMember"),
        ({"name": "x", "minMember": 1}, "minResource"),
        (GROUP | {"minResource": {"cpu": "-1"}}, "minResource"),
        (GROUP | {"minResource": {"pods": 1}}, "may not name pods"),
        (GROUP | {"minResource": {"cpu": 1, "vcore": 1}}, "minResource"),
        (GROUP | {"minResource": {"memory": "7Ei"}}, "64-bit"),
    ],
)
def test_one_bad_group_voids_the_list_and_the_app_runs_as_no_gang(bad, named):
    decisions = cluster_of(kubernetes_node("n")).send(member("w", defines=json.dumps([GROUP, bad])))
    (notice,) = only(decisions, "notice", reason="bad_task_groups")
    assert named in notice["details"]["error"] and said(decisions) == ["w placed n"]


def test_keys_match_in_any_case_and_the_first_definitions_stand():
    shouted = json.dumps([{key.upper(): value for key, value in GROUP.items()} | {"unknown": 1}])
    cluster = cluster_of(kubernetes_node("n"), driver(defines=shouted))
    decisions = cluster.send(member("x", group="x", defines=groups(x=1)), member("w"))
    assert said(decisions) == ["x placed n", "w waiting awaiting_placeholders"]


def test_a_gang_above_the_limit_is_a_dead_letter():
    cluster = cluster_of(driver(defines=groups(a=5000, b=5000)))
    (letter,) = cluster.send(driver("other", defines=groups(a=5000, b=5001)))
    assert "10000 members" in letter["message"]
