"""transformers' batched `generate` in bf16, on the job of `../writer.rs`. The time includes loading the model."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

INSTRUCTION = (
    "Write ten varied questions that the text below answers. Each must make sense to someone "
    "who has not seen the text. Give them as a dash list, and nothing else.\n\nText: "
)


def read_prompts(corpus: Path, count: int, length: int) -> list[str]:
    """Passages from evenly spaced places in the corpus."""
    with corpus.open(encoding="utf-8") as lines:
        words = [word for line in lines for word in json.loads(line)["text"].split()]
    starts = (index * (len(words) - length) // count for index in range(count))
    return [INSTRUCTION + " ".join(words[start : start + length]) for start in starts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=int, nargs="?", default=256)
    parser.add_argument("--words", type=int, default=80, help="words in each passage")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--corpus", type=Path, default=Path("examples/allsides/corpus.jsonl"))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch", type=int, default=64)
    args = parser.parse_args()
    prompts = read_prompts(args.corpus, args.prompts, args.words)
    tokenizer: Any = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    torch.manual_seed(0)

    start = time.perf_counter()
    model: Any = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.bfloat16)
    model.to(args.device)
    # Prompts of like length share a batch, which spares the peer most padding.
    prompts.sort(key=lambda prompt: len(tokenizer.encode(prompt)))
    replies: list[str] = []
    for first in range(0, len(prompts), args.batch):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts[first : first + args.batch]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        outputs = model.generate(
            **inputs.to(args.device), do_sample=True, temperature=0.7, top_k=0, max_new_tokens=args.max_tokens
        )
        replies += tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    seconds = time.perf_counter() - start

    tokens = sum(len(tokenizer.encode(reply, add_special_tokens=False)) for reply in replies)
    setting = f"{args.device}, {torch.get_num_threads()} threads, batch {args.batch}"
    rate = tokens / seconds
    print(f"{args.prompts} prompts transformers ({setting}): {tokens} tokens in {seconds:.1f} s, {rate:.0f} tokens/s")


if __name__ == "__main__":
    main()
