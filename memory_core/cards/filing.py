"""Files a commit under the project whose repository it was made in."""

from msgspec import structs

from memory_core.cards.facts import ProjectFacts, SessionSpan, Stretch
from memory_core.history.outcomes import MadeCommit
from memory_core.store.transaction import Tx


def refile_commits(tx: Tx, projects: list[ProjectFacts]) -> list[ProjectFacts]:
    """A commit in a repository that is no project stays with its session, and names that repository."""
    folders = list({commit.repository for project in projects for commit in project.commits if commit.repository})
    if not folders:
        return projects
    rows = tx.rows(
        "SELECT path, p.id, p.name FROM folders JOIN projects p ON p.id = project_id WHERE path = ANY(%(paths)s)",
        paths=folders,
    )
    owners = {row.path: row for row in rows}
    by_id = {project.project_id: project for project in projects}
    for project in projects:
        leaving = [commit for commit in project.commits if commit.repository in owners]
        project.commits = [commit for commit in project.commits if commit.repository not in owners]
        for commit in leaving:
            owner = owners[commit.repository]
            if owner.id not in by_id:
                by_id[owner.id] = _visited(owner.id, owner.name, project, commit)
            by_id[owner.id].commits.append(structs.replace(commit, repository=None))
    for project in by_id.values():
        for thread in project.threads:
            thread.commits = [commit for commit in thread.commits if commit.repository not in owners]
        project.commits.sort(key=lambda commit: commit.at)
        project.tested_commits = min(project.tested_commits, len(project.commits))
    return list(by_id.values())


def _visited(project_id: int, name: str, origin: ProjectFacts, commit: MadeCommit) -> ProjectFacts:
    """A project that saw no work but the commits of another's session."""
    session = next((session for session in origin.sessions if session.id == commit.session), origin.sessions[0])
    return ProjectFacts(
        project_id=project_id,
        name=name,
        sessions=[SessionSpan(session.id, session.name, session.source, [Stretch(commit.at, commit.at)])],
        branches=[],
        seconds=0,
        requests=[],
        files=[],
        commits=[],
        tests=[],
        open_steps=[],
        unanswered=[],
        tested_commits=0,
    )
