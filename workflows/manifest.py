"""Lists of recordings with what was said in them."""

import re
from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError

from beamscribe.devices import InputError
from beamscribe.devices.errors import explain
from beamscribe.devices.text import read_text


class Said(BaseModel):
    """One utterance. Direction is scored where it has `start`, `end` and `azimuth`."""

    text: str
    start: FiniteFloat | None = None
    end: FiniteFloat | None = None
    azimuth: FiniteFloat | None = None
    speaker: str | int | None = None


class Recording(BaseModel):
    audio: Path
    utterances: list[Said]
    array: str | None = None
    look: FiniteFloat | None = None
    condition: str = "all"
    close: Path | None = None
    """The same speech from a close microphone, in step with `audio`."""

    @property
    def text(self) -> str:
        return " ".join(said.text for said in self.utterances)


def read_manifest(path: Path, needs_text: bool = True) -> list[Recording]:
    """JSON lines of recordings, or a table with `audio` and `text` columns. Paths start from its folder."""
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    if not lines:
        raise InputError(f"{path} is empty. List the recordings in it.")
    recordings = (
        _from_json(path, lines) if lines[0][1].lstrip().startswith("{") else _from_table(path, lines, needs_text)
    )
    if not recordings:
        raise InputError(f"{path} has a header and no rows. List the recordings in it.")
    for recording in recordings:
        recording.audio = path.parent / recording.audio.expanduser()
        recording.close = recording.close and path.parent / recording.close.expanduser()
        if recording.array and Path(recording.array).suffix:
            recording.array = str(path.parent / recording.array)
    return recordings


def _from_json(path: Path, lines: list[tuple[int, str]]) -> list[Recording]:
    recordings = []
    for number, line in lines:
        try:
            recordings.append(Recording.model_validate_json(line))
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {explain(error)}. Correct that line.") from error
    return recordings


def _cells(line: str) -> list[str]:
    """Spreadsheets put quotation marks round some cells."""
    return [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in line.split("\t")]


def _from_table(path: Path, lines: list[tuple[int, str]], needs_text: bool) -> list[Recording]:
    header = [name.lower() for name in _cells(lines[0][1].rstrip())]
    if header.count("audio") != 1 or not needs_text <= header.count("text") <= 1:
        raise InputError(
            f"The first line of {path} must name one `audio` and one `text` column, with tabs between "
            f"columns. It has: {', '.join(map(repr, header))}."
        )
    recordings = []
    for number, line in lines[1:]:
        cells = _cells(line)
        row = dict(zip(header, cells, strict=False))
        if (needs_text and "text" not in row) or not row.get("audio") or any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}: expected {len(header)} cells with tabs between them "
                f"({', '.join(header)}). Correct that line."
            )
        said = Said(text=row.get("text", ""), speaker=row.get("speaker") or None)
        optional = {name: row[name] for name in ("condition", "close") if row.get(name)}
        recordings.append(Recording.model_validate({"audio": row["audio"], "utterances": [said], **optional}))
    return recordings
