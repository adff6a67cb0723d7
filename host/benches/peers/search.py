"""What a team would set up instead of gr: BM25, a dense encoder, their sum, and a reranker over that.

Indexes the units of a retriever, so that both sides work on the same passages. Prints the time to embed them,
and each system's median time for one query. With --results, it writes files for `gr eval --beside` instead.
"""

import json
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import bm25s
import numpy as np
import Stemmer
import torch
from numpy.typing import NDArray
from saved import Saved, print_median_time, read_lines, search_parser
from sentence_transformers import CrossEncoder, SentenceTransformer

Scores: TypeAlias = NDArray[np.float32]
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEPTH = 50
BF16 = {"dtype": torch.bfloat16}


def best(scores: Scores, count: int) -> NDArray[np.intp]:
    some = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
    return np.asarray(some[np.argsort(-scores[some], kind="stable")])


def spread_evenly(scores: Scores) -> Scores:
    """Scales scores so that the best and the fiftieth are 1 apart."""
    return np.asarray(scores / (np.ptp(scores[best(scores, DEPTH)]) + 1e-6))


class Peers:
    def __init__(self, saved: Saved) -> None:
        self.spec, self.units, self.stemmer = saved.spec, saved.units(), Stemmer.Stemmer("english")
        contexts = [unit.context for unit in self.units]
        self.lexicon = bm25s.BM25(k1=1.2, b=0.75)
        self.lexicon.index(self.terms(contexts), show_progress=False)
        self.encoder = SentenceTransformer(saved.model, model_kwargs=BF16)
        self.encoder.max_seq_length = self.spec["passage_tokens"]
        started = time.perf_counter()
        self.vectors = self.encoder.encode(contexts, prompt=self.spec["passage_prefix"], normalize_embeddings=True)
        print(f"sentence-transformers: {time.perf_counter() - started:.1f} s to embed")

    @cached_property
    def reranker(self) -> CrossEncoder:
        return CrossEncoder(RERANKER, max_length=384, model_kwargs=BF16)

    def terms(self, texts: list[str]) -> list[list[str]]:
        return list(
            bm25s.tokenize(texts, stopwords="en_plus", stemmer=self.stemmer, return_ids=False, show_progress=False)
        )

    def bm25(self, query: str) -> Scores:
        words = self.terms([query])[0]
        return np.asarray(self.lexicon.get_scores(words)) if words else np.zeros(len(self.units), np.float32)

    def dense(self, query: str) -> Scores:
        vector = self.encoder.encode(query, prompt=self.spec["query_prefix"], normalize_embeddings=True)
        return np.asarray(self.vectors @ vector)

    def hybrid(self, query: str) -> Scores:
        return np.asarray(spread_evenly(self.dense(query)) + spread_evenly(self.bm25(query)))

    def reranked(self, query: str) -> Scores:
        scores = self.hybrid(query)
        shortlist = best(scores, DEPTH)
        verdicts = self.reranker.predict([(query, self.units[unit].context) for unit in shortlist])
        # The shortlist's own scores change hands, so it stays above the rest.
        scores[shortlist[best(verdicts, DEPTH)]] = scores[shortlist]
        return scores

    def write_results(self, system: Callable[[str], Scores], queries: Path, path: Path) -> None:
        with path.open("w", encoding="utf-8") as lines:
            for query in read_lines(queries):
                found = (self.units[unit] for unit in best(system(query["text"]), 100))
                hits = [{"doc_id": unit.doc_id, "text": unit.text} for unit in found]
                print(json.dumps({"query_id": query["_id"], "hits": hits}), file=lines)

    def time(self, name: str, queries: Path, count: int) -> None:
        print_median_time(name, lambda query: best(getattr(self, name)(query), 10), queries, count)


def main() -> None:
    parser = search_parser(__doc__)
    parser.add_argument("--systems", nargs="+", choices=["bm25", "dense", "hybrid", "reranked"], default=["hybrid"])
    parser.add_argument("--results", type=Path, help="a folder for each system's answers to all the queries")
    arguments = parser.parse_args()
    peers = Peers(Saved(arguments.retriever))
    for name in arguments.systems:
        if arguments.results:
            arguments.results.mkdir(parents=True, exist_ok=True)
            peers.write_results(getattr(peers, name), arguments.queries, arguments.results / f"{name}.jsonl")
        else:
            peers.time(name, arguments.queries, arguments.count)


if __name__ == "__main__":
    main()
