"""Editing JSON in place keeps its comments and layout."""

import json

from hypothesis import given
from hypothesis import strategies as st

from memory_core.clients import json_text

WORDS = st.text('a"\\/*,}]é\n', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=6
)
GAPS = st.sampled_from(["", " ", "\n  ", ' // a, "b}\n', "/* ], */"])


@given(st.dictionaries(WORDS, VALUES, max_size=3), VALUES, st.booleans(), st.data())
def test_splicing_changes_one_member_and_no_comment(data, value, trailing, more):
    def spaced(*tokens):
        return "".join(token + more.draw(GAPS) for token in tokens)

    members = [spaced("", json.dumps(key), ":", json.dumps(item)) for key, item in data.items()]
    text = spaced("", "{", ",".join(members), "," * (trailing and bool(data)), "}")
    added = json_text.put(text, ["new", 0], value)
    assert json_text.loads_with_comments(added) == data | {"new": [value]}
    removed = json_text.remove(added, ["new"])
    assert json_text.loads_with_comments(removed) == data
    assert "".join(removed.split()) == "".join(text.split())
    for key in data:
        rest = {other: item for other, item in data.items() if other != key}
        assert json_text.loads_with_comments(json_text.remove(text, [key])) == rest
