import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval.redaction_cases import CLEAN, SECRETS
from ingest.masking import redact


@pytest.mark.parametrize("frame", ["{}", "Сначала 先 this:\n{}\nThen the rest."])
def test_every_labelled_secret_is_masked_whole(frame):
    for text, secret in SECRETS:
        masked = redact(frame.format(text))
        assert "[redacted]" in masked, text
        assert secret[:6] not in masked and secret[-6:] not in masked, masked
        before, after = frame.split("{}")
        assert masked.startswith(before) and masked.endswith(after), masked


def test_clean_text_is_unchanged():
    assert [redact(text) for text in CLEAN] == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DB_PASSWORD=hunter2 make run", "DB_PASSWORD=[redacted] make run"),
        (r'{"password": "a\"b c", "port": 1}', '{"password": "[redacted]", "port": 1}'),
        ("postgres://app:hunter2@db/shop", "postgres://app:[redacted]@db/shop"),
        ("/login?password=hunter2&next=home", "/login?password=[redacted]&next=home"),
        ("密码是hunter2，请记住", "密码是[redacted]，请记住"),
        ("My password is hunter2.", "My password is [redacted]."),
        ("password=" + "a1" * 5000 + " end", "password=[redacted] end"),
        ("a<private>b</private>c", "ac"),
        ("a<PRIVATE>b<private>c</private>d</Private>e", "ae"),
        ("a <private>b\nc", "a [private]"),
        ("密<private>b", "密[private]"),
        ("Return List<Private> from load", "Return List<Private> from load"),
        ("Why does the <private> tag not work?", "Why does the <private> tag not work?"),
        ("List<Private> a <private>b List<Private> c</private> d", "List<Private> a  d"),
        ("The <private> tag: <private>b</private> c <private>d", "The <private> tag:  c [private]"),
        ("db:\n  password: |\n    one\n\n    two\n  port: 1", "db:\n  password: |\n    [redacted]\n  port: 1"),
        ("api_key: >-\r\n  abc\r\n  def\r\nport: 1", "api_key: >-\r\n  [redacted]\r\nport: 1"),
        ("key: |\n  build-cache", "key: |\n  build-cache"),
        ("AWS_SECRET_ACCESS_KEY=/k7mdeng/bPxRfiCYzzaaPLEKEYabcdefghAB12cd", "AWS_SECRET_ACCESS_KEY=[redacted]"),
        ("PWD=/home/dev/MyProject2/srcMain", "PWD=/home/dev/MyProject2/srcMain"),
        ('"password": "{k9Xabc!x"', '"password": "[redacted]"'),
        ('"password": "<k9Xabc!x"', '"password": "[redacted]"'),
        ('f"password={password} token={self.token2}"', 'f"password={password} token={self.token2}"'),
        ("postgres://u:12345#abc@h/db", "postgres://u:[redacted]@h/db"),
        ("http://h:8080?to=a@b.test", "http://h:8080?to=a@b.test"),
        ("SECRET_KEY=django-insecure-a(b&c=k3j9x)#x && make", "SECRET_KEY=[redacted] && make"),
        ("secret_key: k3j9xx&&c=a", "secret_key: [redacted]"),
        ("a <Private>b", "a [private]"),
        ("Note<PRIVATE>b", "Note[private]"),
        ("a < private >b</ private> c", "a  c"),
        ("ssh -i <private key> box", "ssh -i <private key> box"),
        ("SMTP_PASSWORD=abcd efgh ijkl\nSMTP_PORT=25", "SMTP_PASSWORD=[redacted]\nSMTP_PORT=25"),
        ("Set DB_PW=hunter2 in the file", "Set DB_PW=[redacted] in the file"),
        ("root:hunter2@tcp(db:3306)/shop", "root:[redacted]@tcp(db:3306)/shop"),
        ("curl -u k2Lm9xQw1z: https://a.test", "curl -u [redacted]: https://a.test"),
        ('<a name="password" value="hunter2"/>', '<a name="password" value="[redacted]"/>'),
        ("a</private>b", "a</private>b"),
        ("`<private>` hides <private>this</private>", "`<private>` hides "),
        ("`<private>this too</private>`", "``"),
        ("\x1b[1;31mred\x1b[0m\0 \x1b]0;title\x07text", "red text"),
        ("a\ud800b", "a\ufffdb"),
        ("pass\x1b[0mword: hun\0ter2", "password: [redacted]"),
        ("a <pri<private>b</private>vate>c", "a [private]"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_only_what_must_go_is_removed(text, expected):
    assert redact(text) == expected


def test_text_that_never_settles_is_masked_whole():
    assert redact("<pri" * 20 + "<private>" + "x</private>vate>" * 20) == "[redacted]"


PIECES = ["<private>", "</private>", "`", "\0", "\x1b", "[0m", "\ud800", "password", "=", ": ", '"', "\\", "\n", "İ"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from(SECRETS).map(lambda case: case[0]) | st.text(max_size=5)))
def test_any_text_becomes_storable_and_stays_the_same_when_masked_again(pieces):
    masked = redact("".join(pieces))
    assert not set(masked.encode()) & {0, 0x1B}
    assert redact(masked) == masked


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.sampled_from(CLEAN), max_size=4), st.lists(st.sampled_from(SECRETS), min_size=1, max_size=4))
def test_neighbouring_lines_never_hide_a_secret(clean, cases):
    masked = redact("\n".join([*clean, *(text for text, _ in cases), *clean]))
    assert not [secret for _, secret in cases if secret in masked]
