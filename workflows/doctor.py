"""Says in plain words what is wrong with an array."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from beamscribe.devices import Array, InputError, Samples
from beamscribe.devices.capture import ONLY_ZEROS
from beamscribe.devices.roles import channel_shift
from beamscribe.streaming.spatial.geometry import SPEED_OF_SOUND, Geometry
from beamscribe.workflows.survey import HERTZ, Survey

CLEAR = 0.1
"""The least clarity at which delays can be trusted."""
_FITS = 0.82
_LEVEL_SPREAD = 6


class Finding(NamedTuple):
    is_fault: bool
    message: str


def examine(samples: Samples, rate: int, array: Array | None) -> list[Finding]:
    """Of a few seconds of (samples, channels) audio, best with someone talking."""
    if array:
        try:
            array.check_channels(samples.shape[1])
        except InputError as error:
            return [Finding(True, f"{error} A device with too few may need its raw multichannel firmware.")]
    channels = list(array.microphone_channels if array else range(samples.shape[1]))
    survey = Survey(microphones := np.nan_to_num(samples[:, channels]), rate)
    if not microphones.any():
        return [Finding(True, f"The input {ONLY_ZEROS}")]
    if array and (shift := channel_shift(samples, array)):
        return [Finding(True, f"The channels are rotated by {shift}: the silent ones are out of place. Record again.")]
    faults = dict(_channel_faults(microphones, survey, channels))
    sound = [index for index in range(len(channels)) if index not in faults]
    faults |= _inversions(survey, sound, array)
    findings = [Finding(True, f"Channel {channels[index]} {fault}") for index, fault in sorted(faults.items())]
    for index in np.flatnonzero(np.abs(offsets := microphones.mean(0)) > 0.02):
        message = (
            f"Channel {channels[index]} has a DC offset of {offsets[index]:+.0%} of full scale, which wastes range."
        )
        findings += [Finding(True, message)] if index not in faults else []
    sound = [index for index in sound if index not in faults]
    if (geometry := Geometry.of(array)) and len(sound) > 1:
        findings.append(_geometry_finding(survey, geometry, sound, channels))
    return findings


def _channel_faults(microphones: Samples, survey: Survey, channels: list[int]) -> Iterator[tuple[int, str]]:
    alive = survey.decibels > survey.decibels.max() - 70
    centred, usual = microphones - microphones.mean(0), np.median(survey.decibels[alive])
    norms = np.linalg.norm(centred, axis=0) + 1e-20
    likeness = centred.T @ centred / norms / norms[:, None]
    for index, channel in enumerate(microphones.T):
        excess, peak = survey.decibels[index] - usual, np.abs(channel).max()
        if excess < -30 or np.ptp(channel) == 0:
            yield index, "is dead. Check its connection, or whether the array has a microphone there."
        elif peak > 0.01 and np.count_nonzero(np.abs(channel) > 0.9995 * peak) > max(20, len(channel) / 2000):
            yield index, "is clipped. Turn the input gain down."
        elif (twins := np.flatnonzero(likeness[index, :index] > 0.99999)).size:
            yield index, f"is a copy of channel {channels[twins[0]]}. The device may need its raw firmware."
        elif abs(excess) > _LEVEL_SPREAD:
            side = "louder" if excess > 0 else "quieter"
            yield (
                index,
                f"is {abs(excess):.0f} dB {side} than the others. Check that it is sound and not covered.",
            )


def _inversions(survey: Survey, sound: list[int], array: Array | None) -> dict[int, str]:
    """Within a quarter of a wavelength, microphones move together wherever the sound comes from."""
    if len(sound) < 2:
        return {}
    positions = np.array(array.positions)[sound] if array else None
    distances = np.array(0.3) if positions is None else np.linalg.norm(positions[:, None] - positions, axis=-1)
    close = (HERTZ[:, None, None] > 90) & (HERTZ[:, None, None] * distances < SPEED_OF_SOUND / 4)
    together = (survey.coherence[:, sound][:, :, sound].real * close).sum(0) / np.maximum(close.sum(0), 1)
    np.fill_diagonal(together, 0)
    signs = np.linalg.eigh(together)[1][:, -1]
    signs *= np.sign(np.sign(signs).sum() + 0.5 * np.sign(signs[0]))
    odd = (signs < 0) & (together[:, signs > 0].min(1, initial=0) < -0.3)
    return {sound[index]: "is inverted. Swap its two wires." for index in np.flatnonzero(odd)}


def _geometry_finding(survey: Survey, geometry: Geometry, sound: list[int], channels: list[int]) -> Finding:
    if survey.clarity(sound) < CLEAR:
        return Finding(False, "No sound stood out, so the channels' order was not checked. Talk while it listens.")
    fit = survey.locate(geometry, sound)
    swaps = {
        (a, b): survey.locate(geometry, sound, [{a: b, b: a}.get(index, index) for index in sound]).quality
        for a, b in combinations(sound if fit.quality < 0.97 and len(sound) <= 16 else (), 2)
    }
    (first, second), quality = max(swaps.items(), key=lambda swap: swap[1], default=((0, 0), 0))
    if quality > max(_FITS, fit.quality + 0.05):
        remedy = f"Channels {channels[first]} and {channels[second]} seem to be swapped."
    elif fit.quality < _FITS:
        remedy = "Check the order of the positions and their scale, or try again with one talker, closer."
    else:
        return Finding(False, f"The sound came from {fit.azimuth:.0f}°, and its delays fit the geometry.")
    return Finding(True, f"The channels' order contradicts the geometry. {remedy}")
