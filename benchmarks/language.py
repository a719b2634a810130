"""Grammars and phrases. Needs piper-tts, whose voices speak the commands.

CORPUS has `read/test.tsv`, and room responses as `rooms/*-far-*.flac`.
"""

import re
from collections import Counter
from functools import cache

import numpy as np
import soxr
from common import CIRCLE, RATE, finals_of, read, recognizer_for, row, run_parts, text_of, wall_seconds
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy import signal

from beamscribe.models.hmm.lexicon import look_up
from beamscribe.models.language import plain_words
from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.manifest import read_manifest
from beamscribe.workflows.simulation.sounds import at_level

COMMANDS = [
    *(
        f"turn {state} the {thing}"
        for state in ("on", "off")
        for thing in ("kitchen light", "bedroom light", "fan", "radio")
    ),
    *(f"{verb} the {thing}" for verb in ("open", "close") for thing in ("front door", "window", "curtains")),
    *("volume up", "volume down", "next track", "play some music", "stop the music", "what time is it", "come here"),
    *("go forward", "go back", "turn left", "turn right", "follow me", "call for help", "set a timer for ten minutes"),
    *("lock the garage", "good night"),
]


@cache
def voice(name):
    stem = f"en/{name.replace('-', '/')}/{name}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + suffix) for suffix in ("", ".json")))


def spoken(name, text):
    sound = np.concatenate([chunk.audio_float_array for chunk in voice(name).synthesize(f"{text.capitalize()}.")])
    return soxr.resample(sound, voice(name).config.sample_rate, RATE)


def sentences(options):
    rows = read_manifest(options.corpus / "read/test.tsv")
    talkers = sorted({each.utterances[0].speaker for each in rows})
    return [each for each in rows if talkers.index(each.utterances[0].speaker) % 2 == options.half]


def commands(options):
    """of commands across a room, the % accepted and right, and wrong; of other sentences, the % accepted"""
    rng, rooms, scenes = np.random.default_rng(options.half), sorted(options.corpus.glob("rooms/*-far-*.flac")), []
    for name in options.voices.split(","):
        for part in np.array_split(rng.permutation(COMMANDS), 3):
            clips = [np.pad(at_level(spoken(name, text), 0), (RATE, RATE // 2)) for text in part]
            wet = at_level(signal.fftconvolve(np.concatenate(clips)[:, None], read(rng.choice(rooms)), axes=0), -30)
            scenes.append(
                (part, np.cumsum([len(clip) for clip in clips]) / RATE, wet + 1e-3 * rng.standard_normal(wet.shape))
            )
    for model in options.models.split(","):
        recognizer, outcomes = recognizer_for(f"model={model} search.tolerance={options.tolerance}"), Counter()
        recognizer.expect(grammar="\n".join(COMMANDS))
        for texts, ends, samples in scenes:
            finals = finals_of(recognizer, samples, CIRCLE)
            for index, text in enumerate(texts):
                heard = text_of(final for final in finals if np.searchsorted(ends, final.start) == index)
                outcomes["right" if heard == text else "wrong" if heard else "rejected"] += (
                    100 / len(scenes) / len(texts)
                )
        accepted = [bool(finals_of(recognizer, read(each.audio))) for each in sentences(options)]
        row(
            model,
            float(outcomes["right"]),
            float(outcomes["wrong"]),
            100 * float(np.mean(accepted)),
            f"of {len(accepted)}",
        )


def phrases(options):
    """errors on 100 rare words, and overall WER, without and with them as phrases"""
    rows = sentences(options)
    counts = Counter(word for each in rows for word in plain_words(each.text))
    # Rare is judged without the recogniser: absent from the CMU dictionary first, and then long.
    rare = sorted(
        (word for word in counts if re.fullmatch("[a-z]{4,}", word)), key=lambda w: (bool(look_up(w)), -len(w), w)
    )[:100]
    for listed in [], rare:
        recognizer = recognizer_for()
        recognizer.expect(phrases=listed)
        pairs = [(plain_words(each.text), text_of(finals_of(recognizer, read(each.audio)))) for each in rows]
        missed = sum(max(0, said.count(word) - heard.split().count(word)) for said, heard in pairs for word in rare)
        errors = sum(word_errors(" ".join(said), heard) for said, heard in pairs)
        row(
            f"{len(listed)} phrases", f"{missed} of {sum(counts[word] for word in rare)}", 100 * errors / counts.total()
        )


def compiling(options):
    """seconds to compile 10,000 different sentences of six words"""
    words = sorted({word for each in sentences(options) for word in plain_words(each.text) if look_up(word)})
    text = "\n".join(" ".join(line) for line in np.random.default_rng(0).choice(words, (10_000, 6)))
    for model in options.models.split(","):
        recognizer = recognizer_for(f"model={model}")
        row(model, wall_seconds(lambda recognizer=recognizer: recognizer.expect(grammar=text)))


if __name__ == "__main__":
    defaults = {
        "half": 1,
        "voices": "en_US-ljspeech-medium,en_US-john-medium,en_GB-cori-high",
        "models": "parakeet,alphadigits",
        "tolerance": 1.0,
    }
    run_parts(__doc__, [commands, phrases, compiling], corpus=None, **defaults)
