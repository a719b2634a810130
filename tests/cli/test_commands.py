import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import soundfile
from websockets.sync.client import connect

from beamscribe.devices.demo import DEMO_MANIFEST, SPELLING_SCENE
from support.audio import MEETING, NUMBER, RATE, SPELLING, first_sentence, meeting, pcm
from support.programs import BEAMSCRIBE, ROOT, Process, beamscribe, serving
from support.served import receive

SMALL = "--model", "alphadigits", "--array", "circular8"


@pytest.fixture
def recording(tmp_path):
    soundfile.write(tmp_path / "a.wav", first_sentence(), RATE)
    return tmp_path / "a.wav"


@pytest.mark.parametrize(("model", "words"), [("parakeet", MEETING), ("alphadigits", SPELLING)])
def test_the_demo_shows_the_words_and_directions(model, words):
    status, output, errors = beamscribe("demo", "--model", model)
    assert (status, " ".join(line.split("°")[1].strip() for line in output.splitlines())) == (0, words)
    assert "synthetic" in errors
    assert "http://127.0.0.1:" in errors


def test_help_loads_nothing_heavy():
    script = "import sys, beamscribe.cli.app; print({'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_bad_file_does_not_lose_the_others(recording, tmp_path):
    shutil.copy(recording, tmp_path / "b.wav")
    files = recording, tmp_path / "missing.wav", tmp_path / "b.wav"
    status, _, errors = beamscribe("transcribe", *files, "--format", "srt", "--out", tmp_path / "out", *SMALL)
    assert (status, "missing.wav" in errors) == (2, True)
    assert [NUMBER in file.read_text() for file in (tmp_path / "out").iterdir()] == [True, True]


def test_standard_input_and_merged_files(recording, tmp_path):
    files = [tmp_path / f"{channel}.flac" for channel in range(8)]
    for file, channel in zip(files, first_sentence().T, strict=True):
        soundfile.write(file, channel, RATE)
    assert beamscribe("transcribe", "-", *SMALL, input=recording.read_bytes())[1] == NUMBER + "\n"
    assert (
        beamscribe("transcribe", "-", "--raw", "16000:8:s16le", *SMALL, input=pcm(first_sentence()))[1] == NUMBER + "\n"
    )
    events = [
        json.loads(line)
        for line in beamscribe("transcribe", *files, "--merge", "--format=jsonl", *SMALL)[1].splitlines()
    ]
    assert [(event["text"], round(event["azimuth"], -1)) for event in events if event["type"] == "final"] == [
        (NUMBER, 40)
    ]


def test_enhance_writes_aligned_mono(recording, tmp_path):
    assert beamscribe("enhance", recording, tmp_path / "out.wav", "--array=circular8")[0] == 0
    assert soundfile.read(tmp_path / "out.wav")[0].shape == (len(first_sentence()),)


def test_evaluate_compares_settings_and_reports(tmp_path):
    report = tmp_path / "report.html"
    _, output, _ = beamscribe("evaluate", DEMO_MANIFEST, "--compare", "look=40", "--report", report, "--json")
    everyone, one = map(json.loads, output.splitlines())
    assert (everyone["errors"], one["errors"], everyone["words"]) == (0, 18, len(MEETING.split()))
    assert everyone["direction_p95"] < 3
    assert "<td>look=40</td>" in report.read_text()


def test_calibrate_writes_an_array_that_doctor_accepts(recording, tmp_path):
    assert (
        beamscribe("calibrate", recording, "--array=circular8", "--out", tmp_path / "a.toml", "--azimuth=200")[0] == 0
    )
    status, output, _ = beamscribe("doctor", recording, "--array", tmp_path / "a.toml")
    assert (status, "from 200°" in output) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transcribe a.wav --array uma16 --model alphadigits", "needs 16 channels, but the audio has 8"),
        ("transcribe a.wav --array circle", "Use one of"),
        (f"transcribe {ROOT / 'README.md'}", "not audio"),
        ("transcribe a.wav --model nothing", "not a known model"),
        ("transcribe a.wav --model alphadigits --grammar nothing", "Cannot read nothing"),
        ("enhance a.wav ./a.wav", "is an input"),
        ("serve --file a.wav --set subtraction=offline", "reads ahead"),
    ],
)
def test_a_mistake_gets_one_line(recording, arguments, message):
    status, output, errors = beamscribe(*arguments.split(), cwd=recording.parent)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


@pytest.mark.usefixtures("sound_server")
def test_devices_are_listed_and_a_missing_one_is_explained():
    assert "array8" in beamscribe("devices")[1]
    status, _, errors = beamscribe("listen", "--device", "nothing")
    assert (status, errors.count("\n"), "beamscribe devices" in errors) == (2, 1, True)


@pytest.mark.parametrize(
    ("command", "number"), [("listen", signal.SIGINT), ("listen", signal.SIGTERM), ("send", signal.SIGINT)]
)
def test_a_signal_delivers_the_utterance_in_progress(command, number, server):
    where = [server.address, "--room=signal"] if command == "send" else []
    with Process(*BEAMSCRIBE, command, *where, "--file", SPELLING_SCENE, "--json", *SMALL) as process:
        process.until('"text":"four one')
        process.popen.send_signal(number)
        assert '"text":"four one' in process.until('"final"')
        assert process.popen.wait(10) == 0


def test_the_virtual_array_is_heard_over_the_socket_and_survives_a_restart(sound_server):
    with (
        serving("--device", "array8", "--array", "circular8") as process,
        connect(f"ws://{process.address}/v1/rooms/default/events", max_queue=None) as link,
    ):

        def clock_offset():
            began = time.monotonic()
            sound_server.play(first_sentence())
            final = receive(link, "final")
            assert (final["text"], round(final["azimuth"], -1)) == (NUMBER, 40)
            return began - final["start"]

        before = clock_offset()
        sound_server.kill()
        receive(link, "warning", code="device_lost")
        receive(link, "status", state="offline")
        time.sleep(3)
        sound_server.start()
        back = time.monotonic()
        receive(link, "warning", code="device_restored")
        print(f"restored after {time.monotonic() - back:.1f} s")
        assert clock_offset() == pytest.approx(before, abs=2)


def test_the_command_example_goes_from_a_microphone_to_a_command(sound_server):
    with Process(sys.executable, ROOT / "examples/commands.py", "array8", "circular8") as process:
        process.until("Listening")
        sound_server.play(meeting()[6 * RATE : 14 * RATE])
        *command, azimuth = process.until("from").split()
    assert (command, round(float(azimuth), -1)) == (["lights", "on", "kitchen", "from"], 40)
