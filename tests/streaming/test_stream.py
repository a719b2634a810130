import contextlib
import time

import numpy as np
import pytest
import soxr

from beamscribe.devices import InputError, PcmDecoder
from beamscribe.streaming import Recognizer, Scheduler, Settings, StreamSettings
from beamscribe.streaming.events import Final, Partial, Rejected, SpeechStart
from beamscribe.workflows.simulation import sounds
from support.audio import (
    CIRCLE,
    MEETING,
    NUMBER,
    RATE,
    SPELLING,
    STOP,
    codes,
    finals,
    first_sentence,
    meeting,
    pcm,
    run,
    scene,
    sentences,
    spelling,
    text,
)


@pytest.fixture(scope="module")
def heard(parakeet):
    return run(parakeet, meeting())


def test_the_demo_scene_gives_its_words_talkers_and_directions(heard):
    assert text(heard) == MEETING
    for final in finals(heard):
        assert final.azimuth == pytest.approx({1: 40, 2: 160}[final.talker], abs=3)
        assert final.words[0].start == final.start < final.end == final.words[-1].end
    assert finals(heard)[0].start == pytest.approx(1.0, abs=0.3)
    assert any(
        e.type == "direction" and e.time < 1.45 and any(abs(s.azimuth - 40) < 10 for s in e.sources) for e in heard
    )


def test_reading_ahead_gives_the_same_events_in_the_same_order(parakeet):
    blocks, settings = np.array_split(meeting(), 60), StreamSettings(partials=False)
    plain, ahead = (parakeet.stream(CIRCLE, settings=settings) for _ in range(2))
    expected = [event for block in blocks for event in plain.feed(block)] + plain.finish()
    assert [*ahead.feed_all(blocks), *ahead.finish()] == expected
    assert text(expected) == MEETING


def check_promises(events):
    """Each start is closed exactly once, and stable words are never taken back."""
    stable = {}
    for event in events:
        if isinstance(event, SpeechStart):
            stable[event.utterance] = []
        elif isinstance(event, Partial | Final | Rejected):
            promised = stable.pop(event.utterance)
            if getattr(event, "reason", None) != "interrupted":
                assert getattr(event, "text", "").split()[: len(promised)] == promised
            if isinstance(event, Partial):
                assert event.stable.split()[: len(promised)] == promised
                stable[event.utterance] = event.stable.split()
    assert not stable


def test_partials_and_a_background_model_change_no_final(parakeet, heard):
    with contextlib.closing(Scheduler()) as scheduler:
        stream, events = parakeet.stream(CIRCLE, executor=scheduler), []
        for piece in np.array_split(meeting(), 170):
            events += stream.feed(piece)
            time.sleep(0.03)
        events += stream.finish()
    assert finals(events) == finals(heard)
    assert any(isinstance(event, Partial) for event in events)
    check_promises(events)


@pytest.mark.parametrize(("seed", "rate"), [(0, 16_000), (1, 16_000), (2, 44_100), (3, 48_000)])
def test_any_split_of_the_bytes_gives_the_same_finals(alphadigits, seed, rate):
    data, decoder = pcm(soxr.resample(spelling(), RATE, rate)), PcmDecoder("s16le", 8)
    whole = run(alphadigits, PcmDecoder("s16le", 8).decode(data), rate=rate)
    cuts = np.sort(np.random.default_rng(seed).integers(len(data), size=200))
    stream = alphadigits.stream(CIRCLE, rate)
    stream.monitor = (lambda _: None) if seed % 2 else None
    events = [e for a, b in zip([0, *cuts], [*cuts, None], strict=True) for e in stream.feed(decoder.decode(data[a:b]))]
    events += stream.finish()
    assert finals(events) == finals(whole)
    assert text(events) == SPELLING
    assert any(isinstance(event, Partial) and event.stable for event in events)
    check_promises(events)


@pytest.mark.parametrize("model", ["parakeet", "alphadigits"])
def test_the_cap_cuts_between_words(model, request):
    recognizer, speech = request.getfixturevalue(model), np.concatenate([sentences()[0]] * 4)
    events = run(recognizer, 0.1 * speech, None, endpoint={"max_utterance": 4, "pause": 2})
    assert text(events) == " ".join([text(run(recognizer, 0.1 * sentences()[0], None))] * 4)
    assert len(text(events).split()) == 4 * len(NUMBER.split())
    assert max(final.end - final.start for final in finals(events)) <= 4.1
    check_promises(events)


@pytest.mark.parametrize("model", ["parakeet", "alphadigits"])
@pytest.mark.parametrize("make", [lambda _, n: np.zeros(n), sounds.hiss, sounds.motor, sounds.clatter])
def test_silence_and_noise_give_no_words(model, make, request):
    recognizer, noise = (
        request.getfixturevalue(model),
        sounds.at_level(make(np.random.default_rng(1), 10 * RATE), 0),
    )
    assert text(run(recognizer, scene(10, (0, noise, 200)))) == ""
    if model == "parakeet":  # With no direction to go by, the HMM may take the start of a noise for a word.
        assert text(run(recognizer, 0.05 * noise, None)) == ""


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30, 0, "clipping"])
def test_nothing_poisons_the_next_sentence(alphadigits, poison):
    bad = np.clip(1000 * spelling()[: 3 * RATE], -1, 1) if poison == "clipping" else np.full((20 * RATE, 8), poison)
    samples = np.concatenate([first_sentence(), bad, spelling()])
    assert text(run(alphadigits, samples)).endswith(SPELLING)


