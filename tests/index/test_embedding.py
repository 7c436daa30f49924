import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from memory_core.base.errors import MemcoreError
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.embedding import files
from memory_core.index.embedding.fetch import SAMPLE
from memory_core.index.embedding.granite import END, Granite
from memory_core.index.embedding.model import ENGLISH_MODEL, MAX_TOKENS, Model, normalise

FIXTURES = Path(__file__).parents[1] / "fixtures" / "embedding"
CACHE = Path(os.environ.get("MEMCORE_MODEL_DIR") or Path(__file__).parents[2] / ".cache" / "models")
FOLDER = files.folder_for(DEFAULT_MODEL, CACHE)
TEXTS = json.loads((FIXTURES / "texts.json").read_bytes())
OTHER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

HAS_EXTRA = find_spec("sentence_transformers") is not None
needs_extra = pytest.mark.skipif(not HAS_EXTRA, reason="sentence-transformers is not installed")


@pytest.fixture(scope="module")
def model():
    model = Model(DEFAULT_MODEL, CACHE)
    model.fetch()
    return model


@pytest.fixture(scope="module")
def granite(model):
    return Granite(FOLDER, MAX_TOKENS)


@pytest.fixture(scope="module")
def reference():
    with np.load(FIXTURES / "reference.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def copy(model, tmp_path):
    """The folder of a model in the cache `tmp_path`, free to damage."""
    folder = shutil.copytree(FOLDER, files.folder_for(DEFAULT_MODEL, tmp_path))
    yield folder
    shutil.rmtree(folder)


def cosines(a, b):
    return (normalise(a) * normalise(b)).sum(axis=1)


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, encoding="utf-8").stdout


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def library_model(name, **options):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, cache_folder=str(CACHE / "reference"), device="cpu", **options)
    model.max_seq_length = MAX_TOKENS
    return model


def test_importing_the_model_loads_no_runtime():
    modules = python("import sys, memory_core.index.embedding.model; print(*sys.modules)").split()
    assert not {"onnx", "onnxruntime", "regex", "huggingface_hub", "torch", "filelock"} & set(modules)


def test_tokens_are_those_of_the_published_tokenizer(granite, reference):
    tokens = [granite.tokenize(text) for text in TEXTS]
    assert [token for ids in tokens for token in ids] == reference["ids"].tolist()
    assert 128 < len(tokens[-2]) < len(tokens[-1]) == MAX_TOKENS  # Past the sliding window, and past the cut.


def test_every_byte_that_text_can_hold_is_tokenized(granite):
    characters = [chr(code) for code in [*range(0x800), *range(0x800, 0x110000, 0x800)] if code != 0xD800]
    assert max(token for character in characters for token in granite.tokenize(character)) == END
    assert granite.tokenize("\0") == granite.tokenize("")


def test_a_run_without_a_break_is_tokenized_to_its_end(granite):
    assert granite.tokenize(" " * 5_000 + "\nend")[-2:] == granite.tokenize("end")[1:]


def test_vectors_match_sentence_transformers(granite, reference):
    assert cosines(granite.encode(TEXTS), reference["vectors"]).min() > 0.997


def test_rows_are_centred_on_the_sample_mean_and_have_unit_length(model, reference):
    vectors = model.embed(TEXTS)
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(TEXTS), 384))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert cosines(vectors, reference["vectors"] - reference["mean"]).min() > 0.99


def test_english_questions_find_answers_in_other_languages(model):
    questions = ["cron job ran twice", "how to store passwords", "when is the meeting", "picture uploads fail"]
    scores = model.embed(questions, query=True) @ model.embed(TEXTS).T
    assert scores.argmax(axis=1).tolist() == [3, 4, 5, 6]


def test_a_vector_does_not_depend_on_its_batch(model):
    texts = [*TEXTS, *(f"Ticket {number} is closed." for number in range(100, 150))]
    alone = np.concatenate([model.embed([text]) for text in texts])
    for threads in (1, 3):
        assert cosines(model.embed(texts, threads=threads), alone).min() > 0.999


def test_a_huge_text_is_embedded_by_its_start(model):
    start, huge = model.embed([TEXTS[-1], TEXTS[-1] + "x" * 20_000_000])
    assert start == pytest.approx(huge, abs=1e-6)


