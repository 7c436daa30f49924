import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.activity import commits, shell
from ingest.activity.coverage import Unsettled
from ingest.activity.failures import excerpt as failure_excerpt
from ingest.activity.shell import is_probe
from ingest.activity.suites import runners_exit, runs_tests
from ingest.activity.verdicts import judge_tests

KEY = "ghp_" + "a1B2" * 9


def attempts(command):
    return commits.read_line(command, shell.commands(command))[0]


def makes_commit(command):
    return bool(attempts(command))


def commit_subject(command):
    return attempts(command)[0].commit.subject


def find_commits(command, output, ok=True):
    return [(commit.sha, commit.subject) for commit in commits.outcome(attempts(command), output, ok)[0]]


@pytest.mark.parametrize(
    ("command", "suite"),
    [
        ("cd a && uv run pytest -q tests/x.py 2>&1 | tail", "pytest a/tests/x.py"),
        ("CI=1 timeout 60 .venv/bin/python3.12 -m pytest -xvs --tb short -n 4 ./tests >log", "pytest tests"),
        ("uv run --with rich pytest --color=yes --cov src \\\n  -k 'a and b'", "pytest -k 'a and b'"),
        (r".venv\Scripts\pytest.exe tests", "pytest tests"),
        ("bash -lc 'poetry run pytest || true'", "pytest"),
        ("docker compose exec -T web python manage.py test shop", "manage.py test shop"),
        ("python -m unittest discover -v", "unittest"),
        ("cat > a.py <<'EOF'\nit's pytest\nEOF\npytest a.py", "pytest a.py"),
        ("npx vitest run --reporter=dot src/a.test.ts", "vitest src/a.test.ts"),
        ("mvn -q clean install", "mvn install"),
        ("./gradlew build", "gradle build"),
        ("gotestsum ./...", "gotestsum ./..."),
        ("go -C svc test ./...", "go test ./... -C svc"),
        ("npx turbo run test", "turbo test"),
        ("yarn jest --runInBand -t cart", "jest -t cart"),
        ("npm --prefix web run test -- --silent", "npm test --prefix web"),
        ("pnpm test:unit", "pnpm test:unit"),
        ("CACHE=$(pwd)/dir go test ./...", "go test ./..."),
        ("out=$(go test ./cart 2>&1); echo $out", "go test ./cart"),
        ("mise run lint && mise run test:ci", "mise test:ci"),
        ("mise exec go@1 -- go test", "go test"),
        ("pnpm --filter api exec jest", "jest --filter api"),
        ("node --test", "node --test"),
        ("cargo +nightly test -p core -- --nocapture", "cargo test -p core"),
        ("go test -v -count=1 ./... -run TestCart", "go test ./... -run TestCart"),
        ("./mvnw -B clean test -Dtest=CartTest", "mvn test -Dtest=CartTest"),
        ("./gradlew :app:test --no-daemon", "gradle :app:test"),
        ("make -j 4 lint test", "make test"),
        ("(cd api; pytest -q) && just test-web", "pytest (in api) && just test-web"),
        ("cd 'my api' && mvn test; cd ../web && mvn test", "mvn test (in 'my api') && mvn test (in web)"),
        ("pushd api; make; popd; pytest", "pytest"),
        ('cd api; cd "$(git rev-parse --show-toplevel)" && pytest', "pytest"),
        (f"npm test -- --token={KEY}", "npm test --token=[redacted]"),
    ],
)
def test_a_suite_is_known_by_its_runner_and_selection(command, suite):
    assert runs_tests(command) == suite


def test_a_mention_of_a_runner_is_no_test_run():
    commands = [
        *("pip install pytest", "grep pytest a", "cat pytest.ini", "pytest --version", "pytest --collect-only"),
        *("cat <<EOF\npytest\nEOF", "git commit -m 'a; pytest'", "ls # ; pytest", "python -c pytest", "test -f a"),
        *("npm install jest", "cargo test --no-run", "gradle build -x test", "mvn verify -DskipTests", "make -n test"),
        'git commit -m "$(cat <<\'EOF\'\nSay "hi\npytest passes\nEOF\n)"',
    ]
    assert list(filter(runs_tests, commands)) == []


def covers(wide, narrow):
    suites = Unsettled([wide])
    suites.add(narrow)
    return suites.settle(wide) == [narrow]


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("pytest", "pytest tests/x.py::test_a"),
        ("pytest tests/", "pytest tests/x.py"),
        ("pytest tests/x.py", "pytest 'tests/x.py::test_a[1]'"),
        ("pytest", "pytest -k a"),
        ("go test ./...", "go test ./cart -run TestTotal"),
        ("cargo test", "cargo test total"),
        ("cargo test --workspace", "cargo test -p cart"),
        ("unittest tests", "unittest tests.test_cart"),
        ("pytest && npm test", "npm test"),
        ("pytest (in api) && jest", "pytest a.py (in api)"),
    ],
)
def test_a_wide_suite_covers_a_narrow_one_but_not_the_reverse(wide, narrow):
    assert covers(wide, narrow) and covers(narrow, narrow)
    assert not covers(narrow, wide)