def test_a_blast_of_noise_from_the_talkers_seat_is_soon_forgotten(parakeet):
    blast = 100 * np.random.default_rng(0).standard_normal(2 * RATE)
    assert text(run(parakeet, scene(11, (1, blast, 70), (6, sentences()[0], 70)) / 10)) == NUMBER


def test_times_are_exact_on_day_thirty(alphadigits):
    stream, month = alphadigits.stream(CIRCLE), 30 * 86_400
    assert codes(stream.gap(month)) == ["audio_lost"]
    (late,), (early,) = (
        finals(stream.feed(first_sentence()) + stream.finish()),
        finals(run(alphadigits, first_sentence())),
    )
    assert [round(word.start - month, 3) for word in late.words] == [word.start for word in early.words]


def test_muted_audio_moves_the_clock_and_nothing_else(alphadigits):
    stream = alphadigits.stream(CIRCLE)
    events = stream.mute() + stream.feed(first_sentence()) + stream.mute(False) + stream.feed(first_sentence())
    (final,) = finals(events + stream.finish())
    assert final.start > len(first_sentence()) / RATE


def test_abandoning_closes_the_utterance_in_progress(alphadigits):
    stream = alphadigits.stream(CIRCLE)
    events = stream.feed(spelling()[: 2 * RATE]) + stream.abandon()
    assert events[-1].reason == "interrupted"
    check_promises(events)


def test_audio_of_the_wrong_shape_is_explained(alphadigits):
    with pytest.raises(InputError, match="Put the channels last"):
        alphadigits.stream(CIRCLE).feed(np.zeros((8, 100)))
    with pytest.raises(InputError, match="needs 8 channels, but the audio has 2"):
        alphadigits.stream(CIRCLE, channels=2)
    with pytest.raises(InputError, match="positions"):
        alphadigits.stream(settings=StreamSettings(look=10))


def test_a_grammar_accepts_its_sentences_and_rejects_the_rest(parakeet):
    stream = parakeet.stream(CIRCLE, settings=StreamSettings(partials=False))
    stream.expect(grammar="public <lights> = please turn (on {on} | off {off}) the (kitchen | hall) light;")
    events = stream.feed(meeting()) + stream.finish()
    assert [(final.rule, final.tags) for final in finals(events)] == [("lights", ["on"])]
    assert sum(isinstance(event, Rejected) and event.reason == "outside_grammar" for event in events) >= 3


def test_a_grammar_is_replaced_in_mid_stream_and_a_bad_one_changes_nothing(alphadigits):
    stream = alphadigits.stream(CIRCLE)
    stream.expect(grammar="stop\nhelp")
    with pytest.raises(InputError, match="line 2"):
        stream.expect(grammar="go\nqqqzzz")
    first = stream.feed(spelling())
    stream.expect(grammar="")
    assert (text(first), text(stream.feed(spelling()) + stream.finish())) == (STOP, SPELLING)


@pytest.mark.parametrize(
    ("grammar", "pause", "blocks_later"), [(NUMBER, None, 2), ("", 0.5, 2), (NUMBER, 0.4, 0), ("", 1.0, 10)]
)
def test_an_hmm_ends_free_text_sooner_than_a_grammars_sentence(alphadigits, grammar, pause, blocks_later):
    def block_of_the_final(grammar, pause):
        stream = alphadigits.stream(CIRCLE, settings=StreamSettings().updated({"endpoint.pause": pause}))
        stream.expect(grammar=grammar)
        samples = np.pad(first_sentence(), ((0, RATE), (0, 0)))
        return next(n for n, at in enumerate(range(0, len(samples), 1024)) if finals(stream.feed(samples[at:][:1024])))

    assert block_of_the_final(grammar, pause) - block_of_the_final("", None) == blocks_later


def test_an_hmm_grammar_may_use_new_words(tmp_path):
    (tmp_path / "words").write_text("KITCHUN  K IH1 CH AH0 N\n")
    (tmp_path / "grammar").write_text("please turn on the kitchun light\nplease open the door\nstop")
    settings = Settings(model="alphadigits", lexicon=tmp_path / "words", grammar=tmp_path / "grammar")
    assert text(run(Recognizer(settings), meeting())) == "please turn on the kitchun light"


@pytest.mark.parametrize("model", ["parakeet", "alphadigits"])
def test_alternatives_begin_with_the_text(model, request):
    (final,) = finals(run(request.getfixturevalue(model), first_sentence(), alternatives=3))
    texts = [each.text for each in final.alternatives]
    assert texts[0] == final.text == NUMBER
    assert len(set(texts)) == 3
    assert sum(each.confidence for each in final.alternatives) == pytest.approx(1, abs=0.01)
