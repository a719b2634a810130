"""Measures an array's gains, and which way is its front."""

import numpy as np

from beamscribe.devices import Array, InputError, Samples
from beamscribe.streaming.spatial.geometry import Geometry
from beamscribe.workflows.doctor import CLEAR, examine
from beamscribe.workflows.survey import Survey


def calibrate(samples: Samples, rate: int, array: Array, azimuth: float = 0) -> Array:
    """The array with its gains, turned so that the talker in (samples, channels) audio is at `azimuth`.

    The talker should be far enough away to be equally loud at every microphone.
    """
    faults = [finding.message for finding in examine(samples, rate, array) if finding.is_fault]
    # Uneven levels are what this measures, and an offset does not disturb it.
    if faults := [fault for fault in faults if " dB " not in fault and "DC offset" not in fault]:
        raise InputError(f"Put this right first: {' '.join(faults)}")
    survey, everyone = Survey(samples[:, array.microphone_channels], rate), range(len(array.positions))
    gains = np.clip(survey.decibels - np.median(survey.decibels), -30, 30).round(2)
    if geometry := Geometry.of(array):
        if survey.clarity(everyone) < CLEAR:
            raise InputError("No talker stood out. Try again in quiet, talking all the while from 1 to 2 m away.")
        array = array.mounted(azimuth - survey.locate(geometry, everyone).azimuth)
    return array.model_copy(update={"gains": tuple(gains.tolist()), "names": ()})
