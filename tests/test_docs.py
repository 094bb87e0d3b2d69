"""The manual and the example specs must work as written."""

import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

import tamcli
from tamcli.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def checkout(tam):
    for folder in ("sample_data", "specs"):
        shutil.copytree(ROOT / folder, folder)
    return tam


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_code_and_specs_run_and_its_links_lead_somewhere(page, checkout):
    text, names = page.read_text(), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, names)
        elif language == "yaml" and re.search("^schema:", block, re.MULTILINE):
            named = re.match(r"# (\S+\.yaml)\n", block)
            path = Path(named[1] if named else "shown.yaml")
            path.write_text(block)
            if "auto(" not in block:
                tamcli.load_spec(path)
        elif language == "sh":
            # Benchmarks need data that the repository does not hold.
            for line in re.findall(r"^tam ((?:.*\\\n)*.*)", block, re.MULTILINE):
                if "$DATA" not in line:
                    checkout(*shlex.split(line.replace("\\\n", " "), comments=True))
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", text)):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", sorted((ROOT / "specs").glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_spec_passes_its_gates_and_beats_seasonal_naive(path):
    result = tamcli.backtest(path, ROOT / re.match(r"# data: (\S+)", path.read_text())[1])
    assert result.ok
    assert result.metrics.filter(pl.col("model") == result.trial.final)["skill"].item() > 0


def test_every_command_and_option_is_in_the_reference():
    shared, *sections = (ROOT / "docs" / "commands.md").read_text().split("\n## tam ")
    described = {section.split()[0]: shared + section for section in sections}
    for name, command in get_command(app).commands.items():
        for option in (word for parameter in command.params for word in parameter.opts if word.startswith("--")):
            assert option in described[name], f"{name} {option}"


def test_every_key_of_the_spec_is_in_the_reference():
    text = "".join((ROOT / "docs" / name).read_text() for name in ("spec.md", "data.md"))
    schema = tamcli.Spec.model_fields["data"].annotation
    for name, field in (tamcli.Spec.model_fields | schema.model_fields).items():
        assert f"| `{field.alias or name}` |" in text
