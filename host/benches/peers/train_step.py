"""Times PyTorch and transformers on the job of the `train_step` benchmark, with the same arguments.

Products run in bf16, and AdamW is the fused one. Unlike `gr`, this does not clip the gradient,
which can only favour PyTorch.
"""

import argparse
import time
from typing import Any

import torch
import transformers

IDENTIFIERS = 6600
WARM_UP_STEPS = 2

SHAPES: dict[str, dict[str, Any]] = {
    "e5-small": {
        "hidden_size": 384,
        "intermediate_size": 1536,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "vocab_size": 30522,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    },
    "135m": {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "vocab_size": 49152,
        "tie_word_embeddings": True,
    },
    "7b": {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 32768,
        "tie_word_embeddings": False,
    },
}


class IdentifierLoss(torch.nn.Module):
    """An encoder whose mean hidden state picks one atomic identifier."""

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        self.encoder = transformers.BertModel(transformers.BertConfig(**shape), add_pooling_layer=False)
        self.identifiers = torch.nn.Linear(shape["hidden_size"], IDENTIFIERS, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        pooled = self.encoder(tokens).last_hidden_state.mean(dim=1)
        return torch.nn.functional.cross_entropy(self.identifiers(pooled), tokens[:, -1] % IDENTIFIERS)


class NextTokenLoss(torch.nn.Module):
    """A decoder with a loss on every token."""

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        self.decoder = transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = self.decoder(tokens, labels=tokens, use_cache=False).loss
        return loss


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("rows", type=int)
    parser.add_argument("length", type=int)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--bf16-weights", action="store_true", help="store weights and moments in bf16")
    parser.add_argument("--compile", action="store_true", help="run the model through torch.compile")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device = torch.device(arguments.device)
    on_gpu = device.type == "cuda"
    shape = SHAPES[arguments.shape]
    with device:
        model = IdentifierLoss(shape) if arguments.shape == "e5-small" else NextTokenLoss(shape)
        tokens = torch.randint(shape["vocab_size"], (arguments.rows, arguments.length))
    model.to(torch.bfloat16 if arguments.bf16_weights else torch.float32)
    if arguments.compile:
        model.compile()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def seconds_for(steps: int) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            with torch.autocast(device.type, torch.bfloat16):
                loss = model(tokens)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        if on_gpu:
            torch.cuda.synchronize(device)
        return time.perf_counter() - started

    seconds_for(WARM_UP_STEPS)
    rate = arguments.steps * tokens.numel() / seconds_for(arguments.steps)
    mode = "compiled" if arguments.compile else "eager"
    memory = f", {torch.cuda.max_memory_allocated(device) / 2**30:.1f} GiB" if on_gpu else ""
    print(f"{arguments.shape} {arguments.rows}x{arguments.length} PyTorch ({mode}): {rate:.0f} tokens/s{memory}")


if __name__ == "__main__":
    main()
