"""Make a demo scene: two synthetic voices and a fan in a simulated room, heard by `circular8`.

    python scripts/demo_scene.py devices/demo/meeting.flac
    python scripts/demo_scene.py devices/demo/spelling.flac

Needs piper-tts and pyroomacoustics. Piper draws its own random numbers, so each run differs a little.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice
from scipy import signal

from beamscribe.devices import Array

RATE = 16_000
ROOM, CENTRE, T60 = [6.0, 5.0, 2.8], np.array([3.1, 2.3, 1.0]), 0.35
TALKERS = {40: "en_US-ljspeech-medium", 160: "en_US-john-medium"}
FAN_AZIMUTH, FAN_DECIBELS = 280, -6
MEETING = [
    (40, "Good morning. Can you hear me over the noise of the fan?"),
    (160, "Yes, and I am sitting on the other side of the table."),
    (40, "Please turn on the kitchen light."),
    (160, "Eight microphones are better than one."),
]
SPELLING = [
    (40, "Four one two, three zero nine."),
    (160, "Nineteen sixty seven."),
    (40, "Enter two four five."),
    (160, "Stop."),
]


def speak(voice: str, text: str) -> NDArray[np.float32]:
    locale, name, quality = voice.split("-")
    stem = f"{locale[:2]}/{locale}/{name}/{quality}/{voice}"
    files = [hf_hub_download("rhasspy/piper-voices", f"{stem}.onnx{suffix}") for suffix in ("", ".json")]
    piper = PiperVoice.load(*files)
    sound = np.concatenate([chunk.audio_float_array for chunk in piper.synthesize(text)])
    sound = soxr.resample(sound, piper.config.sample_rate, RATE)
    return sound / sound.std()


def heard_from(azimuth: float, sound: NDArray[np.floating]) -> NDArray[np.floating]:
    """(samples, microphones) of a sound 1.7 m away."""
    absorption, order = pyroomacoustics.inverse_sabine(T60, ROOM)
    room = pyroomacoustics.ShoeBox(ROOM, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
    room.add_microphone_array((CENTRE + Array.load("circular8").positions).T)
    around = np.radians(azimuth)
    room.add_source(CENTRE + np.array([1.7 * np.cos(around), 1.7 * np.sin(around), 0.2]), signal=sound)
    room.simulate()
    return room.mic_array.signals.T


def main(target: Path, script: list[tuple[int, str]]) -> None:
    rng = np.random.default_rng(0)
    mix, utterances, at = np.zeros((60 * RATE, 8)), [], RATE
    for azimuth, text in script:
        sound = speak(TALKERS[azimuth], text)
        wet = heard_from(azimuth, sound)
        mix[at : at + len(wet)] += wet / wet[: len(sound)].std()
        start, end = round(at / RATE, 2), round((at + len(sound)) / RATE, 2)
        utterances.append({"start": start, "end": end, "text": text, "azimuth": azimuth})
        at += len(sound) + RATE
    fan = heard_from(FAN_AZIMUTH, signal.lfilter([1], [1, -0.9], rng.standard_normal(at + RATE)))[RATE : RATE + at]
    mix = mix[:at] + fan / fan.std() * 10 ** (FAN_DECIBELS / 20) + 0.01 * rng.standard_normal((at, 8))
    soundfile.write(target, 0.25 * mix / np.abs(mix).max(), RATE, "PCM_16")
    entry = {"audio": target.name, "array": "circular8", "condition": "demo", "utterances": utterances}
    target.with_suffix(".jsonl").write_text(json.dumps(entry) + "\n")


if __name__ == "__main__":
    main(target := Path(sys.argv[1]), SPELLING if target.stem == "spelling" else MEETING)
