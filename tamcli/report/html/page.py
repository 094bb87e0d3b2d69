"""The shell of a report: one file with its styles, its script and plotly.js inside."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path

from tamcli.errors import UsageError
from tamcli.report.console import one_line
from tamcli.report.html.figures import Figure
from tamcli.report.summary import Table

# Whatever the data holds, the page can reach nothing outside itself.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def text(words: object) -> str:
    """Anything as HTML text. The other functions here take text for titles and captions, and HTML for content."""
    return escape(one_line(words))


def section(title: str, caption: str, content: str) -> str:
    """A titled card, or nothing if there is no content."""
    return content and f'<section><h2>{text(title)}</h2><p class="caption">{text(caption)}</p>{content}</section>'


def side_by_side(parts: Iterable[str], *, small: bool = False) -> str:
    content = "".join(parts)
    return content and f'<div class="grid{" small" if small else ""}">{content}</div>'


def chart(views: Sequence[tuple[str, Sequence[Figure]]]) -> str:
    """The figures of one view at a time, with a menu of the views' names."""
    if not views:
        return ""
    options = "".join(f"<option>{text(name)}</option>" for name, _ in views)
    menu = f'<select aria-label="What to show">{options}</select>' if len(views) > 1 or views[0][0] else ""
    figures = json.dumps([figures for _, figures in views], separators=(",", ":"), allow_nan=False)
    data = figures.replace("<", "\\u003c")
    return f'<div class="chart">{menu}<script type="application/json">{data}</script></div>'


def table(source: Table) -> str:
    lines = []
    for place, (name, *cells) in enumerate(source.rows):
        marked = ' class="marked"' if place == source.marked else ""
        length = min(max(source.bars[place] or 0, 0), 1) if source.bars else None
        bar = "" if length is None else f'<td class="bar"><span style="width:{length:.1%}"></span></td>'
        numbers = "".join(f"<td>{text(cell)}</td>" for cell in cells)
        lines.append(f'<tr{marked}><th scope="row">{text(name)}</th>{bar}{numbers}</tr>')
    first, *others = (f"<th>{text(heading)}</th>" for heading in source.columns)
    head = first + ("<th></th>" if source.bars else "") + "".join(others)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{"".join(lines)}</tbody></table></div>'


def tiles(facts: Iterable[tuple[str, str, str]]) -> str:
    """Headline figures, each a name, a value and a remark."""
    parts = (f"<div><dt>{text(a)}</dt><dd><b>{text(b)}</b>{text(c)}</dd></div>" for a, b, c in facts)
    return f'<dl class="tiles">{"".join(parts)}</dl>'


def page(title: str, subtitle: str, content: Iterable[str], provenance: Mapping[str, str]) -> bytes:
    here = Path(__file__).parent
    footer = " · ".join(f"{text(name)} <code>{text(value)}</code>" for name, value in provenance.items())
    document = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{text(title)}</title><style>{(here / "page.css").read_text("utf-8")}</style></head>
<body><main><header><h1>{text(title)}</h1><p>{text(subtitle)}</p></header>
<noscript><p>The charts need JavaScript.</p></noscript>
{"".join(content)}
<footer>{footer}</footer></main>
"""
    scripts = [b"<script>%b</script>\n" % file.read_bytes() for file in (_plotly(), here / "page.js")]
    return b"".join([document.encode(), *scripts, b"</body></html>\n"])


def _plotly() -> Path:
    """plotly.js as its Python package ships it. Figures are plain JSON, so that package is never imported."""
    package = find_spec("plotly")
    file = Path(package.origin).parent / "package_data" / "plotly.min.js" if package and package.origin else None
    if file is None or not file.is_file():
        raise UsageError("The HTML report needs plotly, which is missing or damaged. Run: pip install -U plotly")
    return file
