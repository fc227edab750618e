"""Clusters too large for an exact search, on which the obvious plan must still be found."""

from tests.preemption.stage import Stage, queue, story, victims, yunikorn


def packed(queues, leaves, slots=30):
    """A node for each leaf named, full of its allocations of 1. The last node is the newest."""
    stage = Stage(yunikorn(queues | {"owed": queue(999)}), {}, checked=False)
    for number, leaf in enumerate(leaves):
        stage.node(f"n{number}", slots)
        for slot in range(slots):
            stage.run(f"{number}-{slot}", leaf, 1, f"n{number}", app=leaf, preemptible=leaf != "precious")
    return stage


def test_nodes_whose_queue_can_spare_too_little_do_not_use_up_the_search():
    stage = packed({"a": queue(), "tight": queue(597)}, ["a", *["tight"] * 20])
    stage.ask("r", "owed", 4)
    assert story(stage.advance(30)) == ["evict 0-26 0-27 0-28 0-29 for r"]


def test_it_is_known_when_no_queue_can_spare_enough():
    stage = packed({"tight": queue(2997)}, ["tight"] * 100)
    stage.ask("r", "owed", 4)
    assert story(stage.advance(30)) == ["declined r no_victims"]


def test_a_large_gang_empties_the_cheap_nodes_before_it_touches_the_dear_ones():
    stage = packed({"a": queue(), "precious": queue()}, ["a", "a", *["precious"] * 8], slots=10)
    for number in range(20):
        stage.ask(f"g{number}", "owed", 1, gang={"id": "g", "size": 20})
    assert victims(stage.advance(30)) == [sorted(f"{node}-{slot}" for node in (0, 1) for slot in range(10))]