def test_a_suite_does_not_cover_tests_that_it_may_leave_out():
    assert not covers("pytest -k a", "pytest tests/x.py")
    assert not covers("pytest tests/a", "pytest tests/ab")
    assert not covers("pytest", "jest")
    assert not covers("mvn test (in web)", "mvn test (in api)")
    assert not covers("pytest", "pytest (in api)") and not covers("pytest (in api)", "pytest")
    assert not covers("go test", "go test ./cart")
    assert not covers("cargo test", "cargo test --features slow")


@pytest.mark.parametrize(
    ("output", "passed", "summary"),
    [
        ("\x1b[31m=== \x1b[1m1 failed\x1b[0m, 12 passed in 0.31s ===\r\n", False, "1 failed, 12 passed"),
        ("3 passed, 1 skipped, 2 xfailed in 1s\nFound 2 errors.", True, "3 passed, 1 skipped"),
        ("=== 1 error in 0.1s ===", False, "1 error"),
        ("Ran 5 tests in 0.1s\n\nFAILED (failures=1, errors=1)", False, "1 failed, 1 error, 3 passed"),
        ("Ran 2 tests in 0.1s\n\nOK (expected failures=1)", True, "2 passed"),
        ("Test Suites: 1 failed, 1 total\nTests:       2 failed, 3 passed, 5 total", False, "2 failed, 3 passed"),
        (" Test Files  1 failed | 1 passed (2)\n      Tests  4 passed (4)", False, "1 test file failed, 4 passed"),
        ("  7 passing (20ms)\n  1 failing", False, "1 failed, 7 passed"),
        ("# tests 3\n# pass 3\n# fail 0", True, "3 passed"),
        ("test result: ok. 2 passed; 0 failed\ntest result: FAILED. 1 passed; 1 failed", False, "1 failed, 3 passed"),
        ("error: could not compile `shop`", False, "error: could not compile `shop`"),
        ("ok  \tshop/a\t(cached)\nFAIL\tshop/b [build failed]", False, "1 package failed, 1 package passed"),
        ("?   \tshop\t[no test files]\nok  \tshop/a\t0.01s", True, "1 package passed"),
        ("[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0", False, "1 failed, 3 passed"),
        ("5 tests completed, 2 failed\nBUILD FAILED in 3s", False, "2 failed"),
        ("no tests ran in 0.01s", None, "no tests ran"),
        ("Ran 0 tests in 0.000s\n\nOK", None, "no tests ran"),
        ("bash: pytest: command not found", None, "no tests ran"),
        ("2 skipped in 0.1s", None, "2 skipped"),
    ],
)
def test_the_runners_summary_is_read(output, passed, summary):
    for exit_ok in (True, None) if passed else (True, False, None):
        assert judge_tests(output, exit_ok) == (passed, summary)
    assert judge_tests("noise\n" * 20_000 + output, None) == (passed, summary)


@pytest.mark.parametrize(
    ("output", "exit_ok", "passed"),
    [
        ("5 passed in 1s", False, False),
        ("FAIL Required test coverage of 90% not reached.\n5 passed in 1s", None, False),
        ("test result: ok. 5 passed; 0 failed\nerror: test failed, to rerun pass `--test b`", None, False),
        ("[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD FAILURE", None, False),
        ("      Tests  5 passed (5)\n     Errors  1 error", None, False),
        ("!!!! KeyboardInterrupt !!!!\n5 passed in 9s", False, None),
    ],
)
def test_tests_that_passed_do_not_make_a_broken_run_green(output, exit_ok, passed):
    judged, summary = judge_tests(output, exit_ok)
    assert judged is passed and summary.startswith("5 passed, ")


def test_a_build_without_its_tests_is_no_test_run():
    assert not any(map(runs_tests, ["mvn install -DskipTests", "./gradlew build -x test", "mvn compile"]))


def test_a_commit_whose_line_was_cut_off_is_known_by_its_totals():
    assert find_commits("git commit -m Fix 2>&1 | tail -1", " 2 files changed, 1 insertion(+)") == [(None, "Fix")]
    assert find_commits("git diff --stat; git commit -m Fix | tail -1", " 2 files changed\nhook failed") == []


def test_the_exit_status_decides_without_a_summary():
    assert [judge_tests("done", ok) for ok in (True, False, None)] == [(True, ""), (False, ""), (None, "")]


@pytest.mark.parametrize(
    ("command", "if_ok", "if_failed"),
    [
        ("pytest", True, False),
        ("cd api && source .venv/bin/activate && pytest > log 2>&1\n", True, False),
        ("make build; (cd web && npm test)", True, False),
        ("bash -lc 'pytest -q'", True, False),
        ("ruff check . && pytest", True, None),
        ("pytest && git push", True, None),
        ("set -euo pipefail; pytest | tee log", True, None),
        ("pytest | tail -2", None, None),
        ("pytest 2>&1 | grep KeyError", None, None),
        ("pytest || true", None, None),
        ('pytest > log; echo "exit $?"', None, None),
        ("pytest &", None, False),
        ("test -f done || pytest", None, False),
    ],
)
def test_a_lines_exit_status_counts_only_if_it_is_the_runners(command, if_ok, if_failed):
    assert [runners_exit(command, ok) for ok in (True, False, None)] == [if_ok, if_failed, None]


