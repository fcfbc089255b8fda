import csv
import io
from pathlib import Path

import polars as pl
import pytest

import htekit

FIXTURES = Path(__file__).parents[1] / "fixtures" / "data"
PATIENTS = 'id,age,note,sex\n007,70.50," a, b ",FEMALE\n002,NA,1e5,Male\n001,45,-3,\n'


@pytest.fixture(scope="module")
def model():
    roles = {"outcome": "death", "treatment": "arm", "control": "placebo"}
    trial = htekit.load_trial(htekit.example_trial(n=800), **roles, covariates=["age", "sex"])
    return htekit.fit(trial, "linear")


@pytest.fixture
def predict(command, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")

    def predict(*options, patients=PATIENTS):
        Path("new.csv").write_text(patients)
        return command("predict", "model.json", "new.csv", *options)

    return predict


def test_predict_keeps_the_cells_and_their_order(predict, model):
    code, out, err = predict()
    given, written = (list(csv.reader(io.StringIO(text))) for text in (PATIENTS, out))
    assert code == 0 and [row[:4] for row in written] == given
    expected = model.predict({"age": [70.5, None, 45], "sex": ["female", "male", None]})
    assert pl.read_csv(out.encode()).select(expected.columns).equals(expected)
    assert "Missing age: 1 of 3" in err and "Missing sex: 1 of 3" in err


def test_predict_keeps_the_notation_and_an_earlier_benefit(predict):
    _, out, err = predict(patients="age;sex;benefit\n70,5;male;mine\n")
    (row,) = csv.DictReader(io.StringIO(out), delimiter=";")
    assert (row["age"], row["benefit"]) == ("70,5", "mine")
    assert row["htekit_risk_control"].startswith("0,") and "htekit_" in err


def test_predict_replaces_only_its_own_unchanged_output(predict):
    Path("link.csv").hardlink_to("model.json")
    Path("mine.csv").write_text("age,benefit\n1,2\n")
    for name in ("new.csv", "link.csv", "mine.csv"):
        code, _, err = predict("--out", name)
        assert code == 2 and name in err
    assert Path("mine.csv").read_text() == "age,benefit\n1,2\n"

    assert predict("--out", "out.csv")[0] == 0
    assert predict("--out", "out.csv", patients="age,sex\n50,male\n")[0] == 0
    written = Path("out.csv").read_text()
    code, _, err = predict("--out", "out.csv", patients="age,sex\n50,unsure\n")
    assert code == 2 and "'unsure' in row 2" in err and Path("out.csv").read_text() == written
    Path("out.csv").write_text(written + "edited")
    assert predict("--out", "out.csv")[0] == 2


def test_predict_from_sas_to_csv_and_parquet(predict, command):
    source = FIXTURES / "trial.sas7bdat"
    assert command("predict", "model.json", source)[1].splitlines()[1].startswith("001,Placebo,0,")
    assert command("predict", "model.json", source, "--out", "out.parquet")[0] == 0
    assert pl.read_parquet("out.parquet")["benefit"].count() == 40


def test_example(command, tmp_path):
    path = tmp_path / "trial.csv"
    for seed in (1, 2):
        code, out, _ = command("example", "--out", path, "--n", 50, "--seed", seed)
        assert code == 0 and "simulated" in out
        assert pl.read_csv(path).equals(htekit.example_trial(n=50, seed=seed))
    path.write_text("mine")
    assert command("example", path)[0] == 2 and path.read_text() == "mine"
