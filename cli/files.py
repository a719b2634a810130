"""Commands that work on recordings."""

import functools
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import with_settings
from beamscribe.cli.stopping import stop_gently

if TYPE_CHECKING:
    from beamscribe.devices import Recorded
    from beamscribe.streaming import Settings

Merge = Annotated[bool, typer.Option("--merge", help="The files are one recording, a microphone in each.")]
Raw = Annotated[str | None, typer.Option(metavar="RATE:CHANNELS:ENCODING", help="Bare PCM, such as 16000:8:s16le.")]


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    srt = "srt"
    vtt = "vtt"


def _open(files: list[Path], raw: str | None) -> "Recorded":
    from beamscribe.devices import Merged, PcmFormat, open_audio

    if len(files) > 1:
        return Merged(files)
    pcm = PcmFormat.parse(raw) if raw else None
    return (
        open_audio(sys.stdin.buffer, "Standard input", pcm) if str(files[0]) == "-" else open_audio(files[0], raw=pcm)
    )


def _targets(groups: list[list[Path]], out: Path, format: Format) -> list[Path]:
    from beamscribe.devices import InputError
    from beamscribe.workflows.outputs import check_not_an_input

    targets = [out / f"{group[0].stem}.{'txt' if format == 'text' else format}" for group in groups]
    if len({target.name.casefold() for target in targets}) < len(targets):
        raise InputError("Two of the files have the same name, so one result would be lost. Run them apart.")
    for target in targets:
        check_not_an_input(target, (file for group in groups for file in group))
    return targets


def _deliver(texts: Iterable[str], target: Path | None) -> None:
    from beamscribe.workflows.outputs import writing

    if target is None:
        for text in texts:
            print(text, end="", flush=True)
        return
    with writing(target) as unfinished:
        target.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("w", encoding="utf-8") as file:
            file.writelines(texts)


@with_settings
def transcribe(
    settings: "Settings",
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files, or - for standard input.")],
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.text,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a file here for each input.")] = None,
    merge: Merge = False,
    raw: Raw = None,
) -> None:
    """Print the words in recordings. A bad file is reported, and the others go on."""
    from beamscribe.cli.display import blocks_with_progress, with_warnings
    from beamscribe.devices import InputError
    from beamscribe.streaming import Recognizer
    from beamscribe.workflows.formats import FORMATS, labelled
    from beamscribe.workflows.transcribe import transcribe

    groups, array = [files] if merge else [[file] for file in files], settings.load_array()
    if len(groups) > 1 and format in ("srt", "vtt") and not out:
        raise InputError("Subtitles for several files need a file each. Give a folder with --out.")
    targets = _targets(groups, out, format) if out else [None] * len(groups)
    load, failed = functools.cache(lambda: (Recognizer(settings), stop_gently())), False
    for group, target in zip(groups, targets, strict=True):
        try:
            with _open(group, raw) as recording:
                recognizer, stopped = load()
                blocks = blocks_with_progress(recording, stopped.is_set)
                texts = FORMATS[format](with_warnings(transcribe(recognizer, recording, array, blocks=blocks)))
                _deliver(labelled(texts, recording.name, format) if len(groups) > 1 and not out else texts, target)
            if stopped.is_set():
                raise typer.Exit(130)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            failed = True
    raise typer.Exit(2 * failed)


@with_settings
def enhance(
    settings: "Settings",
    sources: Annotated[list[Path], typer.Argument(metavar="IN", help="An audio file, or - for standard input.")],
    target: Annotated[Path, typer.Argument(metavar="OUT.wav", help="The file to write.")],
    merge: Merge = False,
    raw: Raw = None,
) -> None:
    """Write the front end's output: mono, aligned with the input."""
    from beamscribe.cli.display import blocks_with_progress
    from beamscribe.devices import InputError
    from beamscribe.workflows.enhance import enhanced, write_mono
    from beamscribe.workflows.outputs import check_not_an_input

    if len(sources) > 1 and not merge:
        raise InputError("Give one input and one output, or --merge for a file per microphone.")
    check_not_an_input(target, sources)
    with _open(sources, raw) as recording:
        blocks = blocks_with_progress(recording, stop_gently().is_set)
        write_mono(
            enhanced(blocks, settings.load_array(), recording.rate, recording.channels, settings.for_stream()),
            target,
        )
