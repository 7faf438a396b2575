"""Convert SmolLM2's bfloat16 safetensors to an 8-bit GGUF file.

Usage: convert.py SOURCE_FOLDER OUTPUT_FILE

The caller verifies the source files by checksum, so this handles that one
model. llama.cpp's general converter would need PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Json = dict[str, Any]


def read_tensors(path: Path) -> Iterator[tuple[str, Floats]]:
    with path.open("rb") as file:
        header: Json = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            file.seek(data_start + begin)
            halves = np.frombuffer(file.read(end - begin), dtype="<u2")
            # A bfloat16 is the upper half of a float32.
            floats = (halves.astype(np.uint32) << 16).view(np.float32)
            yield name, floats.reshape(entry["shape"])


def interleave_rotary_rows(weight: Floats, heads: int) -> Floats:
    """The source rotates a head's two halves; llama.cpp rotates adjacent rows."""
    by_half = weight.reshape(heads, 2, -1, weight.shape[1])
    return by_half.swapaxes(1, 2).reshape(weight.shape)


def add_config(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    kind = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kind.CONTROL if t in special else kind.NORMAL for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for source_name, weight in read_tensors(path):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if source_name.endswith("q_proj.weight"):
            weight = interleave_rotary_rows(weight, config["num_attention_heads"])
        elif source_name.endswith("k_proj.weight"):
            weight = interleave_rotary_rows(weight, config["num_key_value_heads"])
        if weight.ndim == 1:
            writer.add_tensor(name, weight)
        else:
            writer.add_tensor(name, gguf.quantize(weight, q8_0), raw_dtype=q8_0)


def convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_config(writer, config)
    add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
