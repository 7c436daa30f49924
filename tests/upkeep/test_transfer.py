import json
import sys

import pytest

from tests.support.harness import repository
from tests.support.recorded import install
from tests.support.stores import tables

NOTES = [
    {"type": "decision", "content": "Prices are cents 价格", "source": "codex", "session": "abc"},
    {"type": "task", "content": "Add tax", "created_at": "2026-01-05T10:00:00Z"},
]


def write(user, data):
    path = user.root / "notes.jsonl"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def jsonl(notes):
    return "".join(json.dumps(note, ensure_ascii=False) + "\n" for note in notes)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip()])
def test_notes_import_once_even_after_they_were_closed(user, saved):
    user.enter_project()
    path = write(user, saved(jsonl(NOTES)))
    assert "Imported 2 notes" in user.cli("import", path)
    assert "“Prices are cents 价格” [note 1] (imported from codex" in user.cli("resume")
    user.cli("notes", "close", 2)
    user.cli("forget", "note 1", "--yes")
    assert "Imported 0 notes" in user.cli("import", path)


@pytest.mark.parametrize(
    "bad", ["{oops", '{"type": "idea", "content": "x"}', '{"type": "fact"}', '{"type": "fact", "content": " "}', "[1]"]
)
def test_a_bad_line_is_named_and_nothing_is_imported(user, bad):
    assert "line 3" in user.fails("import", write(user, jsonl(NOTES) + bad))
    assert user.sql("SELECT count(*) FROM notes") == [(0,)]


def test_a_note_from_the_future_is_refused(user):
    assert "in the future" in user.fails(
        "import", write(user, '{"type": "fact", "content": "x", "created_at": "2199-01-01"}')
    )


def test_another_encoding_is_named(user):
    assert "not UTF-8" in user.fails("import", write(user, jsonl(NOTES).encode("utf-16")))


def test_an_export_restores_exactly(embedding_user, new_user):
    user = embedding_user
    install(user)
    user.folder = repository(user.root / "shop")
    user.cli("import", write(user, jsonl(NOTES)))
    user.cli("remember", "--type", "task", "Add VAT", "--supersedes", 2)
    user.cli("memory", "add", "Use tabs")
    user.cli("memory", "edit", 1, "Use spaces")
    user.cli("checkpoint", "create", "one")
    user.cli("nightly")
    user.cli("index")
    export = write(user, user.cli("export", "--format", "jsonl"))
    other = new_user()
    other.cli("import", export)
    assert "already imported" in other.cli("import", export)
    assert tables(other) == tables(user)
    cut = write(user, b"".join(export.read_bytes().splitlines(keepends=True)[:-40]))
    assert "cut short" in other.fails("import", cut, "--yes")
    assert tables(other) == tables(user)
    markdown = user.cli("export")
    assert all(part in markdown for part in ("Use spaces", "Add VAT", "Plan the checkout page"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('exlude = ["x"]', "exlude"),
        ('exclude = "x"', "valid list"),
        ("timezone = 'Mars/Base'", "timezone"),
        ("[homes]\nnotepad = ['x']", "homes.notepad"),
        ('exclude = ["C:\\temp"]', "single quotes"),
        ("decay_rate = true", "decay_rate"),
        ("decay_floor = ", "line 3"),
    ],
)
def test_a_mistake_in_the_config_is_named(user, text, complaint):
    user.configure(text + "\n")
    assert complaint in user.process("status").err


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere paths are Unicode in every locale")
def test_a_path_that_the_locale_cannot_spell_is_named(user):
    user.configure('exclude = ["/work/café"]\n')
    user.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "UTF-8 locale" in user.process("ingest").err
