"""A real Ray cluster on loopback, which contacts nothing else."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ray  # noqa: F401  (it brings psutil)

# isort: split
import psutil

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # a head reports even that statistics are off
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}
_KEEPER = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in sys.stdin:
    node = cluster.add_node(
        num_cpus=1,
        object_store_memory=80_000_000,
        node_ip_address="127.0.0.1",
        include_dashboard=False,
        no_monitor=True,
    )
    print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
"""


class LocalCluster:
    """Each node is a raylet with one CPU. A client needs the variables in `env`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))  # short, since sockets are made in it
        # Without this file a head asks the clouds' metadata services where it is, even with statistics off.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()}
        self.env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or Ray uses the address that has a route to 8.8.8.8
        self.address = None
        self.nodes = []  # the process id of each raylet; the head's is first
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        self._keeper = subprocess.Popen(
            [sys.executable, "-c", _KEEPER],
            env=env | self.env | _QUIET,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._keeper:
            _end(self._keeper.pid)
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_node(self):
        print(file=self._keeper.stdin, flush=True)
        self.address, raylet = self._keeper.stdout.readline().split()
        self.nodes.append(int(raylet))

    def kill_node(self):
        """The newest, as a power cut would: its raylet, agents and workers, with no warning."""
        _end(self.nodes.pop())


def _end(pid):
    """One of our own processes, and all that it started. It is paused first, so that it starts no more."""
    (parent := psutil.Process(pid)).suspend()
    for child in parent.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            _end(child.pid)
    parent.kill()
