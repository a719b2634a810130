import string

import numpy as np
import pytest

from beamscribe.models.errors import ModelError
from beamscribe.models.language import compile_decoder, open_vocabulary, read_arpa, read_grammar, read_phrases
from beamscribe.models.parakeet.speller import PieceSpeller
from beamscribe.models.search import Search, spell

PIECES = ["", " ", *string.ascii_lowercase, " c", " b", "at", " the"]
SPELLER = PieceSpeller(PIECES, blank=0)
JSGF = """#JSGF V1.0 UTF-8 en;
grammar home;  // a comment
/* and another */
<Digit> = one {1} | two {2};
<digits> = <digit> [<digits>];
public <Dial> = [please] dial <home.digits>;
public <lights> = /2/ "lights on" {on} | /0.5/ very* dim+ | /0/ never | <VOID>;
"""
ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-99 <s> -0.3
-1 </s>
-1 the -2
-2 cat -0.1
-2 bat -0.1

\\2-grams:
-0.1 <s> the
-0.1 the bat

\\end\\
"""


def decode(language, *frames):
    """Each frame is a piece, or a dict of pieces and their scores."""
    scores = np.full((len(frames), len(PIECES)), -40.0)
    for row, frame in zip(scores, frames, strict=True):
        for piece, score in ({frame: 0} if isinstance(frame, str) else frame).items():
            row[PIECES.index(piece)] = score
    decoder = compile_decoder(language, SPELLER)
    search = Search(decoder.graph, beam=25, max_active=100, horizon=100)
    path = search.advance(scores).then(search.best(final=True))
    return " ".join(word.text for word in spell(path, decoder.graph, decoder.pieces))


def test_a_token_is_written_again_only_after_a_blank():
    assert decode(open_vocabulary(), " b", "e", "e", "", "e", " the", " the") == "bee the"


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("dial one", ("Dial", ["1"])),
        ("please dial two one two", ("Dial", ["2", "1", "2"])),
        ("lights on", ("lights", ["on"])),
        ("very very dim dim", ("lights", [])),
        *((wrong, None) for wrong in ("dial", "very", "never", "lights on dim", "")),
    ],
)
def test_jsgf_gives_the_rule_and_tags(sentence, expected):
    assert read_grammar(JSGF, "g").match(sentence.split()) == expected


def test_a_sentence_list_ignores_case_accents_and_punctuation():
    grammar = read_grammar("# drinks\r\n\r\nA Café, please!\r\nIt’s fine\r\n", "g")
    assert grammar.match(["a", "cafe", "please"])
    assert grammar.match(["it's", "fine"])
    assert not grammar.match(["a", "cafe"])


def test_a_grammar_takes_any_split_into_pieces_and_overrules_the_model():
    assert decode(read_grammar("cat\ndog", "g"), {" b": 0, " c": -3}, "a", "t") == "cat"
    assert decode(read_grammar("cat\ndog", "g"), " ", "c", "", "at") == "cat"


def test_a_phrase_wins_a_close_call_and_no_other():
    favoured = open_vocabulary().favouring(read_phrases("Cat", "p"))
    assert decode(favoured, {" b": 0, " c": -1}, "at") == "cat"
    assert decode(favoured, {" b": 0, " c": -9}, "at") == "bat"
    assert decode(favoured, {" b": 0, " c": -1}, "at", "s") == "bats"


def test_an_ngram_uses_history_and_lets_other_words_through():
    ngram = read_arpa(ARPA, "lm")
    assert decode(ngram, {" b": -1, " c": 0}, "at") == "cat"
    assert decode(ngram, " the", {" b": -1, " c": 0}, "at") == "the bat"
    assert decode(ngram, " the", " b", "o", "x") == "the box"


def doubling(times):
    return "public <r0> = " + "".join(f"<r{n}> <r{n}>; <r{n}> = " for n in range(1, times)) + "a;"


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_grammar, "public <a> = x;\npublic <b> = (y;", r"line 2: expected '\)'"),
        (read_grammar, "public <a> = x\npublic <b> = y;", "line 2.*lack its ';'"),
        (read_grammar, "\n\npublic <a> = <b>;", "line 3: <b> is not defined"),
        (read_grammar, "public <a> = <a> x | y;", "line 1: <a> refers to itself"),
        (read_grammar, "<a> = x;", "no rule is public"),
        (read_grammar, "public <a> = x;\n<A> = y;", "line 2.*twice"),
        (read_grammar, "public <a> = x {open;", "line 1.*not closed"),
        (read_grammar, "import <b.*>;\npublic <a> = x;", "line 1: imports"),
        (read_grammar, "public <a> = /much/ x | y;", "not a weight"),
        (read_grammar, f"public <a> = {'(' * 5000}x{')' * 5000};", "nested"),
        (read_grammar, f"public <a> = x{'+' * 5000};", "nested"),
        (read_grammar, doubling(25), "expand past"),
        (read_grammar, "on\nturn [it] off", "line 2.*JSGF"),
        (read_grammar, "on\nroom 101", "line 2.*cannot say '101'"),
        (read_grammar, "\n", "no sentences"),
        (read_grammar, "a " * 2**20, "characters"),
        (read_phrases, "a\n" * 5001, "line 5001"),
        (read_arpa, ARPA.replace("-2 cat", "cat"), "line 9: expected a log probability"),
        (read_arpa, ARPA.replace("-2 cat -0.1\n", ""), "line 11: 1 of the 1-grams"),
        (read_arpa, ARPA.replace("\\end\\", ""), "stops before"),
        (read_arpa, ARPA.replace("2=2", "2=9999999"), "line 3.*prune"),
        (read_arpa, "hello", "not ARPA"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_gets_the_line_and_the_cause(read, text, message):
    with pytest.raises(ModelError, match=message):
        compile_decoder(read(text, "file"), SPELLER)


@pytest.mark.parametrize("seed", range(5))
def test_damage_never_gives_another_kind_of_error(seed):
    rng, refused = np.random.default_rng(seed), 0
    for read, text in [(read_grammar, JSGF), (read_arpa, ARPA)] * 60:
        at = rng.integers(len(text))
        try:
            compile_decoder(
                read(text[:at] + rng.choice(list("<>()[]{}|/*;=\\ 9-\n")) + text[at + 2 :], "file"), SPELLER
            )
        except ModelError:
            refused += 1
    assert 0 < refused < 120
