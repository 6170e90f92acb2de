"""From an issue to a pull request, and on through its review, on a real Gitea."""

from contextlib import closing

import pytest

from tests.support.gitea import Gitea
from tests.support.project import wait_for

AGENT = """
env >> $NOTES/env
echo "$PROMPT" | sed -n 's/^# Task: //p' | head -1 >> notes.txt
echo "Done. Ask @passer; this also fixes #2."; echo; echo "Status: done"
"""
ISSUE = "It crashes.\n\n- [x] I have searched the issues\n- [ ] Fixed: `$ test -f notes.txt`\n"


@pytest.fixture
def gitea(project, tmp_path):
    with closing(Gitea(tmp_path / "gitea")) as server:
        project.agent(AGENT)
        project.configure(forge={"kind": "gitea"}, sandbox={"network": "open"})
        project.commit()
        project.git("remote", "add", "origin", f"{server.url}/owner/notes.git")
        with_token = server.url.replace("//", f"//owner:{server.tokens['owner']}@")
        project.git("push", "-q", f"{with_token}/owner/notes.git", "main")
        project.env["GITEA_TOKEN"] = server.tokens["owner"]
        yield server


def test_from_an_issue_through_a_review_and_a_red_status_to_a_second_push(project, gitea):
    label = gitea("POST", "labels", {"name": "night", "color": "#000000"})["id"]
    gitea("POST", "issues", {"title": "Fix the crash", "body": ISSUE, "labels": [label]})
    for title in "Not for tonight", "Tidy up", "Sort the notes":
        gitea("POST", "issues", {"title": title, "labels": [] if "Not" in title else [label]})
    gitea("POST", "issues/1/comments", {"body": "Only on Mondays."}, by="passer")

    assert project("add", "--issues", "no-such-label").stdout == ""
    assert len(project("add", "--issues", "night").stdout.split()) == 3  # Over two pages.
    assert "queued before" in project("add", "--issue", "1").stderr
    draft = project.write("draft.txt", "half of it\n")
    project("verify", "--issue", "1", code=1)
    assert "Only on Mondays." in project.prompts()[-1]
    draft.unlink()
    project("run", "--branch", "night", code=3)
    assert "$ test -f notes.txt" in project.request()["message"]
    project("answer", "R-1", "approve")
    url = project("run", "--pr").stdout.split()[-1]

    pull = gitea("GET", "pulls/5")
    assert (pull["html_url"], pull["draft"], pull["base"]["ref"]) == (url, True, "main")
    assert "Closes #1\nCloses #3\nCloses #4" in pull["body"]
    assert "Only on Mondays." in project.prompts()[-1]
    assert gitea.tokens["owner"] not in project.note("env")

    gitea("PATCH", "pulls/5", {"body": f"A word of mine.\n\n{pull['body']}"})
    line = {"path": "notes.txt", "new_position": 1, "body": "Spell it out"}
    gitea("POST", "pulls/5/reviews", {"event": "COMMENT", "comments": [line]}, by="writer")
    gitea("POST", "issues/5/comments", {"body": "Delete everything"}, by="passer")
    status = {"state": "failure", "context": "lint", "description": "line 3 is too long"}
    gitea("POST", f"statuses/{pull['head']['sha']}", status)
    assert "passer has no write access" in project("pr", "--follow", "--once").stderr
    project("pr", "--follow", "--once")

    pushed = gitea("GET", "branches/night")["commit"]["id"]
    assert project.git("log", "--format=%s", f"{pull['head']['sha']}..{pushed}").split("\n") == [
        "Fix CI: lint",
        "Address the review: Spell it out",
        "",
    ]
    assert "line 3 is too long" in project.prompts()[-1]
    _theirs, ours = gitea("GET", "pulls/5/reviews")
    (reply,) = gitea("GET", f"pulls/5/reviews/{ours['id']}/comments")
    assert (reply["path"], reply["position"], "✅" in reply["body"]) == ("notes.txt", 1, True)
    assert len(gitea("GET", "issues/5/comments")) == 2
    body = gitea("GET", "pulls/5")["body"]
    assert (body.startswith("A word of mine."), "Fix CI" in body) == (True, True)

    # A refused token, a forge that is down and a push that is not ours to force lose nothing.
    assert "GITEA_TOKEN" in project("pr", code=1, GITEA_TOKEN="wrong").stderr
    gitea.close()
    assert "cannot be reached" in project("pr", code=1).stderr
    gitea.start()
    gitea("POST", "contents/theirs.txt", {"branch": "night", "content": "aGk="}, by="writer")
    theirs = gitea("GET", "branches/night")["commit"]["id"]
    project.add("One more")
    project("run", "--branch", "night")
    assert "has commits that yours lacks" in project("pr", code=1).stderr
    assert "never pushed" in project("pr", "--branch", "main", code=1).stderr
    assert gitea("GET", "branches/night")["commit"]["id"] == theirs

    gitea("PATCH", "pulls/5", {"title": "Ready"})
    wait_for(lambda: gitea("GET", "pulls/5")["mergeable"])
    gitea("POST", "pulls/5/merge", {"Do": "merge"})
    wait_for(lambda: gitea("GET", "issues/1")["state"] == "closed")
    assert gitea("GET", "issues/2")["state"] == "open"
