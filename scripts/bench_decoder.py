#!/usr/bin/env python3
"""Time a language model that carries its cache, in fp16, and llama.cpp on a model of the same sizes.

The model takes input_ids, position_ids and past_key_values.*. For each number of tokens it gives the time of
such a prompt, and of a token after it. llama.cpp needs the gguf package, and gets random weights.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import harness
import numpy as np

STEPS = 100
HEAD = 64


def time_vkfuse(options: argparse.Namespace, tokens: int, folder: Path) -> dict[str, Any]:
    for name in ("input_ids", "position_ids"):
        (folder / name).mkdir(exist_ok=True)
    for step in range(STEPS):
        places = np.arange(tokens)[None] if step == 0 else np.array([[tokens + step - 1]])
        np.save(folder / "input_ids" / f"{step}.npy", np.ones_like(places))
        np.save(folder / "position_ids" / f"{step}.npy", places)

    def run(files: str, *flags: object) -> dict[str, Any]:
        inputs = [f"--input={name}={folder / name / files}" for name in ("input_ids", "position_ids")]
        common = ("--precision=fp16", "--carry=present.*=past_key_values.*", *inputs)
        return harness.call_vkfuse(options.vkfuse, "run", options.model, *common, *flags)

    steps = run("", f"--warmup={400 if tokens <= 512 else 100}")
    prompt = run("0.npy", "--repeat=10", "--warmup=100") if tokens in options.prompts else None
    return {
        "prompt ms": prompt and prompt["timings_ms"]["wall"]["median"],
        "token ms": steps["timings_ms"]["wall"]["median"],
        "gpu ms": steps["timings_ms"]["gpu"]["median"],
        "dispatches": steps["dispatches"],
        "weight GB": steps["weight_bytes"] / 1e9,
    }


def write_gguf(path: Path, sizes: list[int]) -> None:
    import gguf

    layers, width, heads, groups, hidden, vocabulary = sizes
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_block_count(layers)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(groups)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(vocabulary)
    writer.add_tokenizer_model("no_vocab")
    noise = (0.02 * np.random.default_rng(0).standard_normal(1 << 20)).astype(np.float16)
    rows = {"attn_q": width, "attn_k": groups * HEAD, "attn_v": groups * HEAD, "attn_output": width}
    shapes = {name: (count, width) for name, count in (rows | {"ffn_gate": hidden, "ffn_up": hidden}).items()}
    matrices = {
        name: np.resize(noise, shape) for name, shape in (shapes | {"ffn_down": (width, hidden)}).items()
    }
    ones = np.ones(width, np.float32)
    writer.add_tensor("token_embd.weight", np.resize(noise, (vocabulary, width)))
    writer.add_tensor("output_norm.weight", ones)
    for layer in range(layers):
        for name, values in (matrices | {"attn_norm": ones, "ffn_norm": ones}).items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama(options: argparse.Namespace, model: Path, prompt: int, steps: int, depth: int) -> float:
    """Of the prompt or of a step: the best of three runs, with and without its flash attention."""
    words = (options.llama / "llama-bench", "-m", model, "-p", prompt, "-n", steps, "-d", depth)
    results = json.loads(subprocess.check_output([*map(str, words), "-fa", "0,1", "-r", "3", "-o", "json"]))
    return float(min(min(result["samples_ns"]) for result in results)) / 1e6 / max(steps, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path)
    add("tokens", nargs="+", type=int)
    add("--prompts", nargs="*", type=int, default=[512], help="those whose prompt is timed too")
    add("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    add("--llama", type=Path, help="the folder of llama-bench and llama-quantize")
    add(
        "--sizes",
        nargs=6,
        type=int,
        help="its layers, width, heads, cached heads, hidden size and vocabulary",
    )
    add("--type", default="f16", help="of its weights, such as q4_0")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        peer = Path(folder, "f16.gguf")
        if options.llama:
            write_gguf(peer, options.sizes)
        if options.llama and options.type != "f16":
            words = (
                options.llama / "llama-quantize",
                peer,
                peer := peer.with_stem(options.type),
                options.type,
            )
            subprocess.run(words, check=True, capture_output=True)
        for tokens in options.tokens:
            row = {"tokens": tokens} | time_vkfuse(options, tokens, Path(folder))
            if options.llama:
                row["llama.cpp token"] = time_llama(options, peer, 0, STEPS, tokens)
                row["llama.cpp prompt"] = row["prompt ms"] and time_llama(options, peer, tokens, 0, 0)
            rows.append({key: harness.cell(value, ".4g") for key, value in row.items()})
    print(harness.markdown_table(rows))


if __name__ == "__main__":
    main()