@pytest.mark.parametrize("text", ["\0", "cut \ud83d", "<|endoftext|>", " " * 10**6, "字" * 10**6], ids=range(5))
def test_odd_text_gets_a_unit_vector(model, text):
    assert np.linalg.norm(model.embed([text])) == pytest.approx(1, abs=1e-5)


def test_the_english_model_reads_english_alone(model):
    for text in ("ok", "Use uv, not pip.", "which ORM do we use", TEXTS[8]):
        assert model.embed_english(text).shape == (384,)
    for text in (
        *TEXTS[2:8],
        "Zeitstempel werden immer in UTC gespeichert.",
        "\0",
        "\ud83d",
        " " * 10**6,
        "字" * 10**6,
    ):
        assert model.embed_english(text) is None
    assert np.linalg.norm(model.embed_english(TEXTS[-1] * 1000)) == pytest.approx(1, abs=1e-5)


def test_no_texts_give_no_rows(model):
    assert model.embed([]).shape == model.embed([], threads=2).shape == (0, 384)


def test_the_model_loads_on_first_use_and_again_after_unloading(model):
    fresh = Model(DEFAULT_MODEL, CACHE)
    assert fresh.ready and not fresh.loaded
    before = fresh.embed(TEXTS[:1])
    assert fresh.loaded
    fresh.unload()
    assert not fresh.loaded
    assert fresh.embed(TEXTS[:1]) == pytest.approx(before, abs=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="other allocators return memory on their own schedule")
def test_unloading_gives_most_of_the_memory_back(model):
    sizes = python(f"""
import onnxruntime, pathlib, psutil
from memory_core.index.embedding.model import Model
model = Model({DEFAULT_MODEL!r}, pathlib.Path({str(CACHE)!r}))
for step in (model.unload, lambda: model.embed(["hello"]), model.unload):
    step()
    print(psutil.Process().memory_info().rss)
""")
    before, loaded, after = map(int, sizes.split())
    assert after - before < (loaded - before) / 2


def test_threads_may_embed_while_another_unloads(model):
    def work(row):
        if row % 4 == 0:
            model.unload()
        return model.embed([TEXTS[row]])

    with ThreadPoolExecutor(4) as pool:
        vectors = np.concatenate(list(pool.map(work, range(8))))
    assert cosines(vectors, model.embed(TEXTS[:8])).min() > 0.999


def test_embedding_never_fetches(tmp_path):
    missing = Model(DEFAULT_MODEL, tmp_path / "models")
    assert not missing.ready
    with pytest.raises(MemcoreError, match="memcore index"):
        missing.embed(["hello"])
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize(
    "name", [files.GRAPH, files.TABLE, files.VOCABULARY, files.MEAN, files.MANIFEST, "english/graph.onnx"]
)
def test_one_changed_bit_makes_the_model_not_ready(copy, name):
    flip_a_byte(copy / name)
    damaged = Model(DEFAULT_MODEL, copy.parent)
    with pytest.raises(MemcoreError, match="damaged"):
        damaged.embed(["hello"])
    assert not damaged.ready


def test_a_truncated_model_is_not_ready(copy):
    assert Model(DEFAULT_MODEL, copy.parent).ready
    os.truncate(copy / files.TABLE, 1000)
    assert not Model(DEFAULT_MODEL, copy.parent).ready


def test_racing_fetches_repair_damage_and_leave_only_the_model(model, copy):
    flip_a_byte(copy / files.GRAPH)
    (copy.with_suffix(".partial") / "built").mkdir(parents=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Model.fetch, [Model(DEFAULT_MODEL, copy.parent) for _ in range(2)]))
    assert [path for path in copy.parent.glob(f"{copy.name}*") if path.is_dir()] == [copy]
    assert cosines(Model(DEFAULT_MODEL, copy.parent).embed(TEXTS), model.embed(TEXTS)).min() > 0.995


def test_fetching_offline_names_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    offline = Model(DEFAULT_MODEL, tmp_path)
    with pytest.raises(MemcoreError, match=r"Check the connection to huggingface\.co"):
        offline.fetch()
    assert not offline.ready


