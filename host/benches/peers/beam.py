"""transformers' `generate` with a prefix function, over a keyword retriever's own weights and identifiers."""

from collections import defaultdict
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from saved import Saved, print_median_time, search_parser

BEAM = 10


def main() -> None:
    arguments = search_parser(__doc__).parse_args()
    saved = Saved(arguments.retriever)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(saved.model)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(saved.model, dtype=torch.bfloat16)
    model.load_state_dict(load_file(saved.stages["supervised"] / "model.safetensors"), strict=False)

    identifiers = saved.identifiers()
    end = identifiers[0][-1]
    children: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for tokens in identifiers:
        for depth, token in enumerate(tokens):
            children[tuple(tokens[:depth])].add(token)

    def search(query: str) -> object:
        inputs = tokenizer(query + saved.spec["suffix"], return_tensors="pt")
        length = inputs["input_ids"].shape[1]
        return model.generate(
            **inputs,
            num_beams=BEAM,
            num_return_sequences=BEAM,
            length_penalty=0.0,
            max_new_tokens=max(map(len, identifiers)),
            eos_token_id=end,
            prefix_allowed_tokens_fn=lambda _, tokens: list(children.get(tuple(tokens[length:].tolist()), [end])),
        )

    print_median_time("generate", search, arguments.queries, arguments.count)


if __name__ == "__main__":
    main()
