import json
import math
import os
import tempfile

import psutil
import pytest

from eval import results
from eval.__main__ import main
from eval.baselines import Bm25, ranked
from eval.metrics import ahead, recall
from eval.results import PRODUCT, share
from eval.sandbox import hits, sandbox
from memory_core.store import embedded


def test_rank_metrics_look_only_at_the_top():
    assert recall([7, 1, 1, 2], {1, 2, 3, 4}, 3) == 0.25


def test_an_item_is_ahead_only_if_listed_before_its_rivals():
    assert [ahead(ranking, 1, [2]) for ranking in ([3, 1, 2], [1], [2, 1], [3])] == [True, True, False, False]


def test_only_the_citation_that_opens_a_hit_counts():
    found = "1. [turn 4] see [turn 9]\n   also in [turn 8]\n2. [turn 2] x\nAlso found:\n- [turn 5] a commit"
    assert hits("turn", found) == [4, 2]
    assert hits("memory", "1. [memory 3] x\n   newer: [memory 7]\n2. [memory 1] y") == [3, 1]


def test_plain_bm25_follows_the_textbook_formula():
    scores = Bm25({1: "red apple", 2: "red red pear plum", 3: "green fig kiwi"}).scores("red")
    assert scores == pytest.approx({1: math.log(1.6) * 2.2 / 1.9, 2: math.log(1.6) * 4.4 / 3.5})
    assert ranked(scores) == [2, 1]


def test_a_small_sample_is_a_pilot_and_a_missed_target_says_so():
    cases = [{PRODUCT: 1, "guess": 0}, {PRODUCT: 0.5, "guess": 1}]
    record = share("hits", cases, "Hits.", at_least=80).record("abc")
    assert (record["value"], record["n"], record["baseline"], record["pilot"]) == (75, 2, {"guess": 50}, True)
    assert record["target"] == {"at_least": 80, "met": False}
    assert "pilot" not in share("hits", cases * 15, "Hits.").record("abc")


def test_a_run_updates_its_own_parts_and_skips_those_without_data(tmp_path, capsys):
    output = tmp_path / "results.json"
    results.update(output, "locomo", [share("earlier", [{PRODUCT: 1}], "Kept.")], "abc")
    main(["locomo", "tokens", "--output", str(output)])
    assert "locomo: skipped, since it needs --locomo" in capsys.readouterr().out
    parts = json.loads(output.read_bytes())["parts"]
    assert parts["locomo"]["earlier"]["commit"] == "abc"
    assert [(figure["value"], figure["n"]) for figure in parts["tokens"].values()] == [(100, 13), (100, 15)]
    assert tempfile.gettempdir() not in output.read_text(encoding="utf-8")


def test_a_sandbox_ignores_the_users_database_and_leaves_nothing_after_a_failure(monkeypatch):
    monkeypatch.setenv("MEMCORE_DATABASE_URL", "not an address")
    home = os.environ["HOME"]
    with pytest.raises(ZeroDivisionError), sandbox(model=False) as box:
        memory = box.remember("Indent with tabs.")
        assert box.recall("indent tabs") == [memory]
        server = psutil.Process(embedded.server_pid(box.core.settings.home))
        raise ZeroDivisionError
    assert not server.is_running() or server.status() == psutil.STATUS_ZOMBIE
    assert not box.core.settings.home.parent.exists()
    assert (os.environ["HOME"], os.environ["MEMCORE_DATABASE_URL"]) == (home, "not an address")
