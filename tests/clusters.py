"""A Redis that tests may kill, a Redis Cluster and a Ray cluster, on loopback."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

import psutil
import redis

from running import eventually, free_port
from shelfwise.store.private_redis import redis_program

PASSWORD = "in-common"
_SLOTS = 16384


@dataclass
class RedisNode:
    port: int
    bus_port: int
    process: subprocess.Popen

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}"

    def execute(self, *command):
        with redis.Redis.from_url(self.url, decode_responses=True) as client:
            return client.execute_command(*command)

    def responds(self):
        assert self.process.poll() is None, "Redis stopped"
        with suppress(redis.ConnectionError):
            return self.execute("PING")

    @property
    def id(self):
        return self.execute("CLUSTER", "MYID")

    @property
    def is_healthy(self):
        return "cluster_state:ok" in self.execute("CLUSTER", "INFO")


@contextmanager
def redis_cluster(folder):
    """Three primaries, then a replica of each."""
    with ExitStack() as stack:
        nodes = [stack.enter_context(_redis_node(folder)) for _ in range(6)]
        for n, node in enumerate(nodes[:3]):
            node.execute("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
            node.execute("CLUSTER", "ADDSLOTSRANGE", n * _SLOTS // 3, (n + 1) * _SLOTS // 3 - 1)
        for node in nodes[1:]:
            node.execute("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, nodes[0].bus_port)
        eventually(lambda: all(node.is_healthy for node in nodes))
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            replica.execute("CLUSTER", "REPLICATE", primary.id)
        eventually(lambda: all(n.execute("ROLE")[3] == "connected" for n in nodes[3:]))
        eventually(lambda: all(n.execute("CLUSTER", "NODES").count("slave") == 3 for n in nodes))
        yield nodes


@contextmanager
def _redis_node(folder):
    port, bus_port = free_port(), free_port()
    options = {
        "bind": "127.0.0.1",
        "port": port,
        "save": "",
        "dbfilename": f"{port}.rdb",
        "requirepass": PASSWORD,
        "masterauth": PASSWORD,
        "repl-diskless-sync-delay": 0,
        "cluster-enabled": "yes",
        "cluster-port": bus_port,
        "cluster-config-file": f"{port}.conf",
        "cluster-node-timeout": 3000,
    }
    arguments = [str(word) for name, value in options.items() for word in (f"--{name}", value)]
    command = [redis_program(), *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            eventually((node := RedisNode(port, bus_port, process)).responds)
            yield node
        finally:
            process.kill()


RAY_ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}
_RAY_NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1")
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@dataclass
class RayCluster:
    address: str
    process: psutil.Process

    def busy_workers(self):
        """Ray names a worker's process after the task that it is running."""
        workers = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if "".join(child.cmdline()).startswith("ray::MapBatches"):
                    workers.append(child)
        return workers


@contextmanager
def ray_cluster(folder):
    """Two nodes with one processor each."""
    # Without this file in $HOME, Ray queries cloud metadata endpoints to detect its provider.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with psutil.Popen(
        [sys.executable, "-c", _RAY_NODES],
        env=os.environ | RAY_ON_LOOPBACK | {"HOME": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield RayCluster(process.stdout.readline().strip(), process)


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
        eventually(self._responds)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _responds(self):
        assert self.process.poll() is None, "Redis stopped"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
