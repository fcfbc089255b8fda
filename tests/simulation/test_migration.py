"""A folder of format 1 opens whole, and no kill loses a row of it or of format 2."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from htekit import InputError, load_results, simulate
from htekit.simulation import open_run
from simulation.sweep_support import contents

RELEASED = Path(__file__).parents[1] / "fixtures" / "released" / "0.1.0" / "run"
CATALOG = pl.read_parquet(RELEASED / "scenarios.parquet")
SCENARIOS = CATALOG.drop("htekit:key", "htekit:published")
# The release's own results, named by key and not by id.
ROWS = (
    pl.read_parquet(RELEASED / "results.parquet")
    .join(CATALOG.select("scenario", scenario_key="htekit:key"), on="scenario")
    .drop("scenario")
)
EXCHANGED = pl.col("scenario").reverse()


def resume(folder, scenarios=SCENARIOS, replications=6, methods=("linear", "lasso")):
    return simulate(scenarios, replications=replications, methods=methods, out=folder, report=False)


def assert_whole(folder):
    run = open_run(folder)
    for rows in (run.load(), run.scan().collect()):
        old = rows.filter(pl.col("replication") < 6, pl.col("method") != "constant")
        assert_frame_equal(old.select(ROWS.columns), ROWS, check_row_order=False)


def released(tmp_path, *without, ids=None):
    """The release's folder less some files. A command that gave it new `ids` has been stopped."""
    folder = tmp_path / "run"
    shutil.copytree(RELEASED, folder, ignore=shutil.ignore_patterns(*without))
    if ids is not None:
        CATALOG.with_columns(ids).write_parquet(folder / "scenarios.parquet")
    return folder


@pytest.mark.parametrize(
    ("without", "ids"),
    [
        ([], None),
        (["pieces"], None),
        (["*.arrow", "summary.csv"], None),
        (["results.parquet"], None),
        ([], EXCHANGED),
        (["summary.csv"], EXCHANGED),
        ([], pl.col("scenario") + 1),
    ],
)
def test_format_1_opens_whole_and_migrates(tmp_path, computed, without, ids):
    folder = released(tmp_path, *without, ids=ids)
    before = contents(folder)
    assert_whole(folder)
    assert contents(folder) == before

    resume(folder, SCENARIOS.head(1), 2, ["lasso"])
    assert not computed
    assert_whole(folder)
    assert json.loads((folder / "run.json").read_bytes())["format_version"] == 2
    assert not (folder / "pieces").exists()
    assert pl.read_parquet(folder / "results.parquet").equals(load_results(folder))


@pytest.mark.parametrize("ids", [EXCHANGED, pl.col("scenario") + 1])
def test_results_whose_ids_have_moved_are_never_given_to_another_scenario(tmp_path, ids):
    folder = released(tmp_path, "pieces", ids=ids)
    with pytest.raises(InputError, match=r"results\.parquet"):
        load_results(folder)
    with pytest.warns(UserWarning, match="set aside"):
        resume(folder)
    [aside] = folder.glob("*.damaged")
    assert aside.read_bytes() == (RELEASED / "results.parquet").read_bytes()


def test_a_refused_command_does_not_migrate(tmp_path):
    folder = released(tmp_path)
    before = contents(folder)
    with pytest.raises(InputError, match="the seed 0, not 1"):
        simulate(SCENARIOS, seed=1, out=folder)
    assert contents(folder) == before


@pytest.mark.parametrize("start", ["format 1", "format 1 without pieces", "format 2"])
def test_a_kill_at_any_step_loses_nothing(tmp_path, monkeypatch, start):
    folder = released(tmp_path, *["pieces"] * start.endswith("pieces"))
    if start == "format 2":
        resume(folder)
    # A copy of the folder before each change to it is what a kill at that moment would leave.
    killed = []

    def after_a_copy(change):
        def changed(path, *arguments, **options):
            if path.exists() and not (change is Path.unlink and path.suffix == ".part"):
                killed.append(shutil.copytree(folder, tmp_path / str(len(killed))))
            return change(path, *arguments, **options)

        return changed

    command = SCENARIOS.with_columns(EXCHANGED), 7, ["linear", "constant"]
    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        resume(folder, *command)
    assert len(killed) > 10
    for left in killed:
        assert_whole(left)
        resume(left, *command)
        assert pl.read_parquet(left / "results.parquet").equals(load_results(folder))
        assert {path.name for path in left.iterdir()} == {path.name for path in folder.iterdir()}
