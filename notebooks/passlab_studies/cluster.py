"""Runs a study's shards on Dask, and merges them.

A shard is one workload, so its times are all taken on one worker. Workers need passlab and this package, but neither
.NET nor a shared folder. Give each machine one worker with one thread, or runs will disturb each other.
"""

import argparse
import hashlib
import sys
import tomllib
from pathlib import Path
from typing import Any

import distributed

from .running import call

Files = dict[str, bytes]


def measure_shard(files: Files, index: int, count: int, flags: list[str]) -> bytes:
    """Runs on a worker. Its folder is named after the shard's content, so that a second try finds the first's cache."""
    digest = hashlib.sha256(repr((files, index)).encode()).hexdigest()[:24]
    folder = Path(distributed.get_worker().local_directory, f"passlab-{digest}")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    call(folder / "rerun.toml", folder / "output", f"--shard={index}/{count}", *flags)
    return (folder / f"output/shards/{index}.json").read_bytes()


def run(client: Any, study: str | Path, output: Path, fresh: bool = False) -> int:
    """Returns passlab's exit code."""
    call(study, output, "--prepare")
    files = {name: (output / name).read_bytes() for name in (output / ".passlab-study").read_text().splitlines()}
    workloads = [workload["path"] for workload in tomllib.loads(files["rerun.toml"].decode())["workloads"]]
    shards = []
    for index, own in enumerate(workloads):
        needed = files | {other: b"" for other in workloads if other != own}
        shards.append(client.submit(measure_shard, needed, index, len(workloads), ["--fresh"] * fresh, pure=False))
    (output / "shards").mkdir(exist_ok=True)
    for index, shard in enumerate(shards):
        (output / f"shards/{index}.json").write_bytes(shard.result())
        print(f"[{index + 1}/{len(shards)}] {workloads[index]}", file=sys.stderr)
    merged = call(study, output, "--merge")
    print(merged.stdout, end="")
    return merged.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--scheduler", help="its address; without one, a cluster is started on this machine")
    parser.add_argument("--workers", type=int, default=1, help="for the cluster on this machine")
    parser.add_argument("--fresh", action="store_true", help="measure everything again")
    arguments = parser.parse_args()
    local = {"n_workers": arguments.workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    connect: Any = distributed.Client
    with connect(arguments.scheduler) if arguments.scheduler else connect(**local) as client:
        try:
            return run(client, arguments.study, arguments.output, arguments.fresh)
        except RuntimeError as error:
            print(error, file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