def test_a_run_with_the_changes_stashed_is_no_run_of_this_code():
    assert runs_tests("git stash -u && pytest; git stash pop") is None
    assert (
        runs_tests("git stash && git pull && git stash pop && pytest") == runs_tests("git stash && pytest") == "pytest"
    )


def test_only_commands_that_commit_count():
    assert all(map(makes_commit, ["git add . && git -C a commit -n", "git revert HEAD", "git cherry-pick abc1234"]))
    assert not any(map(makes_commit, ["git commit --dry-run", "git revert -n a", "echo git commit", "git log commit"]))


@pytest.mark.parametrize("where", ["main", "main (root-commit)", "detached HEAD", "主线（根提交）", "HEAD отделён"])
def test_a_commit_is_read_from_gits_own_line(where):
    assert find_commits("git commit", f"[{where} abc1234] Fix [cart]\n 1 file changed") == [("abc1234", "Fix [cart]")]


@pytest.mark.parametrize(
    "command",
    [
        "git commit -qam 'Fix \"cart\"' -m Why",
        r'git commit -q --message="Fix \"cart\""',
        'git commit -q -m "$(cat <<\'EOF\'\nFix "cart"\n\nIt\'s (now) right.\nEOF\n)" && git status',
        "git commit -q -F - <<'EOF'\nFix \"cart\"\nEOF",
    ],
)
def test_a_quiet_commit_takes_its_subject_from_the_command(command):
    assert commit_subject(command) == 'Fix "cart"'
    assert find_commits(command, "") == [(None, 'Fix "cart"')]
    assert find_commits(command, 'abc1234 (HEAD -> main) Fix "cart"\n1234abc Start') == [("abc1234", 'Fix "cart"')]


def test_a_refused_commit_is_no_commit():
    assert find_commits("git commit -m Fix; git log --oneline", "nothing to commit\nabc1234 Fix") == []


def test_success_shows_a_commit_only_if_it_was_quiet_and_the_status_is_its_own():
    own = ["git commit -qm x", "(git commit -qm x) && git log | head", "git commit -m x >/dev/null\n"]
    others = ["git commit -m x 2>&1 | tail -2", "git commit -m x", "git commit -qm x | cat", "git commit -qm x; ls"]
    others += ["git commit -qm x || true", "git diff --quiet || git commit -qm x", "git commit -qm x && ls; ls"]
    assert [command for command in own + others if find_commits(command, "lint....Failed")] == own
    assert find_commits(own[0], "", False) == []


def test_a_clean_status_after_a_quiet_commit_does_not_hide_it():
    command = "git commit -qm Fix && git status"
    assert find_commits(command, "On branch main\nnothing to commit, working tree clean") == [(None, "Fix")]


def test_subjects_are_masked():
    assert commit_subject(f"git commit -m 'Use {KEY}'") == "Use [redacted]"
    assert find_commits("git commit", f"[main abc1234] Use {KEY}") == [("abc1234", "Use [redacted]")]


def test_an_excerpt_is_the_cause_of_the_failure():
    assert failure_excerpt("Traceback (most recent call last):\n  File 'a.py'\nKeyError: 'a'\nbye") == "KeyError: 'a'"
    assert failure_excerpt("Exit code 1\nfetching\nfatal: no remote\n") == "fatal: no remote"
    assert failure_excerpt("a\nb\nc\nd\n") == "b\nc\nd"


def test_cutting_an_excerpt_never_exposes_a_secret():
    excerpt = failure_excerpt("error: " + "x" * 275 + f" {KEY} " + "y" * 100)
    assert len(excerpt) == 300 and "[redacted]" in excerpt and "ghp_" not in excerpt
    assert "hidden" not in failure_excerpt("a\n" * 20_000 + "<private>" + "b\n" * 20_000 + "error: hidden")


def test_a_probe_only_looks_in_every_segment():
    probes = ["cd a && rg 'x|y' 2>/dev/null | head", "sed -n 1,5p a", "git -C a diff", "[ -f a ]", "node --version"]
    work = ["", "ls && make", "sed -i s/a/b/ c", "find . -delete", "git branch -D a", "ls | xargs rm", "cat <<E >a\nE"]
    assert list(filter(is_probe, probes + work)) == probes


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*" \n'\"\\;|(<>", "<<E", "$(", "git commit ", "-m", "npm ", "test ", "uv run "])))
def test_any_broken_command_is_read_without_error(pieces):
    command = "".join(pieces)
    suite = runs_tests(command)
    assert suite is None or (covers(suite, suite) and not covers("jest", suite) and not is_probe(command))
    assert len(find_commits(command, "")) <= makes_commit(command)
