"""Reads a retriever's folder, so that a peer can be given the very job that gr had."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.numpy import load_file


def read_lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def lists(arrays: dict[str, Any], name: str) -> list[Any]:
    """The lists that lie end to end in one of a file's arrays."""
    return [arrays[name][start:end] for start, end in pairwise(arrays[f"{name}.starts"])]


def search_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("retriever", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--count", type=int, default=100, help="how many of the queries to answer")
    return parser


def print_median_time(name: str, search: Callable[[str], object], queries: Path, count: int) -> None:
    search("warm up")
    seconds = []
    for query in read_lines(queries)[:count]:
        started = time.perf_counter()
        search(query["text"])
        seconds.append(time.perf_counter() - started)
    print(f"{name}: {1000 * statistics.median(seconds):.2f} ms a query")


class Unit(NamedTuple):
    doc_id: str
    text: str
    # As the model sees it: title, metadata values, passage.
    context: str


class Saved:
    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / "retriever.json").read_text(encoding="utf-8"))
        self.stages: dict[str, Path] = {name: folder / "stages" / stage for name, stage in manifest["stages"].items()}
        self.recipe: dict[str, Any] = manifest["recipe"]
        self.model: str = self.recipe["model"]["name"]
        self.spec: dict[str, Any] = json.loads((self.stages["untrained"] / "spec.json").read_text(encoding="utf-8"))

    def lines(self, stage: str, file: str) -> list[Any]:
        return read_lines(self.stages[stage] / file)

    def units(self) -> list[Unit]:
        arrays = load_file(self.stages["corpus"] / "corpus.safetensors")
        ids, titles, texts, metadata = (lists(arrays, name) for name in ("ids", "titles", "texts", "metadata"))
        units = []
        for document, (start, end) in zip(arrays["units.documents"], arrays["units.spans"].reshape(-1, 2), strict=True):
            title, text = titles[document].tobytes().decode(), texts[document][start:end].tobytes().decode()
            values = ", ".join(str(value) for value in json.loads(metadata[document].tobytes()).values())
            context = ". ".join(part for part in (title, values, text) if part)
            units.append(Unit(ids[document].tobytes().decode(), text, context))
        return units

    def identifiers(self) -> list[list[int]]:
        """Each unit's text identifier, as tokens. Empty for atomic identifiers."""
        if not (path := self.stages["untrained"] / "trie.safetensors").exists():
            return []
        trie = load_file(path)
        trie["low"] = trie["low"].astype(int) + (trie["high"].astype(int) << 16 if trie["high"].size else 0)
        tokens = lists(trie, "low")
        return [tokens[at].tolist() for at in trie["units"].argsort(kind="stable")]
