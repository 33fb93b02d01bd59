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
    """Runs a store, and yields the settings that point Waypost at it. PostgreSQL gets Redis as its cache."""
    with ExitStack() as stack:

        def start_redis(*flags: str) -> str:
            """Returns the address of the new server."""
            port = processes.free_port()
            data_folder = folder / f"redis-{port}"
            data_folder.mkdir()
            command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *flags]
            stack.enter_context(processes.running(command, port, data_folder, {}))
            return f"127.0.0.1:{port}"

        if kind == "redis":
            yield {"REDIS_URL": f"redis://{start_redis('--appendonly', 'yes')}"}
        elif kind == "cluster":
            flags = ["--appendonly", "yes", "--cluster-enabled", "yes", "--cluster-port"]
            shards = [start_redis(*flags, str(processes.free_port())) for _ in range(3)]
            subprocess.check_output(["redis-cli", "--cluster", "create", *shards, "--cluster-yes"])
            while not all("cluster_state:ok" in redis_info(shard, "CLUSTER") for shard in shards):
                time.sleep(0.1)
            yield {"REDIS_URL": f"redis+cluster://{','.join(shards)}"}
        elif kind == "postgres":
            cache = start_redis("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru")
            yield {"DATABASE_URL": stack.enter_context(postgres(folder)), "REDIS_URL": f"redis://{cache}"}
        else:
            yield {}


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """Runs PostgreSQL, and yields its URL."""
    # Debian keeps PostgreSQL's programs off PATH.
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    data_folder = folder / "postgres"
    data_folder.mkdir()
    as_user = []
    # PostgreSQL refuses to run as root.
    if os.geteuid() == 0:
        as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        for path in [folder.parent, folder]:
            path.chmod(path.stat().st_mode | 0o111)
        shutil.chown(data_folder, "nobody")
    initdb_command = [
        *as_user,
        str(programs / "initdb"),
        "-D",
        "db",
        "-U",
        "postgres",
        "-A",
        "trust",
        "-E",
        "UTF8",
        "--no-sync",
    ]
    subprocess.check_output(initdb_command, cwd=data_folder, env={"PATH": os.environ["PATH"]})
    port = processes.free_port()
    command = [*as_user, str(programs / "postgres"), "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    with processes.running(command, port, data_folder, {}):
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        while subprocess.call([programs / "pg_isready", "--quiet", "--dbname", url]):
            time.sleep(0.1)
        yield url


def redis_info(address: str, *group: str) -> str:
    """The output of INFO, or of CLUSTER INFO if `group` is "CLUSTER"."""
    return subprocess.check_output(["redis-cli", "-u", f"redis://{address}", *group, "INFO"], text=True)


def used_memory(info: str) -> int:
    return int(info.split("used_memory:")[1].split()[0])


def bytes_per_key(url: str) -> float:
    info = redis_info(url.split("//")[1])
    return used_memory(info) / int(info.split("db0:keys=")[1].split(",")[0])


def used_bytes(settings: dict[str, str], folder: Path) -> int:
    """The memory that Redis uses, or the disk space of a SQL database without its write-ahead log."""
    if url := settings.get("DATABASE_URL"):
        return int(subprocess.check_output(["psql", url, "-Atc", "SELECT pg_database_size('postgres')"]))
    if url := settings.get("REDIS_URL"):
        addresses = url.split("//")[1].split(",")
        return sum(used_memory(redis_info(address)) for address in addresses)
    return (folder / "data/waypost.db").stat().st_size
