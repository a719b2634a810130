import numpy as np
import pytest
from scipy import signal

from beamscribe.devices import Array
from beamscribe.devices.demo import DEMO_SCENE
from beamscribe.streaming import StreamSettings
from beamscribe.streaming.enhancement.beamformers import BEAMFORMERS
from beamscribe.streaming.enhancement.postfilters import POSTFILTERS, Beam
from beamscribe.streaming.enhancement.subtraction import OnlineSubtraction, Talkers
from beamscribe.streaming.enhancement.wpe import Wpe
from beamscribe.streaming.health import Health
from beamscribe.streaming.signals import Audio, Offset, Onset
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.delays import BAND
from beamscribe.streaming.spatial.geometry import Geometry, turn
from beamscribe.streaming.spatial.locator import Locator
from beamscribe.streaming.spectral import algebra
from beamscribe.streaming.spectral.algebra import project
from beamscribe.streaming.spectral.stft import BLOCK, Analysis, Synthesis, power
from beamscribe.workflows.enhance import enhanced
from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.simulation import sounds
from beamscribe.workflows.simulation.rooms import Room
from support.audio import (
    CIRCLE,
    DATE,
    ENTER,
    MEETING,
    NUMBER,
    RATE,
    SPELLING,
    STOP,
    codes,
    finals,
    first_sentence,
    meeting,
    run,
    scene,
    sentences,
    spelling,
    text,
)

GEOMETRY = Geometry(CIRCLE)


def delayed(delays, seed, blocks=12):
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(blocks * BLOCK))
    hertz = np.fft.rfftfreq(blocks * BLOCK, 1 / RATE)
    return np.fft.irfft(spectrum[:, None] * np.exp(-2j * np.pi * hertz[:, None] * delays), axis=0).astype(np.float32)


def spectra_of(samples):
    analysis = Analysis(samples.shape[1])
    return [analysis(block) for block in samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK, samples.shape[1])]


def enhance(samples, array=CIRCLE, **settings):
    channels = samples.shape[1]
    return np.concatenate(list(enhanced([samples], array, RATE, channels, StreamSettings(**settings))))


def decibels(sound, reference):
    return 20 * np.log10(np.std(sound) / np.std(reference))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("method", "geometry"),
    [("pscm", GEOMETRY), ("tdcm", GEOMETRY), ("gcc-phat", GEOMETRY), ("gcc-phat", None)],
)
def test_each_estimator_recovers_fractional_delays(method, geometry, seed):
    truth = GEOMETRY.location(np.random.default_rng(seed).uniform(0, 360), ring=0)
    locator, background = Locator(method, 8, geometry), Background(GEOMETRY.diffuse_coherence())
    found = [locator.locate(spectra, background) for spectra in spectra_of(delayed(truth.delays, seed))][-1][0]
    assert np.abs(found.delays - truth.delays).max() * RATE < 0.1


@pytest.mark.parametrize("name", BEAMFORMERS.keys() - {"none"})
def test_a_beam_keeps_the_talker_and_lowers_another_source(name):
    talker, other = (GEOMETRY.location(azimuth) for azimuth in (20, 140))
    rng, background, beamformer = (
        np.random.default_rng(0),
        Background(GEOMETRY.diffuse_coherence()),
        BEAMFORMERS[name](),
    )
    gains = 10 ** (rng.uniform(-1, 1, 8) / 20).astype(np.float32)
    noise = spectra_of(gains * delayed(other.delays, 1, 60) + 0.03 * rng.standard_normal((60 * BLOCK, 8), np.float32))
    for spectra in noise[:30]:
        background.learn(spectra)
    for wanted, unwanted in zip(spectra_of(gains * delayed(talker.delays, 2, 30)), noise[30:], strict=True):
        weights = beamformer.weights(wanted + unwanted, talker.steering, background)
    kept, left = (10 * np.log10(power(project(weights, x)).sum() / power(x).mean(1).sum()) for x in (wanted, unwanted))
    assert abs(kept) < 1.5
    assert left < (-15 if name in ("mpdr", "mvdr", "griffiths-jim") else -4)


