from tests.recordings.replaying import REPOSITORY, replay
from tests.support.cluster import only


def test_the_recorded_watch_evicts_one_notebook():
    run = replay(*sorted((REPOSITORY / "tests" / "data" / "watch").glob("*.json")), "--advance", "60s")
    [decision] = only(run.decisions, "preemption.decision")
    assert run.returncode == 0
    assert [victim["pod"].partition("/")[2] for victim in decision["victims"]] == ["notebook-2"]