def test_a_download_goes_through_a_socks_proxy(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        proxy.settimeout(30)
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        monkeypatch.setenv("all_proxy", f"socks5://{address}")
        monkeypatch.setenv("HF_ENDPOINT", f"http://{address}")
        fetching = pool.submit(Model(DEFAULT_MODEL, tmp_path).fetch)
        with proxy.accept()[0] as caller:
            assert caller.recv(1) == b"\x05"  # The protocol's version.
        with pytest.raises(MemcoreError, match="Check the connection"):
            fetching.result()


def test_fetching_a_ready_model_needs_no_network(model, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    model.fetch()
    assert model.ready


def test_a_mirror_gets_no_token_and_cannot_swap_the_files(tmp_path, monkeypatch):
    tokens = []

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            tokens.append(self.headers["Authorization"])
            found = "/resolve/main/" in self.path
            headers = {"ETag": '"a"', "X-Repo-Commit": "a" * 40} if found else {"X-Error-Code": "RevisionNotFound"}
            self.send_response(200 if found else 404)
            for header in {**headers, "Content-Length": "2"}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_TOKEN", "not-for-the-mirror")
        with pytest.raises(MemcoreError, match="wrong checksum"):
            Model(DEFAULT_MODEL, tmp_path).fetch()
        server.shutdown()
    assert set(tokens) == {None}


def test_a_download_ends_with_the_process_that_wanted_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        code = "import sys, pathlib, memory_core.index.embedding.model as m; m.Model(m.DEFAULT_MODEL, pathlib.Path(sys.argv[1])).fetch()"
        with subprocess.Popen([sys.executable, "-c", code, tmp_path], env=env) as parent, silent.accept()[0] as request:
            parent.kill()
            request.settimeout(8)  # Less than the download would wait for an answer.
            while request.recv(4096):
                pass
    assert not Model(DEFAULT_MODEL, tmp_path).ready


def test_a_cache_that_cannot_be_written_names_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MemcoreError, match="writable"):
        Model(DEFAULT_MODEL, tmp_path / "file").fetch()


@pytest.mark.skipif(HAS_EXTRA, reason="sentence-transformers is installed")
def test_another_model_asks_for_the_extra(tmp_path):
    with pytest.raises(MemcoreError, match=r"\.\[sentence-transformers\]"):
        Model(OTHER_MODEL, tmp_path).fetch()


@needs_extra
def test_the_default_model_agrees_with_a_live_reference(granite):
    texts = SAMPLE.read_text(encoding="utf-8").splitlines()
    live = library_model(DEFAULT_MODEL, model_kwargs={"dtype": "float32"})
    assert [granite.tokenize(text) for text in texts] == live.tokenizer(texts)["input_ids"]
    assert cosines(granite.encode(texts), live.encode(texts)).min() > 0.997


@needs_extra
def test_the_english_model_agrees_with_a_live_reference(model):
    texts = [text for text in SAMPLE.read_text(encoding="utf-8").splitlines() if model.embed_english(text) is not None]
    live = library_model(ENGLISH_MODEL).encode(texts)
    assert len(texts) > 100
    assert cosines(np.array(list(map(model.embed_english, texts))), live - live.mean(axis=0)).min() > 0.99


@needs_extra
def test_a_hub_model_runs_through_sentence_transformers():
    other, live = Model(OTHER_MODEL, CACHE), library_model(OTHER_MODEL)
    other.fetch()
    mean = live.encode(SAMPLE.read_text(encoding="utf-8").splitlines()).mean(axis=0)
    assert cosines(other.embed(TEXTS), live.encode(TEXTS) - mean).min() > 0.999


@needs_extra
def test_a_local_model_uses_its_own_prompts(tmp_path):
    library_model(OTHER_MODEL, prompts={"query": "find: ", "document": "find: text: "}).save(str(tmp_path / "mine"))
    local = Model(str(tmp_path / "mine"), tmp_path / "models")
    local.fetch()
    document = local.embed(["red apples"])
    assert local.embed(["text: red apples"], query=True) == pytest.approx(document, abs=1e-5)
    assert cosines(local.embed(["red apples"], query=True), document) < 0.99
