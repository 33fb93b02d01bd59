"""Starts each kind of store on loopback, on the servers' core."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import processes

KINDS = ["redis", "sqlite", "postgres", "cluster"]


@contextmanager
def running(kind: str, folder: Path) -> Iterator[dict[str, str]]:
    """Yields the settings that point Waypost at it. PostgreSQL has Redis as its cache."""
    with ExitStack() as stack:

        def redis(*flags: str) -> str:
            port = processes.free_port()
            (own := folder / f"redis-{port}").mkdir()
            command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *flags]
            stack.enter_context(processes.running(command, port, own, {}))
            return f"127.0.0.1:{port}"

        if kind == "redis":
            yield {"REDIS_URL": f"redis://{redis('--appendonly', 'yes')}"}
        elif kind == "cluster":
            flags = ["--appendonly", "yes", "--cluster-enabled", "yes", "--cluster-port"]
            shards = [redis(*flags, str(processes.free_port())) for _ in range(3)]
            subprocess.check_output(["redis-cli", "--cluster", "create", *shards, "--cluster-yes"])
            while not all("cluster_state:ok" in redis_info(shard, "CLUSTER") for shard in shards):
                time.sleep(0.1)
            yield {"REDIS_URL": f"redis+cluster://{','.join(shards)}"}
        elif kind == "postgres":
            cache = redis("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru")
            yield {"DATABASE_URL": stack.enter_context(postgres(folder)), "REDIS_URL": f"redis://{cache}"}
        else:
            yield {}


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    # Debian keeps its programs off PATH, and it refuses to run as root.
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)
    (own := folder / "postgres").mkdir()
    for path in [folder.parent, folder] * (user != []):
        path.chmod(path.stat().st_mode | 0o111)
    if user:
        shutil.chown(own, "nobody")
    setup = [*user, str(programs / "initdb"), "-D", "db", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
    subprocess.check_output(setup, cwd=own, env={"PATH": os.environ["PATH"]})
    port = processes.free_port()
    command = [*user, str(programs / "postgres"), "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    with processes.running(command, port, own, {}):
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        while subprocess.call([programs / "pg_isready", "--quiet", "--dbname", url]):
            time.sleep(0.1)
        yield url


def redis_info(address: str, *group: str) -> str:
    return subprocess.check_output(["redis-cli", "-u", f"redis://{address}", *group, "INFO"], text=True)


def bytes_a_key(url: str) -> float:
    info = redis_info(url.split("//")[1])
    return int(info.split("used_memory:")[1].split()[0]) / int(info.split("db0:keys=")[1].split(",")[0])


def used_bytes(settings: dict[str, str], folder: Path) -> int:
    """Of memory in Redis, and of disk elsewhere, without logs."""
    if url := settings.get("DATABASE_URL"):
        return int(subprocess.check_output(["psql", url, "-Atc", "SELECT pg_database_size('postgres')"]))
    if url := settings.get("REDIS_URL"):
        return sum(int(redis_info(one).split("used_memory:")[1].split()[0]) for one in url.split("//")[1].split(","))
    return (folder / "data/waypost.db").stat().st_size
