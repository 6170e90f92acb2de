"""`layered serve` on a free port of loopback."""

import re

import httpx2

from tests.support.project import wait_for

TOKEN = "open-sesame-42"
AUTH = {"Authorization": f"Bearer {TOKEN}"}


class Server:
    def __init__(self, project):
        self.project, self.port = project, 0

    def start(self, *options):
        before = len(self.project.note("background"))
        self.process = self.project.start(
            "serve", "--port", self.port, *options, LAYERED_TOKEN=TOKEN
        )
        found = wait_for(
            lambda: re.search(
                r"(http://[\d.]+:(\d+))/#token=", self.project.note("background")[before:]
            )
        )
        self.url, self.port = found[1], int(found[2])
        return self

    def raw(self, method, path, headers=AUTH, **options):
        return httpx2.request(
            method, self.url + path, headers=headers, timeout=60, trust_env=False, **options
        )

    def __call__(self, path, body=None, *, status=200, method=None, headers=None):
        answer = self.raw(
            method or ("GET" if body is None else "POST"),
            f"/api/v1{path}",
            AUTH | (headers or {}),
            json=body,
        )
        assert (answer.status_code, answer.json()["success"]) == (status, status < 400), answer.text
        return answer.json()["data" if status < 400 else "error"]

    def create(self, prompt="Do it", **body):
        return self("/tasks", {"prompt": prompt, **body}, status=201)["id"]

    def wait(self, task, status):
        return wait_for(lambda: (found := self(f"/tasks/{task}"))["status"] == status and found, 90)
