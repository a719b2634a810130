"""Each method undoes a distortion that the test puts in, or matches a closed form."""

from itertools import combinations

import numpy as np
import pytest
from scipy import signal, stats

from beamscribe.models.hmm import Recipe
from beamscribe.models.hmm.adapters import ADAPTERS
from beamscribe.models.hmm.bands import Bands
from beamscribe.models.hmm.durations import count_durations, leaving_chances, updated_durations
from beamscribe.models.hmm.parts import Labelled
from beamscribe.models.hmm.scorers import SCORERS, Gmm
from beamscribe.models.hmm.scorers.gmm import SCALE
from beamscribe.models.hmm.scorers.robust import combined_means, union_posteriors
from beamscribe.models.hmm.transforms import TRANSFORMS
from beamscribe.models.hmm.transforms.compensation import Sdcn
from beamscribe.models.hmm.transforms.normalisation import normalise_moments
from beamscribe.models.hmm.transforms.spectral import cosines

STATES = 40
PARENTS = np.arange(STATES, dtype=np.int32)
DCT = cosines(13)
CENTRES = np.random.default_rng(0).normal(0, 2, (STATES, 13)) @ DCT.T - np.linspace(0, 5, STATES)[:, None]
CENTRES[0] = -12
CHANNEL = np.linspace(1.5, -1.5, 32)


