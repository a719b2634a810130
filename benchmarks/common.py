"""What the benchmarks share."""

import argparse
import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soundfile
from joblib import Parallel, delayed

from beamscribe.devices import Array
from beamscribe.streaming import Recognizer, Settings
from beamscribe.streaming.events import Final
from beamscribe.streaming.recognizer import load_model
from beamscribe.workflows.evaluate import Result, evaluate
from beamscribe.workflows.manifest import Recording

RATE = 16_000
CIRCLE = Array.preset("circular8")
BEAMSCRIBE = [sys.executable, "-m", "beamscribe.cli"]


def run_parts(doc: str, parts: Sequence[Callable], **arguments: object) -> None:
    """A command whose parts are functions of its options. An argument with no default is a required path."""
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in arguments.items():
        if default is None:
            parser.add_argument(name, type=Path)
        else:
            parser.add_argument(f"--{name}", type=type(default), default=default, help="default: %(default)s")
    by_name = {part.__name__: part for part in parts}
    parser.add_argument("--only", default=",".join(by_name), help="default: %(default)s")
    options = parser.parse_args()
    for name in options.only.split(","):
        print(f"\n## {name}: {by_name[name].__doc__}\n", flush=True)
        by_name[name](options)


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def read(file: Path, dtype: str = "float32") -> np.ndarray:
    return soundfile.read(file, dtype=dtype)[0]


@cache
def _model(name: str):
    return load_model(Settings(model=name, threads=1))


def recognizer_for(changes: str = "") -> Recognizer:
    """On one thread, with these `key=value` words."""
    settings = Settings(threads=1, partials=False).assigned(changes.split())
    return Recognizer(settings, _model(settings.model))


def _result(recording: Recording, changes: str) -> Result:
    recognizer = recognizer_for(changes)
    return next(evaluate(recognizer, [recording], recognizer.settings))


def results_of(recordings: Iterable[Recording], changes: str = "", jobs: int = 1) -> list[Result]:
    return Parallel(jobs)(delayed(_result)(recording, changes) for recording in recordings)


def wer(results: Sequence[Result]) -> float:
    return 100 * sum(result.errors for result in results) / sum(result.words for result in results)


def finals_of(recognizer: Recognizer, samples: np.ndarray, array: Array | None = None, rate: int = RATE) -> list[Final]:
    stream = recognizer.stream(array, rate, samples.shape[1] if samples.ndim > 1 else 1)
    events = [event for at in range(0, len(samples), rate) for event in stream.feed(samples[at : at + rate])]
    return [event for event in events + stream.finish() if isinstance(event, Final)]


def text_of(finals: Iterable[Final]) -> str:
    return " ".join(final.text for final in finals)


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def wall_seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


class Server(NamedTuple):
    address: str
    process: psutil.Process

    @property
    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextlib.contextmanager
def serving(*arguments: str) -> Iterator[Server]:
    with subprocess.Popen([*BEAMSCRIBE, "serve", "--port=0", *arguments], stderr=subprocess.PIPE, text=True) as child:
        try:
            line = next(line for line in child.stderr if "Ready at" in line)
            threading.Thread(target=child.stderr.read, daemon=True).start()
            yield Server(line.split("http://")[1].split("/")[0], psutil.Process(child.pid))
        finally:
            child.terminate()
