"""Text to terms. Postgres's own parser keeps a run of Chinese as one word and cannot split identifiers."""

import re
import threading
import unicodedata
import zlib
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache

import Stemmer

CHUNK = 1_000
"""The most UTF-8 bytes in a chunk, about what the model reads at once."""
PASSAGE = 420
"""The most bytes in a passage: a few sentences, which words are indexed by and a search shows."""

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can could d did didn do
    does doesn doing don down during each for from had has have having he her here hers herself him himself his how i if
    in into is isn it its itself just ll m me more most my myself nor of off on once only or other our ours out over own
    re s she should so some such t than that the their theirs them themselves then there these they this those through
    to too under until up us ve very was wasn we were what when where which while who whom why will with would you your
    yours yourself no not many much
    а бы был была были было быть в во вот все вы где да для до его ее если есть же за и из или им их к как какая какие
    какой когда кто ли меня мне мы на над нам нас не нет но ну о об он она они оно от по под почему при про с со так
    там то тут ты у уже чем что чтобы это этот эта эти я""".split()  # noqa: SIM905
)
# A question says "build" where the answer says "built", and no stemmer joins those.
_IRREGULAR = dict(
    pair.split(":")
    for pair in """began:begin begun:begin bought:buy broke:break broken:break brought:bring built:build came:come
    caught:catch children:child chose:choose chosen:choose drew:draw drawn:draw drove:drive driven:drive ate:eat eaten:eat
    fell:fall felt:feel flew:fly forgot:forget forgotten:forget found:find froze:freeze frozen:freeze gave:give given:give
    got:get gotten:get grew:grow grown:grow heard:hear held:hold hid:hide hidden:hide hung:hang indices:index kept:keep
    knew:know known:know led:lead lost:lose made:make meant:mean met:meet paid:pay ran:run rebuilt:rebuild
    rewrote:rewrite rewritten:rewrite said:say saw:see seen:see sent:send shown:show sold:sell spent:spend spoke:speak
    stuck:stick taught:teach thought:think threw:throw thrown:throw told:tell took:take taken:take understood:understand
    went:go gone:go won:win wrote:write written:write""".split()  # noqa: SIM905
)
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\u0e01-\u0e4e\U00020000-\U0002fa1f"
_LETTER = rf"(?:[^\W{_CJK}]|[\u0900-\u0dff])"
_PIECE = re.compile(rf"(?P<cjk>[{_CJK}]+)|{_LETTER}++(?:(?:[./\\-]|::?){_LETTER}++)*+(?:\+\+|#)?")
_ASCII_PIECE = re.compile(r"\w++(?:(?:[./\\-]|::?)\w++)*+(?:\+\+|#)?", re.A)
_NAME_BREAK, _SEGMENT_BREAK = re.compile(r"[./\\:+#-]+"), re.compile(r"[/\\:]+")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_IDENTIFIER = re.compile(r"[A-Za-z0-9][_./\\:][A-Za-z0-9_]{2}|[a-z][A-Z]|[A-Za-z]-?\d\d|\d[A-Za-z]+\d|\d{5}|^E[A-Z]{4}")
_TOKEN = re.compile(r"[A-Za-z0-9_./\\:-]+")
_MAX_TOKEN = 200
_CACHED_TOKENS = 300_000

_stemming = threading.Lock()
_english, _russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)


def chunks(text: str, most: int = CHUNK) -> Iterator[str]:
    """Consecutive pieces of about `most` bytes, which end between lines, sentences or words where they can."""
    size = most if text.isascii() else most * len(text) // len(text.encode(errors="replace"))
    start = 0
    while len(text) - start > size:
        low, high = start + size // 2, start + size
        end = next((cut + 1 for mark in ("\n", ". ", "。", " ") if (cut := text.rfind(mark, low, high)) > 0), 0)
        # A token with no break in reach stays whole, so that an identifier is never cut in two.
        end = end or text.find(" ", high, high + _MAX_TOKEN) + 1 or high
        yield text[start:end]
        start = end
    yield text[start:]


@lru_cache(maxsize=30_000)
def _word(word: str) -> tuple[str, ...]:
    word = word.casefold()
    cyrillic = "\u0400" <= word[0] <= "\u04ff"
    if cyrillic:
        word = word.replace("ё", "е")
    elif not word.isascii() and word[0] < "\u0400":
        word = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    if word in STOP_WORDS:
        return ()
    with _stemming:
        return ((_russian if cyrillic else _english).stemWord(_IRREGULAR.get(word, word)),)


@lru_cache(maxsize=10_000)
def _identifier(name: str) -> list[str]:
    """A name whole and in parts: `getUserID` and `get_user_id` both give `getuserid`, `get`, `user` and `id`."""
    if name.isdigit() or (name.isalpha() and (name.islower() or name.istitle() or not name.isascii())):
        return list(_word(name))
    parts = _HUMP.findall(name) if name.isascii() else [part for part in name.split("_") if part]
    if len(parts) < 2:
        return [term for part in parts for term in _word(part)]
    whole = list(_word("".join(parts)))
    if len(name) >= 7 and re.fullmatch(r"[0-9a-f]+", name):  # A hash, which git shortens to seven digits.
        return list(dict.fromkeys([*whole, *_word(name[:7])]))
    parts += [segment for segment in name.split("_") if segment not in parts and segment != name]
    return whole + [term for part in parts if len(part) > 1 for term in _word(part)]


def _compound(text: str) -> Iterator[str]:
    """A path, dotted name or code: whole, by segment, and by name."""
    names = _NAME_BREAK.split(text)
    if len(names) > 1:
        segments = _SEGMENT_BREAK.split(text.casefold())
        yield from dict.fromkeys(["/".join(segments), *(s for s in segments if "." in s or "-" in s)])
    for name in filter(None, names):
        yield from _identifier(name)


def _of_piece(piece: str) -> Iterable[str]:
    if len(piece) > _MAX_TOKEN:
        return ()
    return _compound(piece) if _NAME_BREAK.search(piece) else _identifier(piece)


def terms(token: str, *, query: bool = False) -> list[str]:
    """The terms of text with no space in it. Scripts written without spaces are indexed by one and two characters."""
    found: list[str] = []
    for piece in _PIECE.finditer(token if token.isascii() else unicodedata.normalize("NFKC", token)):
        if run := piece["cjk"]:
            found += [run[i : i + 2] for i in range(len(run) - 1)]
            found += run if len(run) == 1 or not query else ()
        else:
            found += _of_piece(piece[0])
    return found


def query_terms(text: str) -> list[str]:
    return list(dict.fromkeys(term for token in text.split() for term in _asked(token)))


@lru_cache(maxsize=5_000)
def _asked(token: str) -> list[str]:
    return terms(token, query=True)


def identifiers(text: str) -> list[str]:
    """The terms that are a name, path or code as a whole. Meaning is a poor guide to those."""
    return [found[0] for token in _TOKEN.findall(text) if _IDENTIFIER.search(token) and (found := terms(token))]


def term_id(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


class _PackedTokens(dict[str, bytes]):
    """Most tokens repeat, so indexing a text is one dictionary lookup for each."""

    def __missing__(self, token: str) -> bytes:
        if token.isascii() and (pieces := _ASCII_PIECE.findall(token)) != [token]:
            packed = b"".join(map(self.__getitem__, pieces))
        else:
            found = _of_piece(token) if token.isascii() else terms(token)
            packed = array("I", map(zlib.crc32, map(str.encode, found))).tobytes()
        if len(self) > _CACHED_TOKENS:
            self.clear()
        if len(token) <= 64:
            self[token] = packed
        return packed


_packed = _PackedTokens()


def packed_terms(text: str) -> bytes:
    """The ids of a text's terms, with repeats, as little-endian 32-bit numbers."""
    return b"".join(map(_packed.__getitem__, text.split()))


def release_caches() -> None:
    _packed.clear()
    _word.cache_clear()
    _identifier.cache_clear()
    _asked.cache_clear()
