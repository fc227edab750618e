import pytest

from tests.support.scenarios import FILES, run_scenario


@pytest.mark.parametrize("restoring", [False, True], ids=["running", "restored"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_scenario(path, restoring):
    run_scenario(path, restoring=restoring)
