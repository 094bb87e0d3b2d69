"""What `init` and `search` say in the terminal."""

from pathlib import Path
from shlex import quote

from tamcli.report.runs import print_facts
from tamcli.search.writing import Draft


def print_init(draft: Draft, path: Path, data: str) -> None:
    spec = draft.spec
    schema = spec.data
    print_facts(
        f"Wrote {path}",
        {
            "target": ", ".join(schema.target),
            "time": ", ".join(schema.time) + (f", every {schema.frequency}" if schema.frequency else ""),
            "series": ", ".join(schema.series),
            "future": ", ".join(schema.of_kind("known-future")),
            "past": ", ".join(schema.of_kind("observed-past")),
            "static": ", ".join(schema.of_kind("static")),
            "horizon": f"{spec.horizon}" + (f", issued every {spec.every}" if spec.every else ""),
            "models": ", ".join(spec.models),
            "layers": ", ".join(layer.name or layer.kind for layer in spec.stack),
        },
    )
    print_facts("Next", {"try it": f"tam backtest {quote(str(path))} {quote(data)} -o backtest"})
