"""A comparison as one HTML file, with plots."""

import base64
import html
import importlib.util
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from beamscribe.devices import InputError
from beamscribe.workflows.compare import Row, table_of
from beamscribe.workflows.outputs import writing

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Beamscribe evaluation</title>
<style>body{{font:15px system-ui;max-width:64rem;margin:2rem auto}}img{{display:block;max-width:100%}}
table{{border-collapse:collapse}}td,th{{padding:.3em .7em;border-bottom:1px solid #ccc;text-align:left}}</style>
<h1>Evaluation</h1><p>Intervals hold 95 %, by a bootstrap over recordings.
A change is paired with the first settings.</p>
<table>{table}</table>{plots}</html>
"""


def reporter(target: Path) -> Callable[[Sequence[Row]], None]:
    """What writes the report. It is asked for first, so that a long run does not end in an error."""
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("A report needs matplotlib. Run `pip install matplotlib`.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: its folder does not exist.")
    return partial(_write, target)


def _plot(condition: str, rows: Sequence[Row]) -> str:
    from matplotlib.figure import Figure

    figure = Figure((8, 1 + 0.35 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(rows)), [row.wer or 0 for row in rows], color="#7fb2e5")
    for index, row in enumerate(rows):
        axes.plot(row.interval or (), [index] * len(row.interval or ()), "k|-")
    axes.set_yticks(range(len(rows)), [row.settings[-60:] for row in rows], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("WER %")
    axes.set_title(condition, parse_math=False)
    figure.savefig(image := io.BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<img alt="Word errors: {html.escape(condition)}" src="{source}">'


def _write(target: Path, rows: Sequence[Row]) -> None:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>\n"

    header, cells = table_of(rows)
    conditions = dict.fromkeys(row.condition for row in rows)
    plots = "\n".join(_plot(name, [row for row in rows if row.condition == name]) for name in conditions)
    with writing(target) as unfinished:
        table = line("th", header) + "".join(line("td", row) for row in cells)
        unfinished.write_text(_PAGE.format(table=table, plots=plots), encoding="utf-8")
