from tests.support.harness import ROOT


def test_the_version_is_the_newest_in_the_changelog(user):
    """Otherwise pip takes this build for the last release, and leaves that installed."""
    newest = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split("\n## ")[1].split()[0]
    assert user.cli("--version").split() == ["memcore", newest]
