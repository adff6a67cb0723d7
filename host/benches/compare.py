"""Times gr beside its peers, one after the other on this machine, and prints a table.

Run it from the project's root, with the packages of host/benches/requirements.txt. Nothing else should be running.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEYWORDS = ["--model", DECODER, "--plugin", "keywords"]
SECONDS = {"s": 1, "min": 60, "h": 3600}
Word = str | Path


def run(*command: Word) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def peer(name: str, *arguments: Word) -> str:
    return run(sys.executable, PEERS / f"{name}.py", *arguments)


def figure(output: str, unit: str) -> float:
    """The number that stands before `unit`."""
    return float(re.findall(rf"([\d.]+) {unit}", output)[-1])


def stage_seconds(log: str, stage: str) -> float:
    amount, unit = re.findall(rf"^  {stage} .*\(([\d.]+) (s|min|h)\)$", log, re.MULTILINE)[-1]
    return float(amount) * SECONDS[unit]


def report(work: str, ours: float, theirs: float, unit: str) -> None:
    ratio = ours / theirs if unit == "tokens/s" else theirs / ours
    print(f"| {work} | {ours:g} {unit} | {theirs:g} {unit} | {ratio:.2f}× |", flush=True)


def build(features: str) -> dict[str, str]:
    """Each program's path, by its name."""
    targets = ["--bin=gr", "--bench=search", "--bench=train_step", "--bench=writer"]
    log = run("cargo", "build", "--release", *targets, "--features", features, "--message-format", "json")
    artifacts = (json.loads(line) for line in log.splitlines() if line.startswith("{"))
    return {made["target"]["name"]: made["executable"] for made in artifacts if made.get("executable")}


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.corpus: Path = arguments.corpus
        self.queries = self.corpus / "queries.jsonl"
        self.modes: list[list[str]] = [[]] if arguments.eager else [[], ["--compile"]]
        self.scratch = scratch
        self.programs = build(arguments.features)

    def train(self, name: str, *arguments: str) -> tuple[Path, str]:
        # The corpus file alone, so that the run spends no time on test queries.
        folder = self.scratch / name
        return folder, run(self.programs["gr"], "run", self.corpus / "corpus.jsonl", "--out", folder, *arguments)

    def step(self, *job: str, modes: list[list[str]] | None = None) -> None:
        theirs = max(figure(peer("train_step", *job, *mode), "tokens/s") for mode in modes or self.modes)
        ours = figure(run(self.programs["train_step"], *job), "tokens/s")
        report(f"training step, {' '.join(job)}", ours, theirs, "tokens/s")

    def default_recipe(self) -> None:
        folder, log = self.train("default", "--set", "pairs.queries=0")
        report("stage 1", stage_seconds(log, "supervised"), figure(peer("train_job", folder), "s for stage 1"), "s")
        theirs = peer("search", folder, self.queries)
        report("embedding", stage_seconds(log, "untrained"), figure(theirs, "s to embed"), "s")
        ours = run(self.programs["search"], folder, self.queries)
        report("one query, warm", figure(ours, "ms"), figure(theirs, "ms"), "ms")

        def cold_start() -> float:
            started = time.perf_counter()
            run(self.programs["gr"], "search", "-r", folder, "what happened to the price of housing?")
            return time.perf_counter() - started

        print(f"| one query, from a new process | {statistics.median(cold_start() for _ in range(7)):.2f} s | | |")

    def beam(self) -> None:
        # A decoder's cost hardly depends on how well it is trained.
        briefly = [*KEYWORDS, "--set", "examples.queries=1", "--set", "pairs.queries=0"]
        softmaxes = ["vocabulary", "trie-local"]
        folders = [self.train(softmax, *briefly, "--set", f"model.softmax={softmax}")[0] for softmax in softmaxes]
        theirs = figure(peer("beam", folders[0], self.queries, "--count", "20"), "ms")
        for softmax, folder in zip(softmaxes, folders, strict=True):
            ours = figure(run(self.programs["search"], folder, self.queries, "--count", "20"), "ms")
            report(f"one query, 135M, beam 10, {softmax} softmax", ours, theirs, "ms")

    def writer(self) -> None:
        job = ["128", "--max-tokens", "96"]
        theirs = figure(peer("writer", *job, "--batch", "128"), "tokens/s")
        report("local writer, 135M", figure(run(self.programs["writer"], *job), "tokens/s"), theirs, "tokens/s")

    def both_stages(self) -> None:
        folder, log = self.train("both", *KEYWORDS, "--set", "supervised.learning_rate=5e-4")
        theirs = peer("train_job", folder)
        ours = stage_seconds(log, "supervised") + stage_seconds(log, "preference")
        report("both stages, 135M", ours, figure(theirs, "s for stage 1") + figure(theirs, "s for stage 2"), "s")


ON_A_CPU: dict[str, Callable[[Bench], None]] = {
    "step-e5": lambda bench: bench.step("e5-small", "128", "24"),
    "step-135m": lambda bench: bench.step("135m", "16", "48"),
    "default-recipe": Bench.default_recipe,
    "beam": Bench.beam,
    "writer": Bench.writer,
}
ON_A_GPU: dict[str, Callable[[Bench], None]] = {
    "gpu-step-135m": lambda bench: bench.step("135m", "128", "256"),
    "gpu-step-7b": lambda bench: bench.step("7b", "16", "256", "--bf16-weights", modes=[[]]),
    "gpu-both-stages": Bench.both_stages,
}


def main() -> None:
    jobs = ON_A_CPU | ON_A_GPU
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("examples/allsides"), help="a BEIR folder")
    parser.add_argument("--features", default="", help="cuda, for the GPU's jobs")
    parser.add_argument("--only", nargs="+", choices=jobs)
    parser.add_argument("--eager", action="store_true", help="skip torch.compile, which takes minutes to start")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        print("| Work | gr | Peer | Speed-up |\n|---|---|---|---|")
        for name in arguments.only or (ON_A_GPU if "cuda" in arguments.features else ON_A_CPU):
            jobs[name](bench)


if __name__ == "__main__":
    main()
