"""The one tree of settings behind flags, the TOML file, the environment and the query string."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from beamscribe.devices.array import Array
from beamscribe.devices.errors import InputError, explain
from beamscribe.devices.text import read_text, read_toml

Degrees = Annotated[FiniteFloat, AfterValidator(lambda degrees: degrees % 360)]
AnyCase = BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
Commas = BeforeValidator(lambda items: [*filter(None, items.split(","))] if isinstance(items, str) else items)
Blank = BeforeValidator(lambda value: None if value == "" else value)


def room_name(name: str) -> str:
    """Names are the same in any letter case."""
    if not (0 < len(name) <= 64 and name.isprintable() and "/" not in name):
        raise InputError("A room's name has 1 to 64 printable characters, and no slash.")
    return name.casefold()


def _split_address(address: Any) -> Any:
    if isinstance(address, str) and ":" not in address:
        raise ValueError(f"'{address}' is not HOST:PORT, such as 127.0.0.1:10300")
    return [part.strip("[]") for part in address.rsplit(":", 1)] if isinstance(address, str) else address


RoomName = Annotated[str, AfterValidator(room_name)]
Address = Annotated[tuple[str, Annotated[int, Field(ge=0, le=65535)]], BeforeValidator(_split_address)]
Secret = Annotated[SecretStr, Field(min_length=1)]
File = Annotated[Annotated[Path, AfterValidator(Path.expanduser)] | None, Blank]
Names = Annotated[tuple[str, ...], Commas]


class Sector(NamedTuple):
    """The directions counter-clockwise from `start` to `end`."""

    start: Degrees
    end: Degrees

    def holds(self, azimuth: float) -> bool:
        return (azimuth - self.start) % 360 <= (self.end - self.start) % 360


def _split_sector(sector: Any) -> Any:
    if isinstance(sector, str) and sector.count(":") != 1:
        raise ValueError(f"'{sector}' is not FROM:TO in degrees, such as 90:135")
    return sector.split(":") if isinstance(sector, str) else sector


Sectors = Annotated[tuple[Annotated[Sector, BeforeValidator(_split_sector)], ...], Commas, Field(max_length=16)]


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy with `changes`, whose keys may be dotted paths."""
        tree = self.model_dump()
        _merge(tree, changes)
        try:
            return self.model_validate(tree)
        except ValidationError as error:
            raise InputError(f"Bad setting: {explain(error)}.") from error


