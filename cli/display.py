"""What the terminal shows. Words and names from users are always plain text, never markup."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console, Group
from rich.live import Live
from rich.progress import track
from rich.table import Table
from rich.text import Text

from beamscribe.streaming.events import Direction, Event, Final, Notice, Partial, Rejected

if TYPE_CHECKING:
    from beamscribe.workflows.evaluate import Summary

Item = TypeVar("Item")

_ARROWS = "→↗↑↖←↙↓↘"
_COLOURS = ("cyan", "magenta", "green", "yellow")

results, diagnostics = (
    Console(highlight=False, markup=False),
    Console(stderr=True, highlight=False, markup=False),
)


def progress(items: Iterable[Item], total: float | None, doing: str) -> Iterable[Item]:
    return track(
        items, doing, total, console=diagnostics, transient=True, disable=not diagnostics.is_terminal
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if results.is_terminal else 1000).print(table)


def print_summaries(summaries: Iterable["Summary"]) -> None:
    def figure(value: float | None, decimals: int = 1) -> str:
        return "-" if value is None else f"{value:.{decimals}f}"

    print_table(
        ["condition", "files", "words", "WER %", "direction p50°", "p95°", "CPU s per s"],
        [
            [
                *(row.condition, str(row.recordings), str(row.words), figure(row.wer)),
                *(figure(row.direction_p50), figure(row.direction_p95), figure(row.cpu, 3)),
            ]
            for row in summaries
        ],
    )


def _bearing(azimuth: float | None) -> str:
    return "" if azimuth is None else f"{_ARROWS[round(azimuth / 45) % 8]} {azimuth:3.0f}°  "


def _speaker(event: Partial | Final) -> Text:
    return Text(
        f"talker {event.talker}  {_bearing(event.azimuth)}", _COLOURS[(event.talker - 1) % len(_COLOURS)]
    )


def show_live(events: Iterable[Event]) -> None:
    """Print each final. On a terminal, the words in progress and the directions show below them."""
    unfinished: dict[int, Text] = {}
    sources = Text()
    with Live(console=results, auto_refresh=False, transient=True) as live:
        for event in events:
            match event:
                case Partial():
                    tentative = event.text.removeprefix(event.stable)
                    unfinished[event.utterance] = Text.assemble(
                        _speaker(event), event.stable, (tentative, "dim")
                    )
                case Final():
                    unfinished.pop(event.utterance, None)
                    results.print(Text.assemble(_speaker(event), event.text), soft_wrap=True)
                case Rejected():
                    unfinished.pop(event.utterance, None)
                case Direction():
                    heard = "".join(_bearing(source.azimuth) for source in event.sources)
                    sources = Text(heard and f"hearing   {heard}", "dim")
                case Notice():
                    diagnostics.print(f"{event.type.capitalize()}: {event.message}", soft_wrap=True)
            if results.is_terminal:
                live.update(Group(*unfinished.values(), sources), refresh=True)
