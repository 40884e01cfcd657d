"""The README of an export."""

from typing import Any

from typhoon.tasks import TaskKind
from typhoon.training.model_card import front_matter, yaml_block

_START = """import json, numpy as np, onnxruntime, tokenizers
folder = "."
session = onnxruntime.InferenceSession(f"{{folder}}/model.onnx")
tokenizer = tokenizers.Tokenizer.from_file(f"{{folder}}/tokenizer.json")
tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from version 1
names = list(json.load(open(f"{{folder}}/config.json", encoding="utf-8"))["id2label"].values())
rows = tokenizer.encode_batch([{example}])
ids, mask = np.array([[row.ids for row in rows], [row.attention_mask for row in rows]], np.int64)
outputs = session.run(None, {{"input_ids": ids, "attention_mask": mask}})
"""

# For each kind: the last line of the code, and what the outputs are.
_ENDINGS = {
    "classification": (
        "print([(names[row.argmax()], float(row.max())) for row in outputs[0]])",
        "The output `probabilities` has a row for each text and a column for each class.",
    ),
    "multi_label": (
        "print([[names[index] for index in row.nonzero()[0]] for row in outputs[1]])",
        "The output `probabilities` has a column for each topic, and `topics` marks those that it gives.",
    ),
    "regression": (
        "print(outputs[0][:, 0].tolist())",
        "The output `score` has each text's number, in the units of the labels.",
    ),
    "tagging": (
        "print([(span, names[tags.argmax()]) for span, tags in zip(rows[0].offsets, outputs[0][0])])",
        "The output `probabilities` has those of each token's tags. A word's first token speaks for it, and "
        "an entity starts at a B- tag and goes on through its I- tags. "
        "The lines above need `tokenizers>=0.23.3,<1`.",
    ),
}


def export_card(
    kind: TaskKind, has_pairs: bool, max_length: int, base_model: str | None, facts: dict[str, Any]
) -> str:
    last_line, outputs = _ENDINGS[kind.name]
    example = '("The first text.", "The second.")' if has_pairs else '"A text."'
    long_texts = (
        f"It reads the first {max_length} tokens of a {'pair' if has_pairs else 'text'}, and cuts the rest."
    )
    if kind.labels_tokens:
        long_texts = (
            f"It reads {max_length} tokens at a time. The tokenizer puts a long text's further windows "
            "into `row.overflowing`, and `typhoon.load` reads them all."
        )

    paragraphs = [
        front_matter("onnx", kind.pipeline, base_model, fetches_licence=True),
        f"# A text {kind.model_noun} exported by Typhoon",
        "It needs only `pip install onnxruntime tokenizers numpy`. `typhoon.load` takes this folder too.",
        f"```python\n{_START.format(example=example)}{last_line}\n```",
        f"{outputs} {long_texts}",
        "## How it was made and checked",
        "The folder quotes no row. The speed is that of the machine that made it.",
        yaml_block(facts),
    ]
    return "\n\n".join(paragraphs) + "\n"
