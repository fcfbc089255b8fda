import datetime
import errno
import json
import os
import re
import shutil
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import htekit
from htekit import InputError, _core, load_results, simulate, summarize
from htekit.simulation import Custom, _folder, _results, _run, _saved, open_run, write_report
from simulation.sweep_support import METHODS, contents, pieces, small


def run(scenarios, out=None, replications=4, **options):
    options = {"methods": METHODS, "report": False} | options
    return simulate(scenarios, replications=replications, out=out, **options)


def published(folder):
    return pl.read_parquet(folder / "results.parquet")


def unfinished(scenarios, out, replications=4, **options):
    """Run a command that is stopped when all its rows are in pieces."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TypeError, match="not callable"):
        patch.setattr(_folder.Writer, "finish", None)
        run(scenarios, out, replications, **options)


@pytest.mark.parametrize("chunk_rows", [7, 30, 10_000])
def test_a_folder_holds_what_memory_does(tmp_path, monkeypatch, chunk_rows):
    monkeypatch.setattr(_run, "_CHUNK_ROWS", chunk_rows)
    scenarios = small(217, 361, 397).reverse().with_columns(note=pl.lit("=1+1"))
    expected = run(scenarios)
    assert run(scenarios, tmp_path).equals(expected)
    assert published(tmp_path).equals(expected)
    assert load_results(tmp_path).equals(expected)
    assert not (tmp_path / "pieces").exists()
    opened = open_run(tmp_path)
    assert_frame_equal(opened.scan().collect(), expected, check_row_order=False)
    assert opened.scenarios.equals(scenarios)
    assert opened.settings["builds"][0]["htekit"] == htekit.__version__
    summary = summarize(expected, scenarios)
    written = pl.read_csv(tmp_path / "summary.csv", schema=summary.schema)
    assert written.equals(summary.with_columns(note=pl.lit("'=1+1")))


def test_more_replications_and_scenarios_redo_nothing(tmp_path, computed):
    run(small(361).with_columns(scenario=1), tmp_path, 3)
    longer = small(217, 361).with_columns(scenario=pl.Series([1, 2]))
    resumed = run(longer, tmp_path, 5, methods=METHODS[::-1])
    assert len(computed) == len(set(computed)) == 10
    assert resumed.equals(run(longer, None, 5, methods=METHODS[::-1]))
    assert published(tmp_path).equals(resumed)


def test_a_finished_run_gains_a_method(tmp_path, fitted):
    run(small(217, 361), tmp_path, 3)
    options = {"methods": ["rcs3", "linear"], "report": True}
    gained = run(small(217, 397), tmp_path, 4, **options)
    assert len(fitted) == len(set(fitted)) == 2 * 3 * 3 + (4 + 1) + 2 * 4
    assert gained.equals(run(small(217, 397), None, 4, **options))

    whole = run(small(217, 361, 397), None, 4, methods=[*METHODS, "rcs3"])
    row = ["scenario", "replication", "method"]
    asked = pl.concat([run(small(217, 361), None, 3), gained])
    assert published(tmp_path).equals(whole.join(asked, on=row, how="semi", maintain_order="left"))
    assert load_results(tmp_path).equals(published(tmp_path))
    assert "rcs3" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_prints_the_methods_that_it_lists(tmp_path, command):
    study = ["simulate", "base-case", "--scenarios", 217, "--replications", 2, "--no-report"]
    command(*study, "--methods", "rcs3", "--out", tmp_path)
    _, output, _ = command(*study, "--methods", "rcs4", "--out", tmp_path)
    assert output == command(*study, "--methods", "rcs4")[1]
    assert load_results(tmp_path)["method"].to_list() == ["rcs3", "rcs4"] * 2


@given(st.lists(st.sets(st.integers(0, 12)), min_size=3, max_size=3), st.integers(1, 14))
def test_what_is_missing_is_known_for_each_method(held, count):
    rows = [("key", r, method) for method, each in zip("abc", held, strict=True) for r in each]
    schema = {
        name: _results.row_schema([])[name] for name in (_results.KEY, "replication", "method")
    }
    frame = pl.DataFrame(rows, schema, orient="row").with_columns(selected=pl.lit(None, pl.String))
    manifest = {"salt": "", "checksums": [None], "metrics": []}
    with tempfile.TemporaryDirectory() as folder:
        _saved.Saved(Path(folder), manifest, None).add([frame])
        missing = _saved.Saved(Path(folder), manifest, None).missing("key", "abc", count)
    found = [
        (r, lacking)
        for lacking, each in missing.items()
        for gap in _saved.ranges(each)
        for r in gap
    ]
    lacks = {r: tuple(m for m in "abc" if ("key", r, m) not in rows) for r in range(count)}
    assert sorted(found) == [(r, lacking) for r, lacking in lacks.items() if lacking]


def test_a_resume_with_nothing_to_do_rewrites_only_what_is_out_of_date(tmp_path):
    def rewritten(scenarios, **options):
        files = [tmp_path / name for name in ("results.parquet", "summary.csv", "report.html")]
        for file in filter(Path.exists, files):
            os.utime(file, (0, 0))
        run(scenarios, tmp_path, **options)
        return [file.stem for file in files if file.exists() and file.stat().st_mtime]

    assert rewritten(small()) == ["results", "summary"]
    assert rewritten(small(), report=True) == ["report"]
    assert rewritten(small(), report=True, replications=2, methods=["linear"]) == []
    relabelled = small().with_columns(note=pl.lit("new"))
    assert rewritten(relabelled) == ["results", "summary"]
    assert rewritten(relabelled, report=True) == ["report"]
    (tmp_path / "summary.csv").unlink()
    assert "summary" in rewritten(relabelled)


@pytest.mark.parametrize("begin", [run, unfinished])
def test_an_open_run_follows_its_rows_when_they_move(tmp_path, begin):
    begin(small(217, 361), tmp_path)
    first, second = open_run(tmp_path), open_run(tmp_path)
    run(small(217, 361).with_columns(scenario=pl.Series([361, 217])), tmp_path, 6, methods=["rcs3"])
    assert first.load().equals(run(small(217, 361)))
    assert_frame_equal(second.scan().collect(), run(small(217, 361)), check_row_order=False)


def test_a_shorter_command_loses_nothing(tmp_path):
    whole = run(small(217, 361), tmp_path, 5)
    assert run(small(361), tmp_path, 2).equals(run(small(361), None, 2))
    assert published(tmp_path).equals(whole)

    # Another scenario takes the id of a saved one, which moves to a free id.
    newcomer = run(small(397).with_columns(scenario=217).drop("shape"), tmp_path, 2)
    moved = whole.with_columns(pl.col("scenario").replace(217, 362))
    expected = pl.concat([newcomer, moved]).sort("scenario", maintain_order=True)
    assert published(tmp_path).equals(expected)
    assert open_run(tmp_path).scenarios.filter(scenario=362)["shape"].item() == "constant"


def test_a_folder_opens_after_a_metric_is_added(tmp_path, monkeypatch):
    before = simulate(small(), methods=METHODS, replications=2, out=tmp_path)
    wider = [*_results.numeric_columns(["default"]), "newer"]
    monkeypatch.setattr(_results, "numeric_columns", lambda metrics: wider)
    expected = before.insert_column(-1, pl.Series("newer", [None] * len(before), pl.Float64))
    assert_frame_equal(load_results(tmp_path), expected)
    assert_frame_equal(open_run(tmp_path).scan().collect(), expected, check_row_order=False)


def test_a_label_may_change_its_type(tmp_path):
    run(small(217).with_columns(batch=True), tmp_path, 1)
    run(small(361).with_columns(batch=datetime.date(2020, 1, 2)), tmp_path, 1)
    assert open_run(tmp_path).scenarios["batch"].to_list() == ["2020-01-02", "true"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "the seed 0, not 1"),
        ({"population": "sampled"}, "the population 'expected', not 'sampled'"),
        ({"methods": [Custom("linear", print)]}, "the method 'linear' was another"),
        ({}, "of numerics version"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(tmp_path, monkeypatch, options, message):
    run(small(217), tmp_path, 1)
    before = contents(tmp_path)
    if not options:
        monkeypatch.setattr(_core, "NUMERICS_VERSION", _core.NUMERICS_VERSION + 1)
    with pytest.raises(InputError, match=message):
        run(small(), tmp_path, **options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("summary.csv", "mine", "no run of htekit"),
        ("run.json", "[1, 2", "is not htekit's"),
        ("run.json", '{"format": "htekit run", "format_version": 1}', "is damaged"),
        ("run.json", json.dumps({"format": "htekit run", "format_version": 3}), "format version 3"),
    ],
)
def test_a_foreign_folder_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        run(small(), tmp_path)
    with pytest.raises(InputError, match="is a file"):
        run(small(), tmp_path / name)
    with pytest.raises(InputError):
        load_results(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


DAMAGE = [lambda b: b[:100], lambda b: b"", lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]]


@pytest.mark.usefixtures("smallest_batches")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_piece_is_recomputed(tmp_path, computed, damage):
    expected = run(small())
    unfinished(small(), tmp_path, threads=1)
    piece = min(pieces(tmp_path))
    lost = pl.read_ipc(piece.read_bytes()).height
    piece.write_bytes(damage(piece.read_bytes()))
    with pytest.warns(UserWarning, match="1 damaged piece"):
        assert load_results(tmp_path).height == expected.height - lost
    computed.clear()
    with pytest.warns(UserWarning, match="computed again"):
        assert run(small(), tmp_path).equals(expected)
    assert len(computed) * len(METHODS) == lost
    assert load_results(tmp_path).equals(expected)


@pytest.mark.parametrize("damage", [*DAMAGE, None])
def test_damaged_or_deleted_results_are_never_passed_over(tmp_path, damage):
    expected = run(small(), tmp_path)
    file = tmp_path / "results.parquet"
    left = [damage(file.read_bytes())] if damage else []
    file.write_bytes(*left) if left else file.unlink()
    with pytest.raises(InputError, match=r"results\.parquet is missing, or is not the file"):
        load_results(tmp_path)
    with pytest.warns(UserWarning, match="computed again"):
        assert run(small(), tmp_path).equals(expected)
    assert [aside.read_bytes() for aside in tmp_path.glob("*.damaged")] == left
    assert load_results(tmp_path).equals(expected)


def test_pieces_that_go_while_a_command_runs_are_missed(tmp_path, monkeypatch):
    earlier = run(small(), tmp_path, 2)
    finish = _folder.Writer.finish

    def without_pieces(writer, report):
        shutil.rmtree(tmp_path / "pieces")
        return finish(writer, report=report)

    monkeypatch.setattr(_folder.Writer, "finish", without_pieces)
    with pytest.raises(InputError, match="Saved rows have been removed"):
        run(small(), tmp_path)
    assert published(tmp_path).equals(earlier)


def test_rows_outlive_the_list_of_scenarios(tmp_path, computed):
    expected = run(small(217, 361), tmp_path)
    (tmp_path / "scenarios.parquet").unlink()
    computed.clear()
    assert run(small(361), tmp_path).equals(expected.filter(scenario=361))
    assert run(small(217, 361), tmp_path).equals(expected)
    assert not computed
    assert not pieces(tmp_path)


@pytest.mark.parametrize("seed", [0, 1])
def test_pieces_of_another_run_never_count_twice_or_mix(tmp_path, seed):
    expected = run(small(217), tmp_path / "a")
    unfinished(small(217), tmp_path / "b", 6, seed=seed)
    shutil.copytree(tmp_path / "b/pieces", tmp_path / "a/pieces")
    with pytest.warns(UserWarning, match="set aside"):
        assert run(small(217), tmp_path / "a").equals(expected)
    assert published(tmp_path / "a").equals(expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_stale_lock_without_flock_is_named(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    run(small(), tmp_path, 2)
    lock = tmp_path / ".htekit.lock"
    lock.write_text("4242\nanother-node\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"without flock: remove {re.escape(str(lock))}"):
        run(small(), tmp_path)
    lock.unlink()
    assert run(small(), tmp_path).equals(run(small()))


@pytest.mark.usefixtures("smallest_batches")
def test_a_full_disk_keeps_what_was_saved(tmp_path, monkeypatch, computed):
    expected = run(small(), None, 10)
    write_bytes = Path.write_bytes

    def until_full(path, content):
        if len(pieces(tmp_path)) < 3:
            return write_bytes(path, content)
        write_bytes(path, content[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        with pytest.raises(OSError, match=r"No space left.*the same command"):
            run(small(), tmp_path, 10, threads=1)
    partial = load_results(tmp_path)
    assert partial.equals(expected.join(partial, on=partial.columns[:3], how="semi"))
    assert 0 < partial.height < expected.height
    assert run(small(), tmp_path, 10).equals(expected)


def test_resampled_patients_stay_out_of_the_folder(tmp_path):
    patients = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), schema=["a", "b"])
    scenarios = htekit.scenarios.grid(n=300, resampled=patients)
    assert run(scenarios, tmp_path, resampled=patients).equals(run(scenarios, resampled=patients))
    run(small(217), tmp_path)
    truths = [htekit.scenarios.truth(scenarios, patients), htekit.scenarios.truth(small(217))]
    assert open_run(tmp_path).truth.equals(pl.concat(truths))
    assert "<html" in write_report(tmp_path).read_text(encoding="utf-8")
    value = patients["a"].to_numpy()[:1].tobytes()
    assert not any(value in content for content in contents(tmp_path).values())


def test_nothing_in_the_folder_gives_a_patient_away(tmp_path):
    rng = np.random.default_rng(0)
    patients = pl.DataFrame({"id": rng.permutation(200) + 777_000, "age": rng.normal(60, 9, 200)})

    def quotes_a_row(trial):
        raise ValueError(f"Expected a matrix, got {trial.x[0].tolist()}")

    scenarios = htekit.scenarios.grid(n=300, resampled=patients)
    with pytest.warns(UserWarning, match=r"got \[#\.#, #\.#\]"):
        run(scenarios, tmp_path, 3, methods=[quotes_a_row], resampled=patients, report=True)
    reasons = load_results(tmp_path)["reason"].unique().to_list()
    assert reasons == ["ValueError: Expected a matrix, got [#.#, #.#]"]

    saved = open_run(tmp_path)
    row = saved.scenarios.row(0, named=True)
    logits = row["intercept"] + patients.to_numpy() @ [c["coef"] for c in row["covariates"]]
    control, treated = (1 / (1 + np.exp(-logits - shift)) for shift in (0, row["g0"]))
    own = {"baseline_risk": control, "benefit": control - treated}
    for name, values in (own | {"benefit_quantile": own["benefit"]}).items():
        assert np.abs(saved.truth[name].to_numpy()[:, None] - values).min() > 1e-9
    middle = saved.truth.filter(pl.col("quantile").is_between(0.1, 0.9))
    expected = np.quantile(control, middle["quantile"])
    np.testing.assert_allclose(middle["baseline_risk"], expected, atol=0.015)


def test_ctrl_c_while_publishing_keeps_the_earlier_files(tmp_path, monkeypatch):
    earlier = run(small(), tmp_path, replications=4)
    threads = []
    write = _folder._csv

    def interrupted(frame):
        threads.append(threading.current_thread())
        if len(threads) == 2:
            raise KeyboardInterrupt
        return write(frame)

    monkeypatch.setattr(_run, "_CHUNK_ROWS", 9)
    monkeypatch.setattr(_folder, "_csv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(small(), tmp_path, replications=6)
    assert set(threads) == {threading.current_thread()}
    assert pl.read_parquet(tmp_path / "results.parquet").equals(earlier)
    assert not list(tmp_path.glob("*.part"))


def test_a_summary_that_another_program_holds_open(tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(draft, target):
        if target.name == "summary.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        with pytest.raises(OSError, match="close its files"):
            run(small(), tmp_path)
    assert run(small(), tmp_path).equals(run(small()))
