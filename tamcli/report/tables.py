"""Tables that fit the terminal without ever cutting a number short."""

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from tamcli.report.console import one_line
from tamcli.report.plots import bar
from tamcli.report.summary import Table

_GAP = "  "
_BAR_WIDTHS = range(8, 25)


def shortened(name: str, width: int) -> str:
    """The name cut in the middle, because names that differ often do so at the end."""
    name = one_line(name)
    if cell_len(name) <= width:
        return name
    tail = (width - 2) // 2
    return f"{set_cell_size(name, width - 2 - tail)}..{set_cell_size(name[::-1], tail)[::-1]}"


def print_table(console: Console, table: Table, spare: tuple[str, ...] = ()) -> None:
    """Where room is short the bars go first, then the `spare` columns from the last."""
    (corner, names), *others = table.columns.items()
    names = [shortened(name, max(console.width * 3 // 10, 12)) for name in (corner, *names)]
    name_width = max(map(cell_len, names))
    widths = {heading: max(map(len, [heading, *cells])) + len(_GAP) for heading, cells in others}

    def room() -> int:
        return console.width - 2 * len(_GAP) - name_width - sum(widths.values())

    for heading in reversed(spare):
        if room() < -len(_GAP):
            widths.pop(heading, None)
    for place, name in enumerate(names, start=-1):
        cells = ((heading if place < 0 else table.columns[heading][place]).rjust(widths[heading]) for heading in widths)
        style = "dim" if place < 0 else "bold" if place == table.marked else ""
        mark = "* " if place == table.marked else _GAP
        line = Text(mark + set_cell_size(name, name_width) + "".join(cells), style)
        if table.bars and place >= 0 and room() >= _BAR_WIDTHS[0]:
            width = min(room(), _BAR_WIDTHS[-1])
            line.append(_GAP).append(bar(table.bars[place], width, ascii_only=console.options.ascii_only))
        line.rstrip()
        console.print(line, soft_wrap=True)
