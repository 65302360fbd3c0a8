"""The real command, as a process, and a client for it."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import requests

from tests.conftest import COMMAND

PATIENCE_S = 60


class Server(requests.Session):
    def __init__(self, process, url):
        super().__init__()
        self.process, self.url, self.trust_env = process, url, False

    def request(self, method, url, **options):
        return super().request(method, self.url + url, **{"timeout": PATIENCE_S} | options)

    def read(self, path, **query):
        response = self.get(f"/api/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def tell(self, path, body):
        response = self.post(f"/api/{path}", json=body)
        assert response.ok, response.text
        return response.content and response.json()

    def add(self, video_id, content, **fields):
        response = self.post("/api/files", params={"video_id": video_id, **fields}, data=content)
        assert response.status_code == 200, response.text
        return response.json()

    def standing(self, video_id):
        verdict = self.read("verdict", video_id=video_id)
        return verdict["duplicate_of"] or verdict["status"]


@contextmanager
def serving(*words):
    """A server that ends by itself, or is stopped here, must have logged no traceback."""
    command = [*COMMAND, *map(str, words), "--port", "0"]
    with NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        said = Path(log.name).read_text
        try:
            while not (url := re.search(r"Serving on (\S+) ", said())):
                try:
                    process.wait(0.05)
                except subprocess.TimeoutExpired:
                    continue
                raise AssertionError(said())
            with Server(process, url[1]) as server:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()
        assert process.returncode in (0, -9) and "Traceback" not in said(), said()
