"""Several settings over one manifest, with bootstrap confidence intervals."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from beamscribe.devices import InputError
from beamscribe.streaming import Recognizer, Settings
from beamscribe.workflows.evaluate import Result, Summary, by_condition, evaluate, summarise
from beamscribe.workflows.manifest import Recording

BASELINE = "as given"

_RESAMPLES = 2000

Interval = tuple[float, float]
Progress = Callable[[Iterable[Result], int, str], Iterable[Result]]


@dataclass(frozen=True)
class Row(Summary):
    """The intervals hold 95 %, in points of WER. `change` is from the first settings, on the same recordings."""

    settings: str
    interval: Interval | None
    change: Interval | None


def bootstrap(errors: Sequence[int], words: Sequence[int]) -> Interval | None:
    """The 95 % interval of 100·Σerrors/Σwords over resampled recordings. Paired, if `errors` are differences."""
    if len(words) < 2 or not sum(words):
        return None
    rng, counts = np.random.default_rng(0), np.array([errors, words])
    totals = np.array([counts[:, rng.integers(len(words), size=len(words))].sum(1) for _ in range(_RESAMPLES)])
    low, high = np.percentile(100 * totals[:, 0] / np.maximum(totals[:, 1], 1), [2.5, 97.5])
    return float(low), float(high)


def variants(settings: Settings, changes: Sequence[str]) -> dict[str, Settings]:
    """`settings`, and a copy for each text of `key=value` words."""
    try:
        words = {text: shlex.split(text.replace("\\", "\\\\")) for text in changes}
    except ValueError as error:
        raise InputError(f"A comparison has a quotation mark that is not closed ({error}).") from error
    return {BASELINE: settings} | {text: settings.assigned(each) for text, each in words.items()}


def rows_of(results: Mapping[str, Sequence[Result]]) -> list[Row]:
    rows, baseline = [], by_condition(next(iter(results.values())))
    for condition, firsts in baseline.items():
        words = [result.words for result in firsts]
        for number, (name, each) in enumerate(results.items()):
            errors = [result.errors for result in by_condition(each)[condition]]
            change = bootstrap([count - first.errors for count, first in zip(errors, firsts, strict=True)], words)
            summary = asdict(summarise(condition, by_condition(each)[condition]))
            rows.append(
                Row(
                    **summary,
                    settings=name,
                    interval=bootstrap(errors, words),
                    change=change if number else None,
                )
            )
    return rows


def comparison(choices: Mapping[str, Settings], recordings: Sequence[Recording], progress: Progress) -> list[Row]:
    results, loaded, model = {}, None, None
    for name, settings in choices.items():
        wanted = settings.model, settings.lexicon, settings.threads
        recognizer = Recognizer(settings, model if wanted == loaded else None)
        recognizer.warm_up()
        loaded, model = wanted, recognizer.model
        results[name] = list(progress(evaluate(recognizer, recordings, settings), len(recordings), name))
    return rows_of(results)


def table_of(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """A header and cells. The columns that compare are left out where there is nothing to compare."""

    def figure(value: float | None, decimals: int = 1) -> str:
        return "-" if value is None else f"{value:.{decimals}f}"

    def span(interval: Interval | None, sign: str = "") -> str:
        return "-" if interval is None else f"{interval[0]:{sign}.1f} to {interval[1]:{sign}.1f}"

    cells = [
        {
            **{
                "condition": row.condition,
                "settings": row.settings,
                "files": str(row.recordings),
                "words": str(row.words),
            },
            **{"WER %": figure(row.wer), "95 %": span(row.interval), "change": span(row.change, "+")},
            **{"direction p50°": figure(row.direction_p50), "p95°": figure(row.direction_p95)},
            "CPU s per s": figure(row.cpu, 3),
        }
        for row in rows
    ]
    compares = len({row.settings for row in rows}) > 1
    header = [name for name in cells[0] if compares or name not in ("settings", "change")]
    return header, [[row[name] for name in header] for row in cells]
