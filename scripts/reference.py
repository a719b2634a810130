"""Rewrite the tables in the docs that come from the code. A test fails when they are out of date.

python scripts/reference.py
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from beamscribe.devices import Array, preset_names
from beamscribe.server.messages import Control, Status
from beamscribe.server.protocols.native import Query
from beamscribe.streaming import Event, Settings, StreamSettings
from beamscribe.workflows.train import Plan

DOCS = Path(__file__).parents[1] / "docs"


def settings(model: type[BaseModel], without: tuple[str, ...] = (), prefix: str = "") -> Iterator[str]:
    yield from () if prefix else ("| Key | Default | Meaning |", "|---|---|---|")
    for name, field in model.model_fields.items():
        if name in without:
            continue
        if isinstance(field.default, BaseModel):
            yield from settings(type(field.default), prefix=f"{name}.")
            continue
        unset = field.is_required() or field.default in (None, (), {})
        default = "" if unset else "`{}`".format(json.dumps(field.default).strip('"'))
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." * bool(choices)
        yield f"| `{prefix}{name}` | {default} | {field.description}{listed} |"


def messages(union: object) -> Iterator[str]:
    yield from ("| `type` | Fields | Meaning |", "|---|---|---|")
    for model in get_args(union):
        kinds = ", ".join(f"`{kind}`" for kind in get_args(model.model_fields["type"].annotation))
        fields = ", ".join(f"`{name}`" for name in model.model_fields if name != "type")
        yield f"| {kinds} | {fields} | {' '.join(model.__doc__.split())} |"


def presets() -> Iterator[str]:
    yield from ("| Preset | Microphones | Channels | Array |", "|---|---|---|---|")
    for name in preset_names():
        array, text = Array.preset(name), (DOCS.parent / f"devices/presets/{name}.toml").read_text(encoding="utf-8")
        yield f"| `{name}` | {len(array.positions)} | {array.num_channels} | {text.splitlines()[0].lstrip('# ')} |"


TABLES = {
    "stream settings": lambda: settings(StreamSettings),
    "process settings": lambda: settings(Settings, without=tuple(StreamSettings.model_fields)),
    "query": lambda: settings(Query),
    "array file": lambda: settings(Array),
    "recipe": lambda: settings(Plan),
    "events": lambda: messages(Event | Status),
    "controls": lambda: messages(Control),
    "presets": presets,
}


def renewed(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        return "\n".join([f"<!-- {match[1]} -->", *TABLES[match[1]](), ""])

    return re.sub(r"<!-- ([a-z ]+) -->\n(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    for file in DOCS.glob("*.md"):
        file.write_text(renewed(file.read_text(encoding="utf-8")), encoding="utf-8")
