"""The faults eval, with a few kills."""

from eval.faults import Plan, trial


def test_kills_change_no_row_and_lose_no_acknowledged_write():
    plan = Plan({"ingest": 2, "postgres": 1}, {"service": 1, "postgres": 2}, {"ingest": 2, "postgres": 1}, megabytes=4)
    figures = {figure.name: figure for figure in trial(plan)}
    assert figures["kills"].baseline == {"ingest": 4, "service": 1, "postgres": 4}
    assert figures["kills_in_upgrades"].value == 3
    assert figures["upgraded_rows_differing"].n > 1000
    assert figures["kills_mid_work"].value > 0
    assert figures["writes_lost"].n >= 8
    assert figures["rows_differing"].n > 1000
    assert [str(figure) for figure in figures.values() if figure.target and not figure.target["met"]] == []
