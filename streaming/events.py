"""What a stream reports. Times are seconds from its first sample, and azimuths are degrees."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

Rounded = Annotated[float, AfterValidator(lambda value: round(value, 3))]
Azimuth = Annotated[float, AfterValidator(lambda value: round(value % 360, 1) % 360)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Ready(_Record):
    """The server has accepted a stream in this format."""

    type: Literal["ready"] = "ready"
    rate: int
    channels: int
    encoding: str | None = None


class SpeechStart(_Record):
    """An utterance has begun. Exactly one `Final` or `Rejected` will close it."""

    type: Literal["speech_start"] = "speech_start"
    utterance: int
    start: Rounded
    azimuth: Azimuth | None
    talker: int


class Partial(_Record):
    """The words so far. Every later result for the utterance begins with `stable`."""

    type: Literal["partial"] = "partial"
    utterance: int
    text: str
    stable: str
    azimuth: Azimuth | None
    talker: int


class Word(_Record):
    word: str
    start: Rounded
    end: Rounded
    confidence: Rounded


class Alternative(_Record):
    """`confidence` is its share of the probability of all the alternatives."""

    text: str
    confidence: Rounded


class Final(_Record):
    """An utterance's words. `confidence` is the mean of theirs.

    Under a JSGF grammar it has the `rule` and `tags` that it matched. `alternatives`, where asked for,
    begin with `text` itself.
    """

    type: Literal["final"] = "final"
    utterance: int
    text: str
    start: Rounded
    end: Rounded
    azimuth: Azimuth | None
    talker: int
    confidence: Rounded
    words: list[Word]
    rule: str | None = None
    tags: list[str] = []
    alternatives: list[Alternative] = []


class Rejected(_Record):
    """An utterance has ended without a result."""

    type: Literal["rejected"] = "rejected"
    utterance: int
    start: Rounded
    end: Rounded
    reason: Literal["no_words", "outside_grammar", "interrupted"]


class Source(_Record):
    """A sound being tracked. `talker` is set while it is being transcribed."""

    azimuth: Azimuth
    strength: Rounded
    talker: int | None


class Direction(_Record):
    """The tracked sources, strongest first. An empty list says that the last one has stopped."""

    type: Literal["direction"] = "direction"
    time: Rounded
    sources: list[Source]


class Level(_Record):
    """A microphone's recent level, in decibels below full scale. One that is not `ok` is left out."""

    level: Annotated[float, AfterValidator(lambda value: round(value, 1))]
    state: Literal["ok", "dead", "noisy"]


class Notice(_Record):
    """Something went wrong. A stream goes on after a warning, and ends after an error."""

    type: Literal["warning", "error"]
    code: str
    message: str


class Done(_Record):
    """The last event of a stream."""

    type: Literal["done"] = "done"
    duration: Rounded


Event = Ready | SpeechStart | Partial | Final | Rejected | Direction | Notice | Done
