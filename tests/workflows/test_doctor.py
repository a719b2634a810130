import numpy as np
import pytest

from beamscribe.devices import InputError
from beamscribe.workflows.calibrate import calibrate
from beamscribe.workflows.doctor import examine
from support.audio import CIRCLE, RATE, finals, first_sentence, run


def faults(samples):
    return [finding.message for finding in examine(samples, RATE, CIRCLE) if finding.is_fault]


def test_a_sound_array_has_no_faults():
    assert faults(first_sentence()) == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: 0 * x[:, 3], "Channel 3 is dead"),
        (lambda x: np.clip(x[:, 3], -0.04, 0.04), "Channel 3 is clipped"),
        (lambda x: x[:, 1], "Channel 3 is a copy of channel 1"),
        (lambda x: -x[:, 3], "Channel 3 is inverted"),
        (lambda x: x[:, 3] + 0.1, "Channel 3 has a DC offset of +10%"),
        (lambda x: x[:, 3] / 4, "Channel 3 is 13 dB quieter"),
    ],
)
def test_a_channels_fault_is_named(damage, message):
    samples = first_sentence().copy()
    samples[:, 3] = damage(samples)
    (fault,) = faults(samples)
    assert fault.startswith(message)


def test_faults_of_the_whole_array_are_named():
    assert "1 and 4 seem to be swapped" in faults(first_sentence()[:, [0, 4, 2, 3, 1, 5, 6, 7]])[0]
    assert "contradicts" in faults(first_sentence()[:, [0, 3, 6, 1, 4, 7, 2, 5]])[0]
    assert "firmware" in faults(first_sentence()[:, :2])[0]
    assert "privacy" in faults(0 * first_sentence())[0]


def test_calibration_finds_the_gains_and_the_front(alphadigits):
    gains = np.array([0, 3, 0, -4, 0, 0, 7, 0])
    samples = first_sentence() * 10 ** (gains / 20).astype(np.float32)
    array = calibrate(samples, RATE, CIRCLE, azimuth=90)
    np.testing.assert_allclose(array.gains, gains, atol=1.2)
    assert finals(run(alphadigits, samples, array))[0].azimuth == pytest.approx(90, abs=3)
    with pytest.raises(InputError, match="dead"):
        calibrate(samples * (gains != 3), RATE, CIRCLE)