def log_bands(seed, count=4000):
    """Frames of a made-up language, a third of them silence."""
    rng = np.random.default_rng(seed)
    symbols = np.repeat(rng.integers(STATES, size=count // 5) * (rng.random(count // 5) > 0.3), 5)
    return Labelled((CENTRES[symbols] + rng.normal(0, 0.5, (count, 32))).astype(np.float32), symbols.astype(np.int32))


def cepstra(seed, count=4000):
    frames, symbols = log_bands(seed, count)
    return Labelled(frames @ DCT, symbols)


def across_a_room(frames):
    return (np.logaddexp(frames @ DCT.T + CHANNEL, -5) @ DCT).astype(np.float32)


def fitted(name, data):
    return TRANSFORMS[name](TRANSFORMS[name].fit([data], Recipe(scorer="gmm")))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def accuracy(scorer, data):
    return np.mean(scorer(data.frames).argmax(1) == data.symbols)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_streams_within_its_look_ahead(name):
    data = (log_bands if name in ("level", "cepstra", "subbands", "gabor") else cepstra)(1, 600)
    parameters = TRANSFORMS[name].fit([data], Recipe())
    whole, streamed, pieces, fed = (
        TRANSFORMS[name](parameters)(data.frames, True),
        TRANSFORMS[name](parameters),
        [],
        0,
    )
    for piece in np.split(data.frames, [0, 1, 1, 8, 90, 103, 400]):
        pieces.append(streamed(piece, False))
        fed += len(piece)
        assert sum(map(len, pieces)) >= fed - streamed.look_ahead
    np.testing.assert_allclose(np.concatenate([*pieces, streamed(data.frames[:0], True)]), whole, atol=2e-3)
    assert len(whole) == 600


@pytest.mark.parametrize(
    ("name", "distort", "left"),
    [
        ("cms", lambda x: x + 3 * (np.arange(13) > 0), 0.05),
        ("rasta", lambda x: x + 3, 1e-4),
        ("cmvn", lambda x: 0.5 * x + 3, 0.05),
        ("hocmn", lambda x: 0.5 * x + 3, 1e-2),
        ("heq", lambda x: np.cbrt(x) + 3, 1e-2),
        ("level", lambda x: x + 7, 1e-4),
    ],
)
def test_normalisation_removes_its_distortion(name, distort, left):
    train, (frames, _) = cepstra(1), cepstra(2, 6000)
    clean, restored = (fitted(name, train)(x.astype(np.float32), True)[-1000:] for x in (frames, distort(frames)))
    assert rms(restored - clean) < left * rms(clean)


@pytest.mark.parametrize("name", ["sdcn", "bsdcn", "cdcn"])
def test_cepstral_compensation_removes_a_channel_and_noise(name):
    train, (clean, _) = cepstra(1), cepstra(2)
    paired = Sdcn(Sdcn.from_pairs([across_a_room(train.frames)], [train.frames]))
    far = across_a_room(clean)
    restored = (paired if name == "sdcn" else fitted(name, train))(far, True)
    best_offset = (far - clean).mean(0)
    assert rms((restored - clean)[2000:]) < 0.6 * rms(far - best_offset - clean)


def test_hocmn_sets_the_fifth_and_hundredth_moments():
    skewed = np.random.default_rng(0).gamma(20, size=87).astype(np.float32)
    x = normalise_moments(skewed).astype(float)
    assert abs(stats.moment(x / x.std(), 5)) < 0.2 * abs(stats.moment(skewed / skewed.std(), 5))
    assert np.mean(x**100) ** 0.01 == pytest.approx(np.prod(np.arange(1.0, 100, 2)) ** 0.01, rel=1e-3)


def test_synaptic_adaptation_doubles_a_step_and_decays_in_240_ms():
    response = fitted("synaptic", None)(np.r_[0, np.ones(200)].astype(np.float32)[:, None], True)[1:, 0]
    np.testing.assert_allclose(response, 1 + 48 / 49 * np.exp(-np.arange(200) / 24), atol=1e-3)


def test_deltas_are_the_slope_and_the_curvature():
    time = np.arange(20, dtype=np.float32)[:, None]
    assert fitted("deltas", None)(time**2, True)[10] == pytest.approx([100, 20, 2], abs=1e-3)


@pytest.mark.parametrize("name", ["temporal-pca", "temporal-lda"])
def test_learnt_filters_remove_fast_noise(name):
    rng = np.random.default_rng(0)
    symbols = np.repeat(rng.integers(4, size=200), 30).astype(np.int32)
    noisy = (symbols + rng.normal(size=len(symbols))).astype(np.float32)[:, None]
    filtered = fitted(name, Labelled(noisy, symbols))(noisy, True)
    assert np.corrcoef(filtered[:, 0], symbols)[0, 1] > 0.9 > np.corrcoef(noisy[:, 0], symbols)[0, 1]


def test_lda_finds_the_direction_that_tells_states_apart():
    rng = np.random.default_rng(0)
    symbols = rng.integers(2, size=2000).astype(np.int32)
    frames = (rng.normal(size=(2000, 2)) * [9, 0.1] + symbols[:, None] * [0, 1]).astype(np.float32)
    assert abs(np.corrcoef(fitted("lda", Labelled(frames, symbols))(frames, True)[:, 0], symbols)[0, 1]) > 0.97


def test_gabor_features_ignore_the_level_and_tell_a_rising_ripple_from_a_falling_one():
    time, band = np.mgrid[:80, :32]
    rising, falling, louder = (
        fitted("gabor", None)((level + np.cos(0.62 * time + slope * band)).astype(np.float32), True)[20:60]
        for slope, level in [(-0.77, 0), (0.77, 0), (0.77, 5)]
    )
    assert np.count_nonzero(abs(louder - falling).max(0) > 1e-3) == 2
    assert rising.std(0)[falling.std(0).argmax()] < 0.1 * falling.std(0).max()


def vowel(pitch, formant):
    pulses = np.diff(np.floor(np.arange(32_001) * pitch / 16_000))
    poles = [1, -2 * 0.97 * np.cos(2 * np.pi * formant / 16_000), 0.97**2]
    return signal.lfilter([1], poles, pulses).astype(np.float32)


def test_pitch_warping_brings_two_talkers_formants_together():
    def centre(pitch, vtln):
        power = np.exp(Bands(True, vtln)(vowel(pitch, 2000 * (pitch / 150) ** 0.2), True).mean(0))
        return power @ np.arange(32) / power.sum()

    assert abs(centre(200, True) - centre(100, True)) < 0.25 * abs(centre(200, False) - centre(100, False))


def test_lpc_and_mel_bands_agree_on_a_resonance():
    lpc, mel = (Bands(lpc, False)(vowel(100, 1500), True) for lpc in (True, False))
    assert len(lpc) == len(mel) == 200
    assert lpc.mean(0).argmax() == mel.mean(0).argmax()


@pytest.mark.parametrize("name", SCORERS)
def test_a_scorer_learns_the_states(name):
    train, test = (Labelled(fitted("deltas", None)(x, True), y) for x, y in (cepstra(1, 20_000), cepstra(2, 500)))
    scorer = SCORERS[name](SCORERS[name].fit(train, PARENTS, Recipe(width=48, mixtures=4, epochs=10)))
    assert accuracy(scorer.for_talker(), test) > 0.9


def test_a_mixture_matches_its_closed_form():
    gmm, frames = Gmm(Gmm.fit(cepstra(1), PARENTS, Recipe(mixtures=2))), cepstra(2, 5).frames
    log_weights, means, variances = (gmm.parameters[name][:, 0] for name in ("log_weights", "means", "variances"))
    each = log_weights + stats.norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(-1)
    np.testing.assert_allclose(gmm(frames)[:, 0] / SCALE, np.logaddexp.reduce(each, axis=1), rtol=1e-3)


def test_pmc_adds_the_powers_and_halves_the_slopes_where_they_are_equal():
    mean = np.random.default_rng(0).normal(size=39).astype(np.float32)
    combined = combined_means(mean[None], mean[:13])[0]
    np.testing.assert_allclose(combined, np.r_[mean[:13] + np.full(32, np.log(2)) @ DCT, mean[13:] / 2], atol=1e-4)


def test_the_union_equals_a_sum_over_subsets():
    likelihoods, weights = np.random.default_rng(0).random((5, 3), np.float32), np.array([0.2, 0.3, 0.5])
    sums = [
        weights * sum(likelihoods[list(kept)].prod(0) for kept in combinations(range(5), size)) for size in (5, 4, 3)
    ]
    np.testing.assert_allclose(
        union_posteriors(likelihoods, weights, 2), np.max([s / s.sum() for s in sums], 0), rtol=1e-5
    )


def test_universal_compensation_ignores_a_ruined_band():
    parameters, test = Gmm.fit(cepstra(1), PARENTS, Recipe(mixtures=1)), cepstra(2, 300)
    test.frames[:, 2:4] += 25
    assert accuracy(SCORERS["universal"](parameters), test) > 0.9 > 0.5 > accuracy(Gmm(parameters), test)


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_recovers_from_an_affine_distortion(name):
    kind = SCORERS["mlp" if name in ("bias", "tuning") else "gmm"]
    scorer = kind(kind.fit(cepstra(1, 20_000), PARENTS, Recipe(width=48, mixtures=1, epochs=10)))
    train, test = (
        Labelled(0.8 * x + 2.5 * (-1) ** np.arange(13, dtype=np.float32), y) for x, y in (cepstra(2, 6000), cepstra(3))
    )
    adapter, before = ADAPTERS[name](scorer), 1 - accuracy(scorer, test)
    for piece in zip(*(np.split(part, 20) for part in train), strict=True):
        adapted = adapter.learn(Labelled(*piece))
    assert 1 - accuracy(adapted, test) < 0.3 * before
    assert 1 - accuracy(scorer, test) == before


@pytest.mark.parametrize("kind", ["geometric", "gamma", "counted"])
def test_durations_keep_their_mean_and_follow_new_evidence(kind):
    def visits(mean):
        lengths = np.random.default_rng(0).poisson(mean - 1, 400) + 1
        return count_durations([np.repeat(np.arange(400) % 2, lengths).astype(np.int32)], PARENTS[:2])

    def mean_length(counts):
        chances = leaving_chances(counts, kind)[1]
        return 1 + np.cumprod(1 - np.pad(chances, (0, 300), "edge")).sum()

    assert mean_length(visits(4)) == pytest.approx(4, abs=0.3)
    assert mean_length(updated_durations(visits(4), visits(9))) == pytest.approx((20 * 4 + 200 * 9) / 220, abs=0.4)
