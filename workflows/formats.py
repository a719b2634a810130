"""Events as text, JSON lines or subtitles."""

import html
import json
from collections.abc import Callable, Iterable, Iterator

from beamscribe.streaming.events import Event, Final, Word

_CUE_CHARACTERS = 74
_CUE_SECONDS = 6.0


def as_text(events: Iterable[Event]) -> Iterator[str]:
    return (f"{event.text}\n" for event in events if isinstance(event, Final))


def as_jsonl(events: Iterable[Event]) -> Iterator[str]:
    return (f"{event.model_dump_json()}\n" for event in events)


def as_srt(events: Iterable[Event]) -> Iterator[str]:
    for number, (_, words) in enumerate(_cues(events), 1):
        # SubRip has no escapes, so whatever a player would take for markup is swapped for a look-alike.
        text = " ".join(word.word for word in words).translate(str.maketrans("<>{}", "‹›❴❵"))
        yield f"{number}\n{_span(words, ',')}\n{text}\n\n"


def as_vtt(events: Iterable[Event]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for talker, words in _cues(events):
        text = html.escape(" ".join(word.word for word in words), quote=False)
        yield f"{_span(words, '.')}\n<v Talker {talker}>{text}\n\n"


FORMATS: dict[str, Callable[[Iterable[Event]], Iterator[str]]] = {
    "text": as_text,
    "jsonl": as_jsonl,
    "srt": as_srt,
    "vtt": as_vtt,
}


def labelled(lines: Iterable[str], name: str, format: str) -> Iterator[str]:
    """Lines of text or JSON, each with the name of the file that it comes from."""
    return (
        json.dumps({"file": name} | json.loads(line)) + "\n" if format == "jsonl" else f"{name}: {line}"
        for line in lines
    )


def _cues(events: Iterable[Event]) -> Iterator[tuple[int, list[Word]]]:
    """Each final's talker and words, in pieces that are short enough to read."""
    for final in (event for event in events if isinstance(event, Final)):
        cue: list[Word] = []
        for word in final.words:
            length = sum(len(each.word) + 1 for each in cue) + len(word.word)
            if cue and (length > _CUE_CHARACTERS or word.end - cue[0].start > _CUE_SECONDS):
                yield final.talker, cue
                cue = []
            cue.append(word)
        yield final.talker, cue


def _span(words: list[Word], point: str) -> str:
    def clock(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"

    return f"{clock(words[0].start)} --> {clock(words[-1].end)}"
