import re
import runpy
import sys
from pathlib import Path

import pytest

from tamcli.effects.registry import EFFECTS

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "effects.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("symbol", EFFECTS)
def test_every_argument_is_described(symbol):
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", MANUAL, re.S | re.M))
    text = sections[symbol] + sections["What they share"] + sections["t"] * (symbol == "lt")
    assert [name for name in EFFECTS[symbol].arguments() if not re.search(rf"\b{name}[=`]", text)] == []


def test_the_script_draws_every_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["draw.py", str(tmp_path)])
    runpy.run_path(str(DOCS / "effects" / "draw.py"), run_name="__main__")
    assert {path.name for path in tmp_path.iterdir()} == set(re.findall(r"\(effects/(\w+\.svg)\)", MANUAL))
    assert not any("nan" in path.read_text() for path in tmp_path.iterdir())
