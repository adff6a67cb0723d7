"""Writes the tiny checkpoints beside this file, each with what transformers makes of it."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

PROMPTS = [
    "Write questions about this text: the otter cracks shells on a stone.",
    "Write questions about this text: the otter sleeps in kelp.",
    "Write questions about this text: tides follow the moon, and so do the crabs that the otter eats.",
    "List the keywords of: salt marshes store carbon.",
    "Hi",
    "The page ends with <|end|> and goes on with <|turn|>assistant",
]
# Whitespace control and a Python method, as published templates have them.
TEMPLATE = """{{ bos_token }}{% for message in messages %}
    {% if message.role == 'user' %}
<|turn|>user says {{ message.content.strip() }} now{{ eos_token }}
    {% endif %}
{% endfor %}
{% if add_generation_prompt %}
<|turn|>assistant
{% endif %}"""
MAX_TOKENS = 40
TEMPERATURE = 0.7
# transformers' stubs do not describe its dynamic configs and models.
hf: Any = transformers


def train_tokenizer(special: list[str], size: int) -> Any:
    tokenizer: Any = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator([*PROMPTS, "user says now\n"], trainer)
    return tokenizer


def save(name: str, model: Any, tokenizer: Any, files: dict[str, Any]) -> None:
    folder = Path(__file__).parent / name
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    for file, content in files.items():
        (folder / file).write_text(json.dumps(content) + "\n")


def case(prompt: str, text: str, tokens: list[int], end: int) -> dict[str, Any]:
    return {"prompt": prompt, "max_tokens": MAX_TOKENS, "reply": {"text": text, "cut_off": tokens[-1] != end}}


def chat() -> None:
    tokenizer = train_tokenizer(["<|start|>", "<|end|>", "<|turn|>"], 170)
    settings = {"bos_token": "<|start|>", "eos_token": "<|end|>", "chat_template": TEMPLATE}
    templated = hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings)
    torch.manual_seed(1)
    config = hf.LlamaConfig(
        vocab_size=170, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
        num_key_value_heads=2, max_position_embeddings=160, initializer_range=0.3, tie_word_embeddings=False,
        bos_token_id=0, eos_token_id=1,
    )  # fmt: skip
    model = hf.LlamaForCausalLM(config).eval()
    # Some replies should end before their limit.
    model.lm_head.weight[1] *= 1.5

    def encode(prompt: str) -> list[int]:
        if "<|" not in prompt:
            message = [{"role": "user", "content": prompt}]
            return list(templated.apply_chat_template(message, add_generation_prompt=True)["input_ids"])
        as_text = templated.encode(f"user says {prompt} now", split_special_tokens=True)
        return [0, 2, *as_text, *templated.encode("<|end|>\n<|turn|>assistant\n", split_special_tokens=False)]

    cases = []
    for prompt in PROMPTS:
        tokens = encode(prompt)
        reply = model.generate(torch.tensor([tokens]), max_new_tokens=MAX_TOKENS)[0, len(tokens) :].tolist()
        cases.append(case(prompt, tokenizer.decode(reply), reply, end=1))
    shares = (model(torch.tensor([encode(PROMPTS[0])])).logits[0, -1] / TEMPERATURE).softmax(0).topk(8)
    first = {
        tokenizer.decode([token]): share
        for token, share in zip(shares.indices.tolist(), shares.values.tolist(), strict=True)
    }
    expected = {"greedy": cases, "temperature": TEMPERATURE, "first_tokens": first}
    save("tiny-chat", model, tokenizer, {"tokenizer_config.json": settings, "expected.json": expected})


def t5() -> None:
    tokenizer = train_tokenizer(["<pad>", "</s>"], 100)
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    torch.manual_seed(1)
    config = hf.T5Config(
        vocab_size=100, d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=0
    )
    model = hf.T5ForConditionalGeneration(config).eval()
    # Random tied embeddings only repeat their input. Stronger layers make each token depend on its place.
    for name, weight in model.named_parameters():
        weight *= 8 if "relative_attention_bias" in name or name.endswith((".o.weight", ".wo.weight")) else 1
    cases = []
    for prompt in PROMPTS[:4]:
        tokens = torch.tensor([tokenizer.encode(prompt).ids])
        reply = model.generate(tokens, max_new_tokens=MAX_TOKENS)[0, 1:].tolist()
        cases.append(case(prompt, "- " + " ".join(tokenizer.decode(reply).split()), reply, end=1))
    tokens = torch.tensor([tokenizer.encode(PROMPTS[0]).ids])
    shares = (model(tokens, decoder_input_ids=torch.tensor([[0]])).logits[0, -1] / TEMPERATURE).topk(4)
    texts = [f"- {tokenizer.decode([token]).strip()}" for token in shares.indices.tolist()]
    first = dict(zip(texts, shares.values.softmax(0).tolist(), strict=True))
    expected = {"greedy": cases, "temperature": TEMPERATURE, "first_tokens": first}
    save("tiny-t5", model, tokenizer, {"expected.json": expected})


if __name__ == "__main__":
    with torch.no_grad():
        chat()
        t5()
