"""What travels on the native sockets, besides audio and a stream's own events."""

import json
import secrets
from datetime import UTC, datetime
from itertools import count
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError

from beamscribe.devices import InputError
from beamscribe.devices.array import Position
from beamscribe.devices.errors import explain
from beamscribe.streaming.events import Event, Level
from beamscribe.streaming.settings import Sector, Sectors

MAX_CONTROL_CHARACTERS = 2**20


class _Control(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Auth(_Control):
    """Gives the token, as the first message of a client that cannot set headers."""

    type: Literal["auth"]
    token: str


class Flush(_Control):
    """Ends the utterances in progress."""

    type: Literal["flush"]


class Steer(_Control):
    """Changes whichever of `look` and `ignore` it has. A null `look` listens all round again."""

    type: Literal["steer"]
    look: FiniteFloat | None = None
    ignore: Sectors = ()


class Mute(_Control):
    """Stops recognition, monitoring and recording, or with `muted` false starts them again."""

    type: Literal["mute"]
    muted: bool = True


class Expect(_Control):
    """Replaces whichever of `grammar` and `phrases` it has, from the next utterance. An empty one removes it."""

    type: Literal["expect"]
    grammar: str | None = None
    phrases: list[str] | None = None


class Lost(_Control):
    """Says that audio was lost here, so that later times stay true."""

    type: Literal["gap"]
    seconds: float = Field(ge=0, le=1e9)


class KeepAlive(_Control):
    """Keeps a stream open while it has no audio to send."""

    type: Literal["keepalive"]


class End(_Control):
    """There is no more audio. The last finals follow, then `done`."""

    type: Literal["end"]


Control = Auth | Flush | Steer | Mute | Expect | Lost | KeepAlive | End
CONTROLS: TypeAdapter[Control] = TypeAdapter(Annotated[Control, Field(discriminator="type")])


def parse_control(text: str) -> Control:
    if len(text) > MAX_CONTROL_CHARACTERS:
        raise InputError(f"A text message may have {MAX_CONTROL_CHARACTERS} characters. Send audio as binary.")
    try:
        return CONTROLS.validate_json(text)
    except ValidationError as error:
        raise InputError(f"A text message must be a JSON control: {explain(error)}.") from error


class Status(BaseModel):
    """A room's heartbeat. `delay` is how long the last final took to follow its last word, in seconds."""

    type: Literal["status"] = "status"
    room: str
    state: Literal["live", "muted", "offline"]
    positions: tuple[Position, ...] | None = None
    look: float | None = None
    ignore: tuple[Sector, ...] = ()
    microphones: list[Level] = []
    delay: float | None = None


class Envelope(NamedTuple):
    """An event with its place in its stream, and the JSON that carries both."""

    event: Event
    stream: str
    seq: int
    text: str


def stamped(message: BaseModel, stream: str | None = None, seq: int | None = None) -> str:
    """JSON with the UTC time. Messages that belong to no stream have null for `stream` and `seq`."""
    utc = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    fields: dict[str, Any] = message.model_dump() | {"stream": stream, "seq": seq, "utc": utc}
    return json.dumps(fields, separators=(",", ":"))


class Stamper:
    """Numbers one stream's events from 0."""

    def __init__(self) -> None:
        self.stream, self._numbers = secrets.token_hex(8), count()

    def __call__(self, event: Event) -> Envelope:
        seq = next(self._numbers)
        return Envelope(event, self.stream, seq, stamped(event, self.stream, seq))


def protocol_schema() -> dict[str, Any]:
    """A JSON Schema that every message from the server fits. What a client may send is `$defs/Control`."""
    schema = TypeAdapter(Event | Status).json_schema(mode="serialization")
    controls = CONTROLS.json_schema()
    schema["$defs"] |= controls.pop("$defs") | {"Control": controls}
    stamp = {
        "stream": {"type": ["string", "null"]},
        "seq": {"type": ["integer", "null"]},
        "utc": {"type": "string"},
    }
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, "properties": stamp, "required": ["type", *stamp], **schema}
