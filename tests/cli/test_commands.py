import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import tamcli
from tests.frames import daily, day, spec

SPEC = spec(schema={"series": "shop"}, backtest={"gates": {"mae": {"max": 1.5}}})
DATA = pl.concat([daily(127, shop=name, seed=i, future=7) for i, name in enumerate(["=1+1", "b [red]\x1b[2J"])])
TAM = [sys.executable, "-m", "tamcli"]


@pytest.fixture
def fitted(tam):
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC))
    DATA.write_parquet("data.parquet")
    tam("fit", "spec.yaml", "data.parquet", "--until", day(99))
    return tam


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("forecast.parquet", pl.read_parquet),
        ("new/forecast.CSV", lambda path: pl.read_csv(path, try_parse_dates=True)),
        ("forecast.tsv", lambda path: pl.read_csv(path, separator="\t", try_parse_dates=True)),
    ],
)
def test_the_command_writes_what_the_function_returns(fitted, name, read):
    fitted("predict", "model.tam", "data.parquet", "-o", name)
    assert_frame_equal(read(name), tamcli.predict(tamcli.fit(SPEC, DATA, until=day(99)), DATA))


def test_a_workbook_keeps_names_as_text(fitted):
    fitted("predict", "model.tam", "data.parquet", "-o", "forecast.xlsx")
    assert b"<f>" not in zipfile.ZipFile("forecast.xlsx").read("xl/worksheets/sheet1.xml")
    assert pl.read_excel("forecast.xlsx")["shop"][0] == "=1+1"


def test_data_can_be_piped_in_and_the_forecast_out(fitted):
    result = fitted("predict", "model.tam", "-", "-o", "-", stdin=DATA.write_csv())
    assert_frame_equal(pl.read_csv(io.StringIO(result.stdout), try_parse_dates=True), tamcli.predict("model.tam", DATA))


def test_the_forecast_records_where_it_came_from(fitted):
    def provenance(data):
        fitted("predict", "model.tam", data)
        return pl.read_parquet_metadata("forecast.parquet")

    DATA.reverse().write_csv("same.csv")
    DATA.with_columns(y=pl.col("y") + 1).write_parquet("other.parquet")
    first = provenance("data.parquet")
    assert first["version"] == tamcli.__version__
    assert (
        first["model"]
        == json.loads(fitted("fit", "spec.yaml", "data.parquet", "--until", day(99), "--json").stdout)["fingerprint"]
    )
    assert provenance("same.csv")["data"] == first["data"] != provenance("other.parquet")["data"]


@pytest.mark.parametrize(
    "verb", ["schema-check spec.yaml", "fit spec.yaml", "predict model.tam", "update model.tam", "backtest spec.yaml"]
)
def test_quiet_is_silent_json_is_json_and_text_stays_text(fitted, verb):
    words = [*verb.split(), "data.parquet"]
    assert fitted(*words, "--quiet").output == ""
    assert json.loads(fitted(*words, "--json").stdout)["ok"] is True
    assert "\x1b" not in fitted(*words).output


