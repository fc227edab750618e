"""Events as other people's producers write them."""

import json

import pytest

from consumers.recordings.reading import read_events
from schemas.decoding import decode_event
from tests.placement.builders import cluster_of, node, placed, pod, request
from tests.support.cluster import only

ASKED = {"type": "allocation.requested", "id": "r", "app": "A", "resources": {"cpu": 1}}


def decoded(event):
    return decode_event(json.dumps(event).encode())


def config_map(**settings):
    data = {f"schedbus.{name}": value for name, value in settings.items()}
    return {"kind": "ConfigMap", "metadata": {"name": "yunikorn-configs"}, "data": data}


@pytest.mark.parametrize(
    "event",
    [
        ASKED,
        {"type": "allocation.bound", "id": "r", "node": "n"},
        {"type": "node.updated", "node": "n", "resources": {}},
    ],
    ids=lambda event: event["type"],
)
def test_null_counts_as_left_out(event):
    plain = decoded(event)
    assert plain.type == event["type"]
    assert decoded(dict.fromkeys(type(plain).model_fields) | event) == plain


def test_a_null_setting_has_its_default():
    (verdict,) = cluster_of().send(config_map(hold_timeout=None, preemption=None))
    assert verdict["outcome"] == "applied"


@pytest.mark.parametrize("names", ["my-own, other", '["other", "my-own"]', "[other, my-own]", "- other\n- my-own\n"])
def test_scheduler_names_in_a_config_map_may_be_any_kind_of_list(names):
    cluster = cluster_of(config_map(scheduler_names=names), node("n"))
    assert placed(cluster.send(pod("p", schedulerName="my-own"), pod("q", schedulerName="my"))) == {"p": "n"}


def test_a_date_before_1970_leaves_the_clock_alone():
    (verdict,) = only(cluster_of(node("n")).send({**ASKED, "time": "0001-01-01T00:00:00Z"}), "placement.verdict")
    assert verdict["time"] == "1970-01-01T00:00:00.000Z"


def test_a_listing_drops_a_binding_that_still_waits_for_its_request():
    listed, gone = ({"type": "allocation.bound", "id": name, "node": "n"} for name in ("listed", "gone"))
    start, finish = ({"type": f"sync.{end}", "kind": "allocations"} for end in ("started", "finished"))
    cluster = cluster_of(node("n"), listed, gone, start, listed, finish)
    assert placed(cluster.send(request("listed"), request("gone"))) == {"gone": "n"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("junk", "not valid JSON: expected value at byte 1"),
        ('{"type": "snapshot"}', "type: 'snapshot' is not one of"),
        (json.dumps({**ASKED, "resources": None}), "resources: Field required"),
        (json.dumps({**ASKED, "resources": {"cpu": 2**62}}), "64-bit integer of thousandths"),
        ('{"type": "config.changed", "format": "yarn", "content": []}', "content: Input should be the file's text,"),
    ],
)
def test_a_dead_letter_names_its_fault_once(tmp_path, line, message):
    (tmp_path / "events").write_text(f"{json.dumps(ASKED)}\n{line}\n")
    _, bad = read_events([tmp_path / "events"])
    assert message in bad.message and ";" not in bad.message
