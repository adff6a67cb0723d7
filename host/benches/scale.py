"""Runs gr on generated corpora of growing size, and prints each stage's time and memory, and a search's.

It needs Linux, numpy and safetensors. Nothing else should be running. docs/scaling.md gives the method.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from generated import write_collection, write_decoder, write_encoder

Settings = dict[str, object]
SHORT: Settings = {"model.passage_tokens": 16, "model.query_tokens": 16}
# A query for one unit in four, and a hard query for each.
EVERY_STAGE: Settings = SHORT | {
    "examples.queries": 1,
    "examples.labelled": False,
    "options.extracts.kinds": ["chunk", "hard"],
    "supervised.softmax_rows": 1024,
    "pairs.queries": 1,
    "pairs.among": 1024,
    "pairs.negatives": 1,
    "preference.softmax_rows": 256,
}
# What a search costs does not depend on how long the model was trained.
LABELLED_ONLY: Settings = SHORT | {"examples.queries": 0, "pairs.queries": 0, "supervised.min_steps": 0}
STAGE_LINE = re.compile(r"  ([a-z-]+) +.*\(([\d.]+ (s|min|h)|reused)\)$")
Figures = dict[str, str]
Word = str | Path


def own_megabytes(process: int) -> float:
    """Resident memory without mapped files, whose pages the system can take back."""
    found = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text(encoding="utf-8"))
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text(encoding="utf-8").rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Watch(threading.Thread):
    """Reads a process's memory every 10 ms."""

    def __init__(self, process: int) -> None:
        super().__init__(daemon=True)
        self.process, self.peak, self.done = process, 0.0, threading.Event()
        self.since = (time.perf_counter(), 0.0)
        self.start()

    def run(self) -> None:
        while not self.done.wait(0.01):
            self.peak = max(self.peak, own_megabytes(self.process))

    def lap(self) -> str:
        """The time and the peak since the last lap."""
        now, peak = (time.perf_counter(), processor_seconds(self.process)), max(self.peak, own_megabytes(self.process))
        seconds, busy = now[0] - self.since[0], now[1] - self.since[1]
        self.since, self.peak = now, 0.0
        return f"{seconds:.2f} s ({busy:.2f} s of processor), {peak:,.0f} MB"


