"""What the terminal shows. Words and names from users are always plain text, never markup."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console, Group
from rich.live import Live
from rich.markup import escape
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from beamscribe.devices import Recorded, Samples
from beamscribe.streaming.events import Direction, Event, Final, Notice, Partial, Rejected

Item = TypeVar("Item")

_ARROWS = "→↗↑↖←↙↓↘"
_COLOURS = ("cyan", "magenta", "green", "yellow")

results, diagnostics = (
    Console(highlight=False, markup=False),
    Console(stderr=True, highlight=False, markup=False),
)


def progress(items: Iterable[Item], total: float | None, doing: str) -> Iterator[Item]:
    # Results are drawn above the bar only where they share its terminal.
    hidden, shared = not diagnostics.is_terminal, results.is_terminal
    with Progress(console=diagnostics, transient=True, disable=hidden, redirect_stdout=shared) as bar:
        task = bar.add_task(escape(doing), total=total)
        for item in items:
            yield item
            bar.advance(task)


def blocks_with_progress(recording: Recorded, stopped: Callable[[], bool]) -> Iterator[Samples]:
    total = recording.seconds and recording.seconds / recording.BLOCK_SECONDS
    for block in progress(recording.blocks(), total, recording.name):
        yield block
        if stopped():
            return


def _warn(notice: Notice) -> None:
    diagnostics.print(f"{notice.type.capitalize()}: {notice.message}", soft_wrap=True)


def with_warnings(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Notice):
            _warn(event)
        yield event


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if results.is_terminal else 1000).print(table)


def _bearing(azimuth: float | None) -> str:
    return "" if azimuth is None else f"{_ARROWS[round(azimuth / 45) % 8]} {azimuth:3.0f}°  "


def _speaker(event: Partial | Final) -> Text:
    return Text(f"talker {event.talker}  {_bearing(event.azimuth)}", _COLOURS[(event.talker - 1) % len(_COLOURS)])


@contextlib.contextmanager
def live_view(as_json: bool = False) -> Iterator[Callable[[Event], None]]:
    """Prints each final. On a terminal, the words in progress and the directions show below them."""
    if as_json:
        yield lambda event: print(event.model_dump_json(), flush=True)
        return
    unfinished: dict[int, Text] = {}
    sources = Text()

    def show(event: Event) -> None:
        nonlocal sources
        match event:
            case Partial():
                tentative = event.text.removeprefix(event.stable)
                unfinished[event.utterance] = Text.assemble(_speaker(event), event.stable, (tentative, "dim"))
            case Final():
                unfinished.pop(event.utterance, None)
                results.print(Text.assemble(_speaker(event), event.text), soft_wrap=True)
            case Rejected():
                unfinished.pop(event.utterance, None)
            case Direction():
                heard = "".join(_bearing(source.azimuth) for source in event.sources)
                sources = Text(heard and f"hearing   {heard}", "dim")
            case Notice():
                _warn(event)
        if results.is_terminal:
            live.update(Group(*unfinished.values(), sources), refresh=True)

    live = Live(console=results, auto_refresh=False, transient=True)
    with live if results.is_terminal else contextlib.nullcontext():
        yield show
