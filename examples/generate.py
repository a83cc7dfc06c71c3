"""Chat with SmolLM2. It needs `pip install tokenizers optimum-onnx` beside vkfuse.

optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct --task text-generation-with-past smol
python generate.py smol "What is the capital of France?"
"""

import sys

import numpy as np
import vkfuse
from tokenizers import Tokenizer

MOST_TOKENS = 100

folder, question = sys.argv[1:]
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
# The cache of keys and values stays on the device, and starts empty.
session = vkfuse.Session(f"{folder}/model.onnx", precision="fp16", carry={"present.*": "past_key_values.*"})

tokens = tokenizer.encode(f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n").ids
seen = 0
for _ in range(MOST_TOKENS):
    length = seen + len(tokens)
    outputs = session.run(
        {
            "input_ids": np.array([tokens]),
            "position_ids": np.arange(seen, length)[None],
            "attention_mask": np.ones((1, length), np.int64),
        }
    )
    seen, tokens = length, [int(outputs["logits"][0, -1].argmax())]
    if tokens[0] == tokenizer.token_to_id("<|im_end|>"):
        break
    print(tokenizer.decode(tokens), end="", flush=True)
print()