@pytest.mark.parametrize(("is_diffuse", "follows"), [(True, "coherence"), (False, "spatial")])
def test_the_blend_follows_the_post_filter_that_suits_the_noise(is_diffuse, follows):
    rng, steering = np.random.default_rng(0), GEOMETRY.location(20).steering
    hiss = rng.standard_normal((8, 60 * BLOCK), np.float32)
    source = delayed(GEOMETRY.location(140).delays, 1, 60)
    noise = spectra_of((Room(CIRCLE, rng).diffuse(hiss) if is_diffuse else source) + 0.03 * hiss.T)
    background, filters = Background(GEOMETRY.diffuse_coherence()), {name: new() for name, new in POSTFILTERS.items()}
    for spectra in noise[:50]:
        background.learn(spectra)
    for unwanted, wanted in zip(noise[50:], spectra_of(delayed(GEOMETRY.location(20).delays, 2, 10)), strict=True):
        spectra = unwanted + np.float32(0.3 if is_diffuse else 0.02) * wanted
        weights = BEAMFORMERS["mvdr"]().weights(spectra, steering, background)
        beam = Beam(project(weights, spectra), spectra, steering, weights, background)
        gains = {name: each.gain(beam)[:, BAND] for name, each in filters.items()}
    assert np.abs(gains["blend"] - gains[follows]).mean() < 0.2 * np.abs(gains["spatial"] - gains["coherence"]).mean()


