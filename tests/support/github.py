"""GitHub Enterprise's REST API on loopback, as far as layered uses it, after its documented replies."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghp_scripted"
ROOT = "/api/v3/repos/owner/notes"
REPOSITORY = {"full_name": "owner/notes", "default_branch": "main"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = url.path.removeprefix(ROOT)
        self.server.authorizations.append(self.headers.get_all("Authorization"))
        if self.headers.get("Authorization") != f"token {TOKEN}":
            status, data, headers = 401, {"message": "Bad credentials"}, {}
        elif self.server.failures:
            status, data, headers = self.server.failures.pop(0)
        elif path in self.server.refused:
            status, data, headers = 403, {"message": "Resource not accessible"}, {}
        elif path == "/api/graphql":
            status, data, headers = 200, {"data": {"repository": self.server.graph}}, {}
        elif self.command == "GET":
            status, data, headers = self.server.read(
                path, int(parse_qs(url.query).get("page", [1])[0])
            )
        else:
            status, data, headers = *self.server.write(self.command, path, body), {}
        encoded = (data if isinstance(data, str) else json.dumps(data)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(encoded))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PATCH = answer


class GitHub(ThreadingHTTPServer):
    """`data` holds what each path answers. A list comes two to a page."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failures, self.writes, self.authorizations = [], [], []
        self.has_drafts = True
        self.refused = set()  # The paths that the token may not use.
        self.graph = {"pullRequest": {}}
        self.data = {"": REPOSITORY, "/api/v3/user": {"login": "owner"}}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def read(self, path, page):
        empty = {"status": {"statuses": []}, "check-runs": {"check_runs": []}}
        found = self.data.get(path, empty.get(path.rpartition("/")[2], []))
        if path not in self.data and re.search(r"/permission$|/\d+$", path):
            return 404, {"message": "Not Found"}, {}
        if not isinstance(found, list):
            return 200, found, {}
        link = {"Link": f'<{self.url}{ROOT}{path}?page={page + 1}>; rel="next"'}
        return 200, found[2 * page - 2 : 2 * page], link if found[2 * page :] else {}

    def write(self, method, path, body):
        if body.get("draft") and not self.has_drafts:
            problem = {"message": "Draft pull requests are not supported in this repository."}
            return 422, {"message": "Validation Failed", "errors": [problem]}
        self.writes.append((method, path, body))
        if path == "/pulls":
            head = {"ref": body["head"], "sha": "0" * 40, "repo": REPOSITORY}
            made = {"number": 7, "html_url": f"{self.url}/owner/notes/pull/7", "state": "open"}
            self.data.setdefault(path, []).append(body | made | {"head": head})
        elif method == "PATCH":
            self.data["/pulls"][-1] |= body
            return 200, self.data["/pulls"][-1]
        else:
            path = re.sub(r"/\d+/replies$", "", path)
            self.data.setdefault(path, []).append(
                comment(900 + len(self.writes), "owner", body["body"])
            )
        return 201, self.data[path][-1]

    def close(self):
        self.shutdown()
        self.server_close()


def comment(number, login, body, **more):
    kind = "Bot" if login.endswith("[bot]") else "User"
    return {"id": number, "user": {"login": login, "type": kind}, "body": body, **more}
