"""A retriever's training, done again in PyTorch on padded batches: the same queries, pairs and batch sizes.

Covers atomic identifiers under an encoder, and text identifiers under a decoder with the softmax over the
vocabulary; neither with Context2ID nor with the loss on the input. Like gr's own figure, each time includes
loading the model, tokenising and saving.
"""

import argparse
import copy
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from safetensors import safe_open
from safetensors.torch import save_model
from saved import Saved
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def padded(rows: list[list[int]], value: int = 0) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [value] * (width - len(row)) for row in rows], device=DEVICE)


class Retriever(torch.nn.Module):
    """Gives log P(unit | query) for each pair of a batch."""

    def __init__(self, saved: Saved) -> None:
        super().__init__()
        self.identifiers, self.scale = saved.identifiers(), saved.spec["scale"]
        kind: Any = transformers.AutoModelForCausalLM if self.identifiers else transformers.AutoModel
        self.model = kind.from_pretrained(saved.model, dtype=torch.float32).eval()
        if not self.identifiers:
            with safe_open(saved.stages["untrained"] / "rows.safetensors", "pt") as weights:
                self.rows = torch.nn.Parameter(weights.get_tensor("identifier_rows"))

    def forward(self, queries: list[list[int]], units: list[int]) -> Tensor:
        if not self.identifiers:
            mask = padded([[1] * len(query) for query in queries])
            pooled = (self.model(padded(queries), attention_mask=mask).last_hidden_state * mask[..., None]).sum(1)
            logits = self.scale * F.normalize(pooled) @ F.normalize(self.rows).T
            return -F.cross_entropy(logits, torch.tensor(units, device=DEVICE), reduction="none")
        pairs = [(query, self.identifiers[unit]) for query, unit in zip(queries, units, strict=True)]
        # Padding on the right needs no mask, and logits are computed for identifiers alone.
        hidden = self.model.model(padded([query + tokens[:-1] for query, tokens in pairs]), use_cache=False)[0]
        targets = padded([[-1] * (len(query) - 1) + tokens for query, tokens in pairs], -1)
        scored = targets >= 0
        losses = F.cross_entropy(self.model.lm_head(hidden[scored]), targets[scored], reduction="none")
        return -torch.zeros(len(pairs), device=DEVICE).index_add(0, scored.nonzero()[:, 0], losses)


def fit(model: Retriever, examples: list[Any], loss: Callable[[list[Any]], Tensor], saved: Saved, stage: str) -> None:
    schedule = saved.recipe[stage]
    steps = len(json.loads((saved.stages[stage] / "losses.json").read_text())) // schedule["epochs"]
    optimiser = torch.optim.AdamW(model.parameters(), lr=schedule["learning_rate"], fused=True)
    for _ in range(schedule["epochs"]):
        random.shuffle(examples)
        for step in range(steps):
            with torch.autocast(DEVICE, torch.bfloat16):
                value: Any = loss(examples[step::steps])
            value.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), schedule["clip"])
            optimiser.step()
            optimiser.zero_grad()
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, f"{folder}/model.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retriever", type=Path)
    saved = Saved(parser.parse_args().retriever)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(saved.model)
    random.seed(0)

    def encode(texts: list[str]) -> list[list[int]]:
        return list(tokenizer([saved.spec["query_prefix"] + text + saved.spec["suffix"] for text in texts]).input_ids)

    started = time.perf_counter()
    model, queries = Retriever(saved).to(DEVICE), saved.lines("queries", "queries.jsonl")
    inputs = encode([query["text"] for query in queries])
    examples = [(tokens, query["positives"][0]) for tokens, query in zip(inputs, queries, strict=True)]
    fit(model, examples, lambda batch: -model(*map(list, zip(*batch, strict=True))).mean(), saved, "supervised")
    print(f"PyTorch: {time.perf_counter() - started:.1f} s for stage 1")
    if "preference" not in saved.stages:
        return

    started = time.perf_counter()
    reference, mined, rpo = copy.deepcopy(model), saved.lines("pairs", "pairs.jsonl"), saved.recipe["rpo"]

    def rpo_loss(batch: list[tuple[list[int], Any]]) -> Tensor:
        """Each query's positive is scored once, and then each of its negatives."""
        rows = [(query, own["positives"][0]) for query, own in batch]
        rows += [(query, unit) for query, own in batch for unit in own["negatives"]]
        positive = [at for at, (_, own) in enumerate(batch) for _ in own["negatives"]]
        inputs, units = [query for query, _ in rows], [unit for _, unit in rows]
        policy = model(inputs, units)
        with torch.no_grad():
            frozen = reference(inputs, units)
        rewards = policy - frozen
        lengths = torch.tensor([len(model.identifiers[units[at]]) if model.identifiers else 1 for at in positive])
        likelihood = policy[positive] / lengths.to(DEVICE)
        margins = rpo["beta"] * (rewards[positive] - rewards[len(batch) :])
        loss: Tensor = -(F.logsigmoid(margins) + rpo["alpha"] * likelihood).mean()
        return loss

    fit(model, list(zip(encode([own["query"] for own in mined]), mined, strict=True)), rpo_loss, saved, "preference")
    print(f"PyTorch: {time.perf_counter() - started:.1f} s for stage 2")


if __name__ == "__main__":
    main()
