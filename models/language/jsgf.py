"""The JSpeech Grammar Format, without imports. A rule may refer to itself only as its last item."""

import math
import re
from collections import deque
from typing import Literal, NamedTuple

from beamscribe.models.errors import ModelError
from beamscribe.models.language.automaton import MAX_ARCS, Automaton, WordArc, plain_words

MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<skip> \s+ | //[^\n]* | /\*.*?\*/ | \#[^\n]* )
      | <(?P<rule> [^<>\n]+ )>
      | \{(?P<tag> (?:\\.|[^\\}])* )\}
      | /(?P<weight> [^/*\n]+ )/
      | (?P<mark> [=;|*+()\[\]] )
      | (?P<words> "[^"\n]*" | [^\s=;|*+()\[\]<>{}/"]+ )""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


class _Node(NamedTuple):
    kind: Literal["word", "rule", "sequence", "choice", "repeat", "tag"]
    line: int
    text: str = ""
    parts: tuple["_Node", ...] = ()
    weight: float = 1.0


class _Parser:
    def __init__(self, text: str, name: str) -> None:
        self._name, self._tokens = name, deque[_Token]()
        at, line = 0, 1
        while at < len(text):
            if not (match := _TOKEN.match(text, at)):
                raise self.error(line, f"'{text[at]}' is not closed, or was never opened")
            if (kind := str(match.lastgroup)) != "skip":
                self._tokens.append(_Token(match[kind] if kind == "mark" else kind, match[kind].strip(), line))
            at, line = match.end(), line + match[0].count("\n")
        self._tokens.append(_Token("end", "the end", self._tokens[-1].line if self._tokens else 1))

    def error(self, line: int, cause: str) -> ModelError:
        return ModelError(f"{self._name}, line {line}: {cause}.")

    def rules(self) -> tuple[dict[str, _Node], list[str]]:
        """Each rule by its name in lower case, and the names of the public ones as they were written."""
        rules, public = {}, []
        while self._tokens[0].kind != "end":
            keyword = token.text.lower() if (token := self._take("words")) else None
            if token and keyword not in ("grammar", "public"):
                hint = "imports are not supported" if keyword == "import" else f"'{token.text}' is outside any rule"
                raise self.error(token.line, f"{hint}; write each rule here as `<name> = ...;`")
            if keyword == "grammar":
                self._expect("words", "the grammar's name")
            else:
                rule = self._expect("rule", "a rule's name, such as <command>")
                if rule.text.lower() in rules:
                    raise self.error(rule.line, f"<{rule.text}> is defined twice; join the two with '|'")
                self._expect("=")
                rules[rule.text.lower()] = self._choice(0)
                public += [rule.text] if keyword else []
            self._expect(";")
        return rules, public

    def _take(self, *kinds: str) -> _Token | None:
        return self._tokens.popleft() if self._tokens[0].kind in kinds else None

    def _expect(self, kind: str, what: str = "") -> _Token:
        if token := self._take(kind):
            return token
        found = self._tokens[0]
        hint = "; the rule before it may lack its ';'" if found.kind == "=" else ""
        raise self.error(found.line, f"expected {what or repr(kind)}, and found '{found.text}'{hint}")

    def _choice(self, depth: int) -> _Node:
        if depth > MAX_DEPTH // 4:
            raise self.error(self._tokens[0].line, f"brackets are nested more than {MAX_DEPTH // 4} deep")
        options = [self._sequence(depth)]
        while self._take("|"):
            options.append(self._sequence(depth))
        return _Node("choice", options[0].line, parts=tuple(options))

    def _sequence(self, depth: int) -> _Node:
        weight, line = 1.0, self._tokens[0].line
        if token := self._take("weight"):
            if not re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)(e[+-]?\d{1,2})?", token.text):
                raise self.error(line, f"/{token.text}/ is not a weight, such as /2.5/")
            weight = float(token.text)
        items = [self._item(depth)]
        while self._tokens[0].kind in ("words", "rule", "(", "["):
            items.append(self._item(depth))
        return _Node("sequence", line, parts=tuple(items), weight=weight)

    def _item(self, depth: int) -> _Node:
        token = self._take("rule", "(", "[") or self._expect("words", "a word or a rule")
        if token.kind == "rule":
            node = _Node("rule", token.line, token.text)
        elif token.kind == "words":
            words = tuple(_Node("word", token.line, word) for word in plain_words(token.text))
            node = words[0] if len(words) == 1 else _Node("sequence", token.line, parts=words)
        else:
            node = self._choice(depth + 1)
            self._expect(")" if token.kind == "(" else "]")
            node = _optional(node) if token.kind == "[" else node
        while suffix := self._take("*", "+", "tag"):
            node = _Node("tag" if suffix.kind == "tag" else "repeat", suffix.line, suffix.text, (node,))
            node = _optional(node) if suffix.kind == "*" else node
        return node


def _optional(node: _Node) -> _Node:
    return _Node("choice", node.line, parts=(node, _Node("sequence", node.line)))


class _Expander:
    """Lays each node between two states. Rules are copied in where they are used."""

    def __init__(self, parser: _Parser, rules: dict[str, _Node], automaton: Automaton) -> None:
        self._error, self._rules, self._automaton = parser.error, rules, automaton
        self._open: dict[str, tuple[int, int]] = {}
        self._budget = MAX_ARCS

    def lay(self, node: _Node, start: int, end: int, depth: int = 0) -> None:
        self._budget -= 1
        if depth > MAX_DEPTH or self._budget < 0:
            excess = (
                f"are nested more than {MAX_DEPTH} deep" if self._budget >= 0 else f"expand past {MAX_ARCS:,} items"
            )
            raise self._error(node.line, f"the rules {excess}; make the grammar simpler")
        add, state = self._automaton.add, self._automaton.state
        match node.kind:
            case "word":
                add(WordArc(start, end, node.text), node.line)
            case "rule":
                self._lay_rule(node, start, end, depth + 1)
            case "sequence" if not node.parts:
                add(WordArc(start, end))
            case "sequence":
                states = [start, *(state() for _ in node.parts[1:]), end]
                for index, part in enumerate(node.parts):
                    self.lay(part, states[index], states[index + 1], depth + 1)
            case "choice":
                heaviest = max(part.weight for part in node.parts)
                for part in (part for part in node.parts if part.weight):
                    entry = start if part.weight == heaviest else state()
                    if entry != start:
                        add(WordArc(start, entry, weight=math.log(part.weight / heaviest)))
                    self.lay(part, entry, end, depth + 1)
            case "repeat":
                self.lay(node.parts[0], first := state(), last := state(), depth + 1)
                for arc in (start, first), (last, first), (last, end):
                    add(WordArc(*arc))
            case "tag":
                self.lay(node.parts[0], start, last := state(), depth + 1)
                add(WordArc(last, end, tag=re.sub(r"\\(.)", r"\1", node.text)))

    def _lay_rule(self, node: _Node, start: int, end: int, depth: int) -> None:
        name, add = node.text.lower(), self._automaton.add
        name = name if name in self._rules else name.rpartition(".")[2]
        if name in self._open:
            if self._open[name][1] != end:
                raise self._error(node.line, f"<{node.text}> refers to itself before its end; use '*' or '+'")
            add(WordArc(start, self._open[name][0]))
        elif name in self._rules:
            add(WordArc(start, entry := self._automaton.state()))
            self._open[name] = entry, end
            self.lay(self._rules[name], entry, end, depth)
            del self._open[name]
        elif name == "null":
            add(WordArc(start, end))
        elif name != "void":
            raise self._error(node.line, f"<{node.text}> is not defined; check its spelling")


def read_jsgf(text: str, name: str) -> Automaton:
    parser, automaton = _Parser(text, name), Automaton(name, closed=True)
    rules, public = parser.rules()
    if not public:
        raise parser.error(1, "no rule is public; put `public` before each rule that may be spoken")
    expander = _Expander(parser, rules, automaton)
    for rule in public:
        end = automaton.state()
        automaton.finals[end], automaton.rules[end] = 0.0, rule
        expander.lay(_Node("rule", rules[rule.lower()].line, rule), 0, end)
    return automaton
