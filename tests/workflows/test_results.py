import numpy as np
import pytest

from beamscribe.devices import InputError
from beamscribe.streaming.events import Final, Word
from beamscribe.workflows.compare import bootstrap
from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.formats import as_srt, as_vtt
from beamscribe.workflows.manifest import read_manifest


def test_word_errors_ignore_case_and_punctuation():
    assert word_errors("It’s one, two. Three!", "it's one too three four") == 2


def test_the_bootstrap_matches_the_normal_approximation():
    errors = np.random.default_rng(0).binomial(100, 0.1, 200)
    expected = errors.mean() + np.array([-1.96, 1.96]) * errors.std() / np.sqrt(200)
    assert bootstrap(errors.tolist(), [100] * 200) == pytest.approx(expected, abs=0.05)


def test_subtitles_keep_words_as_text():
    words = [Word(word="<b>&", start=3599.9996, end=3601.5, confidence=1)]
    final = Final(utterance=1, text="", start=0, end=0, azimuth=None, talker=2, confidence=1, words=words)
    assert "".join(as_srt([final])) == "1\n01:00:00,000 --> 01:00:01,500\n‹b›&\n\n"
    assert "".join(as_vtt([final])).endswith("<v Talker 2>&lt;b&gt;&amp;\n\n")


def test_a_table_from_a_spreadsheet_reads_as_a_clean_one(tmp_path):
    (tmp_path / "clean").write_text("audio\ttext\na.wav\tone, two\n")
    (tmp_path / "saved").write_bytes(b'\xef\xbb\xbfText\tAUDIO\t\r\n\r\n"one, two"\ta.wav \t\r\n')
    assert read_manifest(tmp_path / "saved") == read_manifest(tmp_path / "clean")
    (tmp_path / "commas").write_text("audio,text\na.wav,one\n")
    with pytest.raises(InputError, match="tabs"):
        read_manifest(tmp_path / "commas")
