import json

import yaml

from tests.recordings.builders import lines, names, node, node_event, pod, request

CONFIG = {"type": "config.changed", "format": "yunikorn", "content": ""}
CONFIG_MAP = {
    "kind": "ConfigMap",
    "metadata": {"name": "yunikorn-configs", "creationTimestamp": "2026-01-01T00:00:00Z"},
}


def listing(*items):
    return json.dumps({"kind": "List", "items": items})


def test_time_is_the_events_own_then_the_objects_then_the_clusters_clock(read):
    created = "1970-01-01T00:00:07Z"
    stamped = {"type": "ADDED", "object": pod("p", created), "time": 5}
    events = read(
        lines(request("a"), stamped, pod("q", created), request("b", time=1), request("c"), request("d", cluster="x"))
    )
    assert [event.time for event in events] == [0, 5, 7000, 1, 7000, 0]
    assert [event.cluster for event in events] == ["default"] * 5 + ["x"]


def test_the_default_cluster_can_be_named(read):
    assert [event.cluster for event in read(lines(request("a"), request("b", cluster="x")), cluster="y")] == ["y", "x"]


def test_files_merge_by_time_and_keep_their_own_order(read):
    first = lines(request("a", time=10), request("b"), request("c", time=2), request("f", time=30))
    second = lines(request("0", time=5), request("d", time=20), request("e"))
    assert names(read(first, second)) == list("0abcdef")


def test_ties_go_to_config_then_nodes_then_pods_then_allocations(read):
    files = [lines(request("r")), lines(pod("p")), lines(node_event("n")), lines(CONFIG), lines(request("s"))]
    assert names(read(*files)) == ["config.changed", "n", "p", "r", "s"]


def test_another_clusters_events_do_not_change_a_clusters_order(read):
    first = lines(request("far", cluster="x", time=100), request("a", time=1), request("c", time=9))
    events = read(first, lines(request("b", time=5), request("d", time=200)))
    assert names(event for event in events if event.cluster == "default") == list("abcd")


def test_lists_and_a_config_map_go_first_inside_one_sync(read):
    events = read(
        lines(request("r")), listing(pod("p", "2026-02-01T00:00:00Z")), yaml.safe_dump(CONFIG_MAP), listing(node("n"))
    )
    assert names(events) == ["sync.started", "n", "yunikorn-configs", "p", "sync.finished", "r"]


def test_a_watch_of_config_maps_is_merged_by_time(read):
    events = read(lines({"type": "ADDED", "object": CONFIG_MAP}), lines(request("r")))
    assert names(events) == ["r", "yunikorn-configs"]


def test_each_cluster_in_a_starting_state_has_its_own_sync(read):
    events = read(listing({**node("n"), "cluster": "x"}, node("m")), lines(request("r", cluster="y")))
    by_cluster = {name: names(event for event in events if event.cluster == name) for name in ("x", "default", "y")}
    assert by_cluster == {
        "x": ["sync.started", "n", "sync.finished"],
        "default": ["sync.started", "m", "sync.finished"],
        "y": ["r"],
    }


def test_a_bare_config_file_goes_first_inside_the_sync(read):
    queues = "# ours\npartitions:\n  - name: default\n    queues: [{name: root}]\n"
    for content, dialect in ((queues, "yunikorn"), ("<configuration></configuration>", "yarn")):
        events = read(lines(request("r")), listing(node("n")), content.encode("utf-16"))
        assert names(events) == ["sync.started", "config.changed", "n", "sync.finished", "r"]
        assert (events[1].format, events[1].content) == (dialect, content)
