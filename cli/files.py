"""Commands that work on recordings."""

import dataclasses
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import with_settings

if TYPE_CHECKING:
    from beamscribe.streaming import Settings


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    srt = "srt"
    vtt = "vtt"


@with_settings
def transcribe(
    settings: "Settings",
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files.")],
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.text,
) -> None:
    """Print the words in recordings."""
    from beamscribe.devices import AudioFile
    from beamscribe.streaming import Recognizer
    from beamscribe.workflows.formats import FORMATS
    from beamscribe.workflows.transcribe import transcribe

    array, recognizer = settings.load_array(), None
    for file in files:
        with AudioFile(file) as recording:
            recognizer = recognizer or Recognizer(settings)
            for text in FORMATS[format](transcribe(recognizer, recording, array, settings.for_stream())):
                print(text, end="", flush=True)


@with_settings
def enhance(
    settings: "Settings",
    source: Annotated[Path, typer.Argument(metavar="IN", help="An audio file.")],
    target: Annotated[Path, typer.Argument(metavar="OUT.wav", help="The file to write.")],
) -> None:
    """Write the front end's output: mono, aligned with the input."""
    from beamscribe.devices import AudioFile
    from beamscribe.workflows.enhance import enhance

    with AudioFile(source) as recording:
        enhance(recording, target, settings.load_array(), settings.for_stream())


@with_settings
def evaluate(
    settings: "Settings",
    manifest: Annotated[Path, typer.Argument(help="JSON lines of scenes, or a table of audio and text.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object per condition.")] = False,
) -> None:
    """Measure word errors, direction error and speed on your own recordings."""
    from beamscribe.cli.display import print_summaries, progress
    from beamscribe.streaming import Recognizer
    from beamscribe.workflows.evaluate import by_condition, evaluate, summarise
    from beamscribe.workflows.manifest import read_manifest

    recordings = read_manifest(manifest)
    results = progress(evaluate(Recognizer(settings), recordings, settings), len(recordings), "Recognising")
    summaries = [summarise(*group) for group in by_condition(results).items()]
    if as_json:
        sys.stdout.writelines(json.dumps(dataclasses.asdict(summary)) + "\n" for summary in summaries)
    else:
        print_summaries(summaries)
