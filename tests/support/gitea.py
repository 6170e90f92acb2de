"""A real Gitea on loopback, with a repository and three people."""

import getpass
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.support.project import wait_for
from tests.support.real_clis import require

INSTALLED = Path(__file__).parents[2] / ".tools/gitea/bin/gitea"
SETTINGS = """\
WORK_PATH = {folder}
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
[log]
LEVEL = Error
"""


class Gitea:
    """`owner` owns owner/notes, `writer` may write there, and `passer` may not."""

    def __init__(self, folder):
        self._program = require(
            INSTALLED if INSTALLED.exists() else shutil.which("gitea"), "no gitea"
        )
        folder.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        user = getpass.getuser()
        self._settings = folder / "app.ini"
        self._settings.write_text(SETTINGS.format(folder=folder, port=port, user=user))
        self._env = {"HOME": str(folder), "USER": user, "PATH": f"{INSTALLED.parent}:/usr/bin:/bin"}
        subprocess.run(self._command("migrate"), env=self._env, check=True, capture_output=True)
        self.tokens = {name: self._add_user(name) for name in ("owner", "writer", "passer")}
        self.start()
        self("POST", "/user/repos", {"name": "notes", "default_branch": "main"})
        self("PUT", "collaborators/writer", {"permission": "write"})

    def _command(self, *words):
        return [self._program, "--config", self._settings, *words]

    def _add_user(self, name):
        words = ["admin", "user", "create", "--username", name, "--email", f"{name}@example.com"]
        words += ["--password", "a-long-password", "--must-change-password=false", "--access-token"]
        said = subprocess.check_output(self._command(*words), env=self._env, text=True)
        return next(word for word in said.split() if len(word) == 40)

    def start(self):
        self._process = subprocess.Popen(
            self._command("web"), env=self._env, stdout=subprocess.DEVNULL
        )

        def answers():
            with suppress(httpx2.HTTPError):
                return httpx2.get(f"{self.url}/api/healthz", trust_env=False).is_success

        wait_for(answers, 90, 0.2)

    def __call__(self, method, path, body=None, by="owner"):
        """A path without a leading slash is the repository's."""
        url = f"{self.url}/api/v1" + (path if path[0] == "/" else f"/repos/owner/notes/{path}")
        headers = {"Authorization": f"token {self.tokens[by]}"}
        answer = httpx2.request(
            method, url, json=body, headers=headers, trust_env=False, timeout=60
        )
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def close(self):
        self._process.kill()
        self._process.wait()