def edit_spec(old, new):
    return lambda: Path("spec.yaml").write_text(Path("spec.yaml").read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "command", "words"),
    [
        (edit_spec("horizon", "horizn"), "fit spec.yaml data.parquet", "Did you mean 'horizon'"),
        (edit_spec("l(x)", "l(lag(y, 1))"), "fit spec.yaml data.parquet", "Use lag(y, 7)"),
        (edit_spec("l(x)", "l(lag(y, 1))"), "schema-check spec.yaml", "would leak"),
        (lambda: DATA.drop("x").write_parquet("data.parquet"), "fit spec.yaml data.parquet", "'x'"),
        (
            lambda: pl.concat([DATA, DATA.tail(1)]).write_parquet("data.parquet"),
            "fit spec.yaml data.parquet",
            "Duplicate times",
        ),
        (
            lambda: DATA.head(-1).write_parquet("data.parquet"),
            "predict model.tam data.parquet",
            "b [red]\\x1b[2J at 2024-05-06",
        ),
        (lambda: Path("model.tam").write_bytes(b"PK"), "predict model.tam data.parquet", "damaged"),
        (lambda: Path("model.tam").write_bytes(b"PK"), "update model.tam data.parquet", "damaged"),
        (None, "fit data.parquet spec.yaml", "spec first"),
        (None, "fit spec.yaml nothing.csv", "nothing.csv"),
        (None, "fit spec.yaml data.parquet --until 1999-01-01", "No target is known"),
        (None, "fit spec.yaml data.parquet -o data.parquet", "would overwrite"),
        (None, "fit spec.yaml data.parquet -o spec.yaml/model.tam", "Cannot write"),
        (None, "predict model.tam data.parquet -o forecast.txt", ".parquet"),
        (None, "predict model.tam data.parquet --origin 03/04/2024", "2024-03-31"),
        (None, "backtest spec.yaml data.parquet --baseline nowhere", "No saved run"),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_changes_no_file(fitted, spoil, command, words):
    fitted("predict", "model.tam", "data.parquet")
    if spoil:
        spoil()
    before = files()
    result = fitted(*command.split(), status=2)
    assert words in result.stderr
    assert (result.stdout, files()) == ("", before)


def test_a_failed_check_gate_or_guard_exits_with_1(fitted):
    assert "stale" in fitted("predict", "model.tam", "data.parquet", "--max-age", "2d", status=1).stderr
    assert not Path("forecast.parquet").exists()
    edit_spec("1.5", "0.1")()
    assert "mae max 0.1" in fitted("backtest", "spec.yaml", "data.parquet", "-o", "out", "--quiet", status=1).stderr
    assert {path.name for path in Path("out").iterdir()} == {
        "forecasts.parquet",
        "models.parquet",
        "metrics.parquet",
        "report.html",
    }
    pl.concat([DATA, DATA.tail(1)]).write_parquet("data.parquet")
    assert (
        json.loads(fitted("schema-check", "spec.yaml", "data.parquet", "--json", status=1).stdout)["problems"][0][
            "code"
        ]
        == "duplicates"
    )


def run_patched(patch, *words):
    code = f"import os, signal, tamcli; {patch}; from tamcli.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)


def test_a_bug_of_ours_exits_with_3(fitted):
    result = run_patched("tamcli.fit = None", "fit", "spec.yaml", "data.parquet")
    assert result.returncode == 3
    assert "bug in tam" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_kill_while_writing_leaves_the_old_model(fitted, number):
    before = files()
    patch = f"signal.signal(2, signal.default_int_handler); os.fsync = lambda _: os.kill(os.getpid(), {number:d})"
    assert run_patched(patch, "fit", "spec.yaml", "data.parquet").returncode not in (0, 1, 2, 3)
    assert files().items() >= before.items() if number == signal.SIGKILL else files() == before


def test_two_updates_at_once_both_count_and_a_repeat_changes_nothing(fitted):
    for i, part in enumerate(DATA.partition_by("shop")):
        part.write_parquet(f"part{i}.parquet")
    expected = tamcli.update("model.tam", DATA).shard().series["clock"].tolist()
    runs = [subprocess.Popen([*TAM, "update", "model.tam", f"part{i}.parquet", "-q"]) for i in (0, 1)]
    assert [run.wait() for run in runs] == [0, 0]
    assert tamcli.load_model("model.tam").shard().series["clock"].tolist() == expected
    before = files()
    fitted("update", "model.tam", "data.parquet")
    assert files() == before


def test_a_plain_predict_loads_no_heavy_library(fitted):
    heavy = "{'torch', 'scipy', 'plotly', 'pandas', 'holidays'}"
    patch = f"import atexit, sys; atexit.register(lambda: print({heavy} & set(sys.modules)))"
    assert run_patched(patch, "predict", "model.tam", "data.parquet", "-q").stdout == "set()\n"


def test_the_shell_completes_commands_and_options():
    def complete(line):
        variables = {"_TAM_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        command = Path(sys.executable).with_name("tam")
        return subprocess.run([command], env=os.environ | variables, capture_output=True, text=True).stdout.split()

    assert complete("tam pre") == ["predict"]
    assert complete("tam predict --fro") == ["--frozen"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it cannot limit a process to one CPU")
@pytest.mark.parametrize(("limit", "options", "threads"), [(1, [], 1), (None, ["--jobs", "3"], 3)])
def test_threads_follow_the_cpus_allowed_unless_jobs_is_given(fitted, limit, options, threads):
    script = f"""
import os
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{limit}])
from tamcli.cli.main import app
app(["predict", "model.tam", "data.parquet", "-q", *{options}], standalone_mode=False)
from tamcli.runtime.threads import jobs
print(jobs())
"""
    unset = {name: value for name, value in os.environ.items() if name != "POLARS_MAX_THREADS"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=unset)) == threads
