import random
from array import array

from memory_core.index.analysis import packed_terms, term_id, terms

PARTS = [*"aB3_./\\-:+#()'*,é记", "the", "getUser", "::", "++", "abcdef12", "x" * 120]


def test_the_cached_way_to_index_a_token_gives_its_terms():
    chance = random.Random(1)
    for _ in range(10_000):
        token = "".join(chance.choices(PARTS, k=chance.randint(1, 9)))
        assert packed_terms(token) == array("I", map(term_id, terms(token))).tobytes(), token