class Bench:
    def __init__(self, gr: Path, collection: Path, retriever: Path, unit_words: int) -> None:
        self.gr, self.collection, self.retriever, self.unit_words = gr, collection, retriever, unit_words
        lines = (collection / "queries.jsonl").read_text(encoding="utf-8").splitlines()
        self.queries: list[str] = [json.loads(line)["text"] for line in lines]

    def run(self, settings: Settings, *flags: Word) -> Figures:
        """Each stage's figures, from the end of the one before."""
        shutil.rmtree(self.retriever, ignore_errors=True)
        assignments = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        assignments.append(f"--set=units.chunk_words={self.unit_words}")
        command: list[Word] = [self.gr, "run", self.collection, "--out", self.retriever, *flags, *assignments]
        figures, log = {}, []
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            watch = Watch(process.pid)
            for line in process.stderr or []:
                log.append(line)
                if line.startswith("Stages"):
                    figures["read, cut and index"] = watch.lap()
                elif stage := STAGE_LINE.match(line):
                    # A run with a preview reports the plugins twice.
                    figures.setdefault(stage[1], watch.lap())
            figures["publish and report"] = watch.lap()
            watch.done.set()
            watch.join()
        if process.returncode != 0:
            sys.exit("".join(log))
        return figures

    def output(self, name: str, *arguments: Word) -> str:
        command: list[Word] = [self.gr, name, "-r", self.retriever, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout if done.returncode == 0 else sys.exit(done.stderr)

    def seconds(self, name: str, *arguments: Word) -> float:
        start = time.perf_counter()
        self.output(name, *arguments)
        return time.perf_counter() - start

    @contextmanager
    def serving(self) -> Iterator[tuple[HTTPConnection, int]]:
        command: list[Word] = [self.gr, "serve", "-r", self.retriever, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                address = next(iter(server.stdout or [])).split("http://")[1].strip()
                yield HTTPConnection(address), server.pid
            finally:
                server.terminate()

    def latencies(self) -> Figures:
        figures = {}
        with self.serving() as (server, process):
            for name, filters in [("a query", []), ("with two filters", ["desk!=food", "published<2020-01-01"])]:
                milliseconds = [ask(server, query, filters) for query in self.queries]
                median, slow = statistics.median(milliseconds), statistics.quantiles(milliseconds, n=20)[-1]
                figures[f"{name} (median, 95th percentile)"] = f"{median:.1f} ms, {slow:.1f} ms"
            return figures | {"the server's memory": f"{own_megabytes(process):,.0f} MB"}

    def recall(self, *flags: str) -> str:
        """How much of exact search's top ten the usual search finds."""

        def tops(*more: str) -> list[set[str]]:
            lines = self.output(
                "search", "--queries", self.collection / "queries.jsonl", "--format=jsonl", *flags, *more
            )
            return [{hit["identifier"] for hit in json.loads(line)["hits"]} for line in lines.splitlines()]

        exact = tops("--exact")
        found = sum(len(ours & theirs) for ours, theirs in zip(tops(), exact, strict=True))
        return f"{100 * found / sum(map(len, exact)):.2f}%"

    def size(self, pattern: str) -> str:
        return f"{sum(file.stat().st_size for file in self.retriever.glob(f'stages/{pattern}')) / 1e6:,.1f} MB"

    def evict(self) -> None:
        """Takes the retriever's files out of the page cache."""
        for path in self.retriever.glob("stages/*/*"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def searches(self) -> Figures:
        self.evict()
        cold, *warm = (self.seconds("search", query) for query in self.queries[-6:])
        figures = {"open and answer": f"{statistics.median(warm):.2f} s", "the same, from disk": f"{cold:.2f} s"}
        return figures | self.latencies()

    def stages(self, models: Path) -> Figures:
        return self.run(EVERY_STAGE, "--model", models / "narrow", "--without", "metadata")

    def atomic(self, models: Path) -> Figures:
        figures = self.run(LABELLED_ONLY, "--model", models / "wide") | {"folder": self.size("*/*")} | self.searches()
        figures |= {"of the exact top ten": self.recall(), "the same, unguided": self.recall("--unguided")}
        return figures | {"gr remove": f"{self.seconds('remove', 'd0'):.2f} s"}

    def keywords(self, models: Path) -> Figures:
        figures = self.run(LABELLED_ONLY, "--model", models / "decoder", "--plugin", "keywords")
        return figures | {"trie": self.size("*/trie.safetensors")} | self.searches()


def ask(server: HTTPConnection, query: str, filters: list[str]) -> float:
    start = time.perf_counter()
    server.request(
        "POST", "/search", json.dumps({"query": query, "where": filters}), {"Content-Type": "application/json"}
    )
    answer = json.load(server.getresponse())
    if len(answer.get("hits", [])) != 10:
        sys.exit(f"{query!r} was answered with {answer}")
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="where the corpora and models are kept for the next run")
    parser.add_argument("--gr", type=Path, default=Path("target/release/gr"))
    parser.add_argument("--units", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--words", type=int, default=90, choices=range(15, 181, 15), help="in a unit")
    jobs = {"stages": Bench.stages, "atomic": Bench.atomic, "keywords": Bench.keywords}
    parser.add_argument("--jobs", nargs="*", choices=jobs, default=list(jobs))
    arguments = parser.parse_args()
    scratch: Path = arguments.scratch
    if not (scratch / "decoder").exists():
        write_encoder(scratch / "narrow", 32)
        write_encoder(scratch / "wide", 384)
        write_decoder(scratch / "decoder")
    for units in arguments.units:
        collection = scratch / f"{units}x{arguments.words}"
        if not (collection / "qrels/train.tsv").exists():
            write_collection(collection, units, arguments.words)
        bench = Bench(arguments.gr, collection, scratch / "retriever", arguments.words)
        for job in arguments.jobs:
            rows = [f"| {name} | {figure} |" for name, figure in jobs[job](bench, scratch).items()]
            print(f"\n| {job} | {units:,} units |\n|---|---|", *rows, sep="\n", flush=True)
    shutil.rmtree(scratch / "retriever", ignore_errors=True)


if __name__ == "__main__":
    main()
