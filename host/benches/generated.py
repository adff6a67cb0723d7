"""Makes up a language, corpora of any size in it, and tiny random models that read it."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
WORDS = [
    "".join(word)
    for length in (2, 3, 4)
    for word in itertools.islice(itertools.product(SYLLABLES, repeat=length), 10**6)
]
STOP_WORDS = ["the", "of", "and", "in", "to", "was", "for", "with"]
DESKS = ["food", "travel", "politics", "science", "sport", "arts", "health", "business"]
SENTENCE_WORDS = 15
UNITS_A_DOCUMENT = 16
TOPIC_WORDS = 64
QUERIES = 200
# Words of two syllables are tokens, and the rest take two or three.
TOKENS = [
    "[UNK]",
    "[END]",
    ".",
    ",",
    *STOP_WORDS,
    *WORDS[: len(SYLLABLES) ** 2],
    *(f"##{piece}" for piece in SYLLABLES),
]


def zipf(random: np.random.Generator, size: int) -> NDArray[np.int64]:
    """Words' numbers, each about as likely as the inverse of its rank."""
    return (10 * (len(WORDS) / 10) ** random.random(size)).astype(np.int64) - 10


def write_collection(folder: Path, units: int, unit_words: int) -> None:
    """A BEIR folder. Three words in ten are stop words, and two are of their document's own topic."""
    random, spelled = np.random.default_rng(0), np.array(WORDS + STOP_WORDS, dtype=object)
    documents, length = units // UNITS_A_DOCUMENT, UNITS_A_DOCUMENT * unit_words
    asked = set(random.choice(documents, min(QUERIES, documents), replace=False).tolist())
    queries: list[dict[str, str]] = []
    judgements = ["query-id\tcorpus-id\tscore"]
    (folder / "qrels").mkdir(parents=True)
    with (folder / "corpus.jsonl").open("w", encoding="utf-8") as corpus:
        for number in range(documents):
            topic, kind = zipf(random, TOPIC_WORDS), random.random(length)
            words = np.where(kind < 0.2, random.choice(topic, length), zipf(random, length))
            words = np.where(kind > 0.7, len(WORDS) + random.integers(len(STOP_WORDS), size=length), words)
            sentences = spelled[words].reshape(-1, SENTENCE_WORDS).tolist()
            document = {
                "_id": f"d{number}",
                "title": " ".join(spelled[topic[:2]]),
                "text": " ".join(" ".join(sentence).capitalize() + "." for sentence in sentences),
                "desk": DESKS[number % len(DESKS)],
                "published": str(np.datetime64("2010-01-01T00:00:00") + int(random.integers(500_000_000))),
            }
            corpus.write(json.dumps(document) + "\n")
            if number in asked:
                # Every other query also names a constraint.
                ending = f" from the {document['desk']} desk published after 2015" if len(queries) % 2 else ""
                queries.append({"_id": f"q{number}", "text": " ".join(sentences[0][:10]) + ending})
                judgements.append(f"q{number}\td{number}\t1")
    (folder / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in queries), encoding="utf-8")
    (folder / "qrels/train.tsv").write_text("\n".join(judgements) + "\n", encoding="utf-8")


def write_encoder(folder: Path, width: int) -> None:
    """One BERT layer. Its vectors share a large common part, as a real encoder's do."""
    inner, layer = 64, "encoder.layer.0"
    linears = {f"{layer}.attention.{name}": (width, width) for name in ("self.query", "self.key", "self.value")}
    linears |= {f"{layer}.attention.output.dense": (width, width)}
    linears |= {f"{layer}.intermediate.dense": (inner, width), f"{layer}.output.dense": (width, inner)}
    tables = {"word": len(TOKENS), "position": 512, "token_type": 2}
    weights = random_weights(
        linears | {f"embeddings.{name}_embeddings": (rows, width) for name, rows in tables.items()}
    )
    weights |= {f"{name}.bias": np.zeros(rows, np.float32) for name, (rows, _) in linears.items()}
    for norm in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        weights |= {f"{norm}.LayerNorm.weight": np.ones(width, np.float32)}
        weights |= {f"{norm}.LayerNorm.bias": np.zeros(width, np.float32)}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, "type_vocab_size": 2}
    write_model(folder, config | {"hidden_size": width, "intermediate_size": inner}, weights)


def write_decoder(folder: Path) -> None:
    """One Llama layer."""
    width, layer = 64, "model.layers.0"
    matrices = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    shapes = {f"{layer}.{name}": (width, width) for name in matrices} | {"model.embed_tokens": (len(TOKENS), width)}
    norms = ("model.norm", f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm")
    weights = random_weights(shapes) | {f"{norm}.weight": np.ones(width, np.float32) for norm in norms}
    config = {"model_type": "llama", "hidden_act": "silu", "rms_norm_eps": 1e-5, "tie_word_embeddings": True}
    write_model(folder, config | {"hidden_size": width, "intermediate_size": width, "eos_token_id": 1}, weights)


def random_weights(shapes: dict[str, tuple[int, int]]) -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(0)
    return {f"{name}.weight": random.normal(0, 0.02, shape).astype(np.float32) for name, shape in shapes.items()}


def write_model(folder: Path, config: dict[str, Any], weights: dict[str, NDArray[np.float32]]) -> None:
    sizes = {"vocab_size": len(TOKENS), "max_position_embeddings": 512, "num_hidden_layers": 1}
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {"type": "WordPiece", "vocab": {token: number for number, token in enumerate(TOKENS)}} | pieces,
    }
    folder.mkdir(parents=True)
    heads = {"num_attention_heads": config["hidden_size"] // 32}
    (folder / "config.json").write_text(json.dumps(config | sizes | heads), encoding="utf-8")
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    save_file(weights, folder / "model.safetensors")
