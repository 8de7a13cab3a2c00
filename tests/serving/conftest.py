import subprocess
from dataclasses import dataclass, field

import pytest
import redis

from running import eventually, free_port
from shelfwise.store.private_redis import redis_program


@dataclass
class KillableRedis:
    """A Redis with a password, on a port that it keeps when it is started again."""

    folder: object
    port: int = field(default_factory=free_port)

    @property
    def url(self):
        # Feast's own parser would read this password as the number 12000, and stop at the comma.
        return f"redis://:12e3%2Cx@127.0.0.1:{self.port}/0"

    @property
    def client(self):
        return redis.Redis.from_url(self.url)

    def start(self, *options):
        command = [redis_program(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += ["--requirepass", "12e3,x", *options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "Redis stopped"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@pytest.fixture
def own_redis(tmp_path):
    server = KillableRedis(tmp_path)
    server.start()
    yield server
    server.kill()