@pytest.mark.parametrize("size", [1, 3, 8])
def test_the_kernels_match_plain_linear_algebra(size):
    rng = np.random.default_rng(size)
    frames, (steering,) = (rng.standard_normal((n, size, 514), np.float32).view(np.complex64) for n in (40, 1))
    covariance = np.einsum("tif,tjf->ijf", frames, frames.conj(), order="C") / 40
    whitening = algebra.whitener(covariance, np.zeros(size, np.float32))
    solved = np.linalg.solve(covariance.transpose(2, 0, 1), steering.T[..., None])[..., 0].T
    gain = (steering.conj() * solved).sum(0).real
    weights = algebra.distortionless(whitening, steering)
    along, norm = algebra.power_along(whitening, algebra.whiten(whitening, frames), steering)
    np.testing.assert_allclose(weights, solved / gain, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose([norm, 1 / algebra.quadratic(covariance, weights)], [gain, gain], rtol=1e-3)
    np.testing.assert_allclose(along, power(project(weights, frames)) * gain, rtol=1e-3, atol=1e-4)


def test_a_beam_that_jumps_makes_no_click():
    tone, synthesis = np.sin(2 * np.pi * 500 * np.arange(8 * BLOCK) / RATE, dtype=np.float32), Synthesis()
    blocks = enumerate(spectra_of(np.tile(tone[:, None], 8)))
    output = np.concatenate([synthesis(project(GEOMETRY.location(90 * n).steering / 8, x)) for n, x in blocks])
    assert np.abs(np.diff(output[BLOCK:], 2)).max() < np.abs(np.diff(tone, 2)).max()


def test_wpe_removes_late_echoes():
    rng = np.random.default_rng(0)
    bursts = rng.standard_normal(12 * RATE) * (np.arange(12 * RATE) // (2 * BLOCK) % 3 == 0)
    responses = 0.02 * rng.standard_normal((4000, 4)) * np.exp(-np.arange(4000) / 1200)[:, None]
    responses[0] = 1
    heard, wpe = spectra_of(signal.fftconvolve(bursts[:, None], responses, axes=0).astype(np.float32)), Wpe(4)
    before, after = (sum(power(x).sum() for x in blocks[123:183:6]) for blocks in (heard, [wpe(x) for x in heard]))
    assert after < 0.1 * before


def subtracted(subtraction, talker, samples):
    pieces = [
        Onset(talker),
        *(Audio(0, block, voiced=True) for block in samples.reshape(-1, BLOCK)),
        Offset(),
    ]
    return np.concatenate(
        [out.samples for piece in pieces for out in subtraction.push(piece) if isinstance(out, Audio)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_long_term_subtraction_removes_each_talkers_colouring_and_never_reads_ahead(seed):
    rng, subtraction = np.random.default_rng(seed), OnlineSubtraction(Talkers())
    speech = np.resize(np.concatenate(sentences(DEMO_SCENE)), 640 * BLOCK)
    versions = {talker: sounds.coloured(rng, speech, 3).astype(np.float32) for talker in (1, 2)}
    for talker, samples in versions.items():
        np.testing.assert_allclose(subtracted(subtraction, talker, samples), samples, atol=1e-3)
    later = [subtracted(subtraction, talker, samples) for talker, samples in versions.items()]

    def difference(first, second):
        return np.std(np.log(signal.welch(first)[1] / signal.welch(second)[1])[4:80])

    assert difference(*later) < 0.35 * difference(*versions.values())
    assert not subtracted(subtraction, 1, np.zeros(8 * BLOCK, np.float32))[4 * BLOCK :].round(4).any()
    assert np.abs(subtracted(subtraction, 1, np.eye(1, 2 * BLOCK, 1500, np.float32)[0])[:1500]).max() < 1e-4


@pytest.mark.parametrize(
    "change",
    [
        *({"beamformer": name} for name in ("mvdr", "superdirective", "griffiths-jim")),
        *({"delays": name} for name in ("tdcm", "gcc-phat")),
        *({"postfilter": name} for name in ("spatial", "coherence", "none")),
        *({"subtraction": name} for name in ("offline", "past-and-present", "none")),
    ],
    ids=str,
)
def test_every_method_works_in_the_graph(parakeet, change):
    fan = np.tile(spelling()[: RATE * 9 // 10], (2, 1))
    assert text(run(parakeet, np.concatenate([fan, first_sentence()]), **change)) == NUMBER


@pytest.mark.parametrize("name", ["wiener", "spectral-subtraction"])
def test_a_noise_filter_lowers_steady_noise_in_mono(name):
    noisy = 0.01 * np.random.default_rng(0).standard_normal((7 * RATE, 1), np.float32)
    noisy[3 * RATE :][: len(sentences()[0]), 0] += 0.04 * sentences()[0]
    output = enhance(noisy, None, noise_filter=name, subtraction="none")
    assert decibels(output[2 * RATE : 3 * RATE - 2000], noisy[:RATE]) < -6
    assert abs(decibels(output[3 * RATE : 5 * RATE], noisy[3 * RATE : 5 * RATE])) < 2


@pytest.mark.parametrize("length", [0, 1, 1023, 1024, 40_001])
def test_the_enhanced_signal_is_aligned_with_the_input(length):
    samples = meeting()[:length, :1]
    output = list(enhanced([samples], None, RATE, 1, StreamSettings(subtraction="none", noise_filter="none")))
    np.testing.assert_allclose(np.concatenate([[], *output]), samples[:, 0], atol=1e-5)


def test_look_ignore_and_steering_choose_the_talker(alphadigits):
    assert text(run(alphadigits, spelling(), look=160)) == f"{DATE} {STOP}"
    stream = alphadigits.stream(CIRCLE, settings=StreamSettings(ignore="140:180"))
    first = stream.feed(spelling())
    stream.steer(ignore=[(350, 70)])
    assert (text(first), text(stream.feed(spelling()) + stream.finish())) == (
        f"{NUMBER} {ENTER}",
        f"{DATE} {STOP}",
    )


def test_mounting_turns_and_mirrors_the_directions(alphadigits):
    assert finals(run(alphadigits, first_sentence(), rotation=100, upside_down=True))[0].azimuth == pytest.approx(
        60, abs=3
    )


def test_without_geometry_there_are_words_and_no_direction(alphadigits):
    events = run(alphadigits, spelling(), None)
    assert text(events) == SPELLING
    assert [(final.talker, final.azimuth) for final in finals(events)[:3]] == [(1, None), (2, None), (1, None)]


@pytest.mark.parametrize(
    ("preset", "azimuth", "reported"), [("lems8", 300, 60), ("respeaker-4", 200, 200), ("uma16", 10, 10)]
)
def test_other_arrays_find_a_talker_who_speaks_from_the_first_sample(parakeet, preset, azimuth, reported):
    array = Array.preset(preset)
    events = run(parakeet, scene(4, (0, sentences()[0], azimuth), array=array), array)
    assert text(events) == NUMBER
    assert abs(turn(finals(events)[0].azimuth, reported)) < 6


def test_two_talkers_at_once_get_a_transcript_each(parakeet):
    first, second = sentences(DEMO_SCENE)[:2]
    events = finals(run(parakeet, scene(7, (1, first, 30), (1.3, second, 170)), talkers=2))
    heard = " ".join(text([e for e in events if abs(e.azimuth - at) < 10]) for at in (30, 170))
    assert word_errors(" ".join(MEETING.split()[:24]), heard) <= 1


@pytest.mark.parametrize("fault", ["zero", "stuck", "noise"])
@pytest.mark.parametrize("microphone", [0, 5])
def test_a_failed_microphone_is_dropped_and_taken_back(alphadigits, fault, microphone):
    broken = spelling().copy()
    noise = 0.3 * np.random.default_rng(0).standard_normal(len(broken))
    broken[2 * RATE :, microphone] = {"zero": 0, "stuck": 0.4, "noise": noise[2 * RATE :]}[fault]
    events = run(alphadigits, np.concatenate([broken, spelling()]))
    assert text(events) == f"{SPELLING} {SPELLING}"
    assert codes(events) == ["microphone_failed", "microphone_recovered"]


def test_microphones_in_a_crowd_are_not_taken_for_failed():
    speech, health = np.concatenate(sentences(DEMO_SCENE)), Health(list(range(8)))
    crowd = np.stack([sum(np.roll(speech, 7919 * (8 * n + m)) for n in range(3)) for m in range(8)], axis=1)
    dropped = 0
    for block in crowd[: len(crowd) // BLOCK * BLOCK].reshape(-1, BLOCK, 8):
        assert not health.check(block, 0)
        dropped += not health.working.all()
    assert dropped < 0.02 * len(crowd) / BLOCK


@pytest.mark.parametrize("channels", [[0, 0], [0, None]])
def test_stereo_that_is_really_mono_is_recognised(parakeet, channels):
    mono = 0.05 * np.pad(sentences()[0], RATE)
    assert text(run(parakeet, np.stack([mono * (each is not None) for each in channels], axis=1), None)) == NUMBER


def test_a_person_talks_over_the_devices_own_voice(parakeet):
    playback = 3 * np.resize(np.concatenate(sentences(DEMO_SCENE)), 14 * RATE)
    microphones = scene(14, (0, playback, 250), (8, sentences()[0], 70))
    events = run(parakeet, np.c_[microphones, 0.05 * playback], Array(positions=CIRCLE.positions, loopback=[8]))
    assert " ".join(word.word for final in finals(events) for word in final.words if word.start > 3) == NUMBER


def test_a_quiet_word_wakes_a_room_that_has_dozed(alphadigits):
    fan = sounds.at_level(sounds.hiss(np.random.default_rng(3), 25 * RATE), 3)
    assert text(run(alphadigits, scene(25, (0, fan, 250), (21, sentences()[2], 70)))) == ENTER


def test_a_talker_whose_recording_starts_with_hiss_does_not_become_background(parakeet):
    speech = np.pad(np.concatenate(sentences(DEMO_SCENE)[:2]), (RATE // 2, 0))
    hissing = speech + 0.1 * np.random.default_rng(0).standard_normal(len(speech))
    heard = text(run(parakeet, scene(12, (3, hissing, 70))))
    assert "can you hear me" in heard
    assert heard.endswith("sitting on the other side of the table")


def test_seven_people_round_a_table_are_all_heard(parakeet):
    seats = [(1 + 4.5 * number, sentences(DEMO_SCENE)[0], 150 * number % 360) for number in range(7)]
    events = run(parakeet, scene(33, *seats))
    assert word_errors(" ".join(MEETING.split()[:12] * 7), text(events)) <= 2
    assert len({final.talker for final in finals(events)}) == 7
