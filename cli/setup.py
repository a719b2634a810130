"""Commands that get a machine and an array ready."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import Device, with_settings

if TYPE_CHECKING:
    from beamscribe.devices import Array, Samples
    from beamscribe.streaming import Settings

Recording = Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A recording, in place of a device.")]
Seconds = Annotated[float, typer.Option(min=1, max=60, help="How long to listen.")]

_FILE_SECONDS = 30


def devices() -> None:
    """List the inputs, with the array preset that matches each."""
    from beamscribe.cli.display import print_table
    from beamscribe.devices import list_inputs, presets_for
    from beamscribe.devices.inputs import permission_hint

    if not (inputs := list_inputs()):
        print(f"There are no input devices. Plug one in.{permission_hint()}", file=sys.stderr)
        return
    rows = [
        [
            device.name + " (default)" * device.is_default,
            *(device.host_api, str(device.channels), str(device.rate)),
            *(" or ".join(presets_for(device.name)) or "-", " ".join(device.selectors) or "-"),
        ]
        for device in inputs
    ]
    print_table(["name", "host API", "channels", "rate", "preset", "also called"], rows)


@with_settings
def prepare(settings: "Settings") -> None:
    """Fetch, convert and compile now, so that later runs need no network. Prints the model's folder."""
    from beamscribe.streaming import Recognizer

    recognizer = Recognizer(settings)
    recognizer.warm_up()
    print(recognizer.model.folder)


def _hear(settings: "Settings", file: Path | None, seconds: float, ask: str) -> tuple["Samples", int, "Array | None"]:
    import contextlib

    from beamscribe.devices import Microphone, open_audio
    from beamscribe.workflows.survey import capture

    array = settings.load_array()
    if file:
        with open_audio(file) as recording:
            samples, rate = recording.read(_FILE_SECONDS * recording.rate), recording.rate
    else:
        with contextlib.closing(Microphone(settings.device, array, settings.channels)) as microphone:
            print(f"Listening to '{microphone.name}' for {seconds:g} s. {ask}", file=sys.stderr)
            samples, rate, array = capture(microphone, seconds), microphone.rate, microphone.array
    return samples, rate, array and array.mounted(settings.rotation, settings.upside_down)


@with_settings
def doctor(settings: "Settings", file: Recording = None, device: Device = None, seconds: Seconds = 5) -> None:
    """Say what is wrong with an array. The exit status is 1 if anything is."""
    from beamscribe.workflows.doctor import examine

    findings = examine(*_hear(settings.overridden({"device": device}), file, seconds, "Please talk."))
    for finding in findings:
        print(f"{'Fault: ' * finding.is_fault}{finding.message}")
    if any(finding.is_fault for finding in findings):
        raise typer.Exit(1)
    print("Nothing is wrong.")


@with_settings
def calibrate(
    settings: "Settings",
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="The array file to write.")],
    file: Recording = None,
    device: Device = None,
    seconds: Seconds = 8,
    azimuth: Annotated[float, typer.Option(min=-360, max=360, help="What to call the talker's direction.")] = 0,
) -> None:
    """Measure the microphones' gains and which way is the front, and write an array file."""
    from beamscribe.devices import InputError
    from beamscribe.workflows.calibrate import calibrate
    from beamscribe.workflows.outputs import check_not_an_input, writing

    check_not_an_input(out, [Path(name) for name in (file, settings.array) if name])
    samples, rate, array = _hear(settings.overridden({"device": device}), file, seconds, "Talk from the front.")
    if array is None:
        raise InputError("Calibrating needs the microphones' positions. Give them with --array.")
    calibrated = calibrate(samples, rate, array, azimuth)
    with writing(out) as unfinished:
        calibrated.save(unfinished)
    print(f"Gains in dB: {', '.join(f'{gain:+.1f}' for gain in calibrated.gains)}. Use --array {out}.")
