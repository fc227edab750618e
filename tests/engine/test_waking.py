"""The array operations that narrow down who goes next must agree with putting every group in order."""

import random

import pytest

from pipeline.state.backlog import Backlog
from tests.placement.builders import fact, node, placed, queue, request, running, yunikorn
from tests.support.cluster import Cluster


def crowded_cluster(seed):
    rng = random.Random(seed)
    leaves = [f"root.{parent}.{leaf}" for parent in "abc" for leaf in "xyz"] + ["root.d", "root.e"]
    parents = [
        queue(name, *(queue(leaf, guaranteed=rng.choice([None, 2, 4])) for leaf in "xyz"), guaranteed=guaranteed)
        for name, guaranteed in zip("abc", (12, 12, None), strict=True)
    ]
    yield yunikorn(*parents, queue("d", guaranteed=4), queue("e"))
    yield from (node(f"n{index}", 8) for index in range(6))
    for index in range(24):
        leaf = rng.choice(leaves)
        yield running(f"r{index}", f"n{index // 4}", 2, app=leaf, queue=leaf)
    for index in range(60):
        leaf = rng.choice(leaves)
        yield request(f"w{index}", rng.randint(1, 3), app=leaf, queue=leaf, priority=rng.randint(0, 2))
    yield from (fact("released", f"r{index}") for index in rng.sample(range(24), 24))


@pytest.mark.parametrize("seed", range(20))
def test_the_first_group_is_the_one_that_the_full_order_gives(seed, monkeypatch):
    quick = Cluster(checked=False).send(*crowded_cluster(seed))
    monkeypatch.setattr(Backlog, "heads", lambda backlog, slots, shares_of: backlog.at(slots))
    assert Cluster(checked=False).send(*crowded_cluster(seed)) == quick
    assert len(placed(quick)) > 15
