import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tamcli
from tamcli.engine.modelfile import FORMAT
from tests.frames import daily, spec

DATA = daily(60, future=7)


@pytest.fixture
def path(tmp_path):
    tamcli.save_model(tamcli.fit(spec(), DATA), tmp_path / "model.tam")
    return tmp_path / "model.tam"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = manifest = json.loads(members["manifest.json"])
    change(members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, json.dumps(manifest) if content is manifest else content)


def test_a_saved_model_forecasts_the_same_and_saves_to_the_same_bytes(path):
    assert_frame_equal(tamcli.predict(path, DATA), tamcli.predict(tamcli.fit(spec(), DATA), DATA), check_exact=True)
    tamcli.save_model(tamcli.load_model(path), path.with_name("again.tam"))
    assert path.with_name("again.tam").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_file_of_each_released_format_forecasts_as_it_did(number):
    folder = Path(__file__).parent / "saved" / f"format{number}"
    forecast = tamcli.predict(folder / "model.tam", folder / "data.parquet")
    # Networks compute in float32, whose rounding differs between processors.
    assert_frame_equal(forecast, pl.read_csv(folder / "forecast.csv", schema=forecast.schema), rel_tol=1e-3)


def test_damage_anywhere_is_refused_or_harmless(path):
    rng, whole, expected, refused = random.Random(0), path.read_bytes(), tamcli.predict(path, DATA), 0
    for attempt in range(150):
        at = rng.randrange(len(whole))
        path.write_bytes(
            whole[:at] + (bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :] if attempt % 5 else b"")
        )
        try:
            assert_frame_equal(tamcli.predict(path, DATA), expected)
        except tamcli.ModelFileError as error:
            assert "fit" in str(error)
            refused += 1
    assert refused > 100


class Payload:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return self.folder.mkdir, ()


def test_a_pickled_array_is_never_unpickled(path):
    content = io.BytesIO()
    np.save(content, np.array([Payload(path.with_name("ran"))]), allow_pickle=True)
    rewrite(path, lambda members: members.update({"training/level.npy": content.getvalue()}))
    with pytest.raises(tamcli.ModelFileError, match="damaged"):
        tamcli.load_model(path)
    assert not path.with_name("ran").exists()


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda members: members["manifest.json"].update(format=99), tamcli.ModelFileError, "format 99.*Upgrade"),
        (lambda members: members.pop("learnt/0/coefficients.npy"), tamcli.ModelFileError, "damaged"),
        (lambda members: members["manifest.json"]["spec"].update(horizon=9), tamcli.ModelFileError, "damaged"),
        (
            lambda members: members["manifest.json"]["spec"]["schema"]["inputs"].update(x="static"),
            tamcli.LeakageError,
            "kinds",
        ),
        (lambda members: members.update({"big.npy": bytes(2**27)}), tamcli.ModelFileError, "unpacks to 128 MiB"),
    ],
)
def test_an_edited_file_is_refused_with_the_reason(path, change, error, words):
    rewrite(path, change, zipfile.ZIP_DEFLATED)
    with pytest.raises(error, match=words):
        tamcli.load_model(path)
