"""What a team would set up instead of gr: BM25, a dense encoder, and their sum.

Indexes the units of a retriever, so that both sides work on the same passages. Prints the time to
embed them, and the median time of one hybrid query.
"""

import time
from typing import TypeAlias

import bm25s
import numpy as np
import Stemmer
import torch
from numpy.typing import NDArray
from saved import Saved, print_median_time, search_arguments
from sentence_transformers import SentenceTransformer

Scores: TypeAlias = NDArray[np.float32]


def spread_evenly(scores: Scores) -> Scores:
    """Scales scores so that the best and the fiftieth are 1 apart."""
    best = np.sort(np.partition(scores, -min(50, len(scores)))[-50:])
    return np.asarray(scores / (best[-1] - best[0] + 1e-6))


def main() -> None:
    arguments = search_arguments(__doc__)
    saved = Saved(arguments.retriever)
    contexts, stemmer = saved.contexts(), Stemmer.Stemmer("english")

    def terms(texts: list[str]) -> list[list[str]]:
        return list(bm25s.tokenize(texts, stemmer=stemmer, return_ids=False, show_progress=False))

    lexicon = bm25s.BM25(k1=1.2, b=0.75)
    lexicon.index(terms(contexts), show_progress=False)
    encoder = SentenceTransformer(saved.model, model_kwargs={"dtype": torch.bfloat16})
    encoder.max_seq_length = saved.spec["passage_tokens"]
    started = time.perf_counter()
    vectors = encoder.encode(contexts, prompt=saved.spec["passage_prefix"], normalize_embeddings=True)
    print(f"sentence-transformers: {time.perf_counter() - started:.1f} s to embed")

    def hybrid(query: str) -> object:
        dense = vectors @ encoder.encode(query, prompt=saved.spec["query_prefix"], normalize_embeddings=True)
        words = terms([query])[0]
        scores = spread_evenly(dense) + (spread_evenly(lexicon.get_scores(words)) if words else 0)
        return np.argsort(-scores)[:10]

    print_median_time("hybrid", hybrid, arguments.queries, arguments.count)


if __name__ == "__main__":
    main()