def _merge(tree: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for path, value in changes.items():
        if path.count(".") > 3:
            raise InputError("Bad setting: no key has that many dots; check its spelling.")
        key, _, rest = path.partition(".")
        change = {rest: value} if rest else value
        if isinstance(change, Mapping) and isinstance(tree.setdefault(key, {}), dict):
            _merge(tree[key], change)
        else:
            tree[key] = change


USUAL_PAUSE = 0.5


class EndpointSettings(_Group):
    pause: float | None = Field(
        None,
        ge=0.3,
        le=5,
        description="Seconds without speech that end an utterance. Unset is 0.5, or 0.4 for an HMM with no grammar.",
    )
    pre_roll: float = Field(0.5, ge=0, le=2, description="Seconds kept from before speech is detected.")
    max_utterance: float = Field(30, ge=4, le=300, description="Seconds at which an utterance is cut, between words.")


class SearchSettings(_Group):
    beam: float = Field(
        0, ge=0, le=1000, description="Paths this many nats behind are dropped; 0 is the model's choice."
    )
    max_active: int = Field(
        0, ge=0, le=5000, description="The most paths that survive a frame; 0 is the model's choice."
    )
    tolerance: float = Field(1, gt=0, le=100, description="Higher accepts speech that fits the grammar less well.")


class StreamSettings(_Group):
    """What each stream may choose for itself. Nothing here names a file or a device."""

    look: Annotated[Degrees | None, Blank] = Field(None, description="Transcribe this direction only.")
    ignore: Sectors = Field((), description="Sectors never to transcribe, each `FROM:TO` counter-clockwise.")
    talkers: int = Field(1, ge=1, le=3, description="How many people may be transcribed at once.")
    partials: bool = Field(True, description="Report words while they are being spoken.")
    alternatives: int = Field(0, ge=0, le=10, description="How many readings each final lists.")
    adaptation: bool = Field(True, description="An HMM model adapts to each talker from their confident finals.")
    rotation: Degrees = Field(0, description="Degrees by which the array is turned counter-clockwise.")
    upside_down: bool = Field(False, description="The array is flipped about its x axis, before any rotation.")
    dereverberation: Annotated[Literal["wpe", "none"], AnyCase] = Field(
        "wpe", description="Removes late echoes from every channel."
    )
    delays: Annotated[Literal["pscm", "gcc-phat", "tdcm"], AnyCase] = Field(
        "pscm", description="The delay estimator. An array of unknown geometry always uses `gcc-phat`."
    )
    beamformer: Annotated[
        Literal["mpdr", "mvdr", "superdirective", "griffiths-jim", "delay-and-sum", "none"], AnyCase
    ] = Field("mpdr", description="`none` takes the first microphone.")
    postfilter: Annotated[Literal["blend", "spatial", "coherence", "none"], AnyCase] = Field(
        "blend", description="Removes the noise left in the beam of several microphones."
    )
    noise_filter: Annotated[Literal["wiener", "spectral-subtraction", "none"], AnyCase] = Field(
        "none", description="Removes steady noise from mono input."
    )
    floor: float = Field(0, ge=0, le=1, description="The least gain of either filter; 0 is the model's choice.")
    subtraction: Annotated[Literal["online", "past-and-present", "offline", "none"], AnyCase] = Field(
        "online", description="Long-term log spectral subtraction. Live audio takes `online` or `none`."
    )
    endpoint: EndpointSettings = EndpointSettings()
    search: SearchSettings = SearchSettings()

    def check_live(self) -> None:
        if self.subtraction in ("offline", "past-and-present"):
            raise InputError(f"subtraction={self.subtraction} reads ahead, so it is for files. Use `online`.")


class ServerSettings(_Group):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on; 0 takes a free one.")
    token: Annotated[Secret | None, Blank] = Field(None, description="What clients must give. Needed beyond loopback.")
    token_file: File = Field(None, description="A file with the token. One is written there if it is missing.")
    room_tokens: dict[RoomName, Secret] = Field({}, description="A read-only token for each room that is named.")
    origins: Names = Field((), description="Web origins that may connect, besides the server's own.")
    hosts: Names = Field((), description="Names to answer to, besides addresses and this machine's own.")
    max_streams: int = Field(0, ge=0, description="Further streams are refused; 0 is what the cores can serve.")
    max_followers: int = Field(500, ge=1, description="Further followers and listeners are refused.")
    max_upload_mb: float = Field(100, gt=0, description="Larger uploads are refused.")
    idle_seconds: float = Field(30, gt=0, description="A sender that is silent for this long is closed.")
    wyoming: Annotated[Address | None, Blank] = Field(None, description="`HOST:PORT` for Wyoming speech to text.")
    wyoming_microphone: Annotated[Address | None, Blank] = Field(
        None, description="`HOST:PORT` for a room's beam as a Wyoming microphone."
    )
    wyoming_room: RoomName = Field("default", description="The room that the Wyoming microphone plays.")

    def given_token(self) -> str | None:
        if self.token or not self.token_file:
            return self.token.get_secret_value() if self.token else None
        if not (token := read_text(self.token_file).strip()):
            raise InputError(f"{self.token_file} is empty. Put a token in it, or delete it to have one made.")
        return token


class SourceSettings(_Group):
    array: Annotated[str | None, Blank] = Field(None, description="A preset or an array file.")
    device: Annotated[str | None, Blank] = Field(
        None, description="The input: part of its name, `card:ID` or `usb:PORT`."
    )
    file: File = Field(None, description="A recording to play at its own pace, in place of a device.")
    channels: int | None = Field(None, ge=1, description="Channels to record, if not the array's or the device's.")


class RoomSettings(SourceSettings):
    """One of a server's own arrays."""

    look: Annotated[Degrees | None, Blank] = None
    ignore: Sectors = ()
    rotation: Degrees = 0
    upside_down: bool = False


class Settings(SourceSettings, StreamSettings):
    """Everything, including what only the owner of the process may choose."""

    model: str = Field("parakeet", description="`parakeet`, `alphadigits`, or a model's folder.")
    grammar: File = Field(None, description="JSGF, or one sentence a line. Other speech is rejected.")
    phrases: File = Field(None, description="Names and jargon to favour, one a line.")
    ngram: File = Field(None, description="An ARPA language model that weights the search.")
    lexicon: File = Field(None, description="More pronunciations, for an HMM model.")
    cache: File = Field(None, description="Where converted models are kept; unset is the user's cache.")
    threads: int = Field(0, ge=0, le=256, description="Threads for the model; 0 is one per core.")
    record: File = Field(None, description="A folder in which the server keeps audio and transcripts.")
    record_quota_gb: float = Field(10, gt=0, description="Recording stops when its folder holds this much.")
    rooms: dict[RoomName, RoomSettings] = Field({}, description="The server's own arrays, by room.")
    server: ServerSettings = ServerSettings()

    @classmethod
    def load(cls, file: Path | None = None, assignments: Iterable[str] = ()) -> Self:
        """The defaults, overridden by the file, the environment and then each `key=value`."""
        settings = cls()
        if file:
            written = read_toml(file)
            try:
                settings = settings.updated(written)
            except InputError as error:
                raise InputError(f"{file}: {error}") from error
        return settings.updated(EnvSettingsSource(_Environment)()).assigned(assignments)

    def assigned(self, assignments: Iterable[str]) -> Self:
        settings = self
        for assignment in assignments:
            key, equals, value = assignment.partition("=")
            if not equals:
                raise InputError(f"'{assignment}' is not key=value, such as endpoint.pause=0.8.")
            settings = settings.updated({key.strip().lower(): value.strip()})
        return settings

    def overridden(self, flags: Mapping[str, Any]) -> Self:
        """With each of `flags` that was given."""
        return self.updated({name: value for name, value in flags.items() if value is not None})

    def load_array(self) -> Array | None:
        return Array.load(self.array) if self.array else None

    def for_stream(self) -> StreamSettings:
        return StreamSettings(**{name: getattr(self, name) for name in StreamSettings.model_fields})


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix="BEAMSCRIBE_", env_nested_delimiter="__", enable_decoding=False)
