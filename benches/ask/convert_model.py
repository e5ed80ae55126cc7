"""Turns a Granite 4.0 model without Mamba layers into a GGUF file with 8-bit weights, for llama.cpp.

Usage: convert_model.py NAME FILE, where NAME is the model's on Hugging Face.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]

LAYER_TENSORS = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "shared_mlp.output_linear": "ffn_down",
}


def read_json(file: Path) -> Any:
    return json.loads(file.read_text(encoding="utf-8"))


def read_tensors(file: Path) -> Iterator[tuple[str, Weights]]:
    with gguf.utility.SafetensorsLocal(file) as tensors:
        for name, tensor in tensors.items():
            # NumPy has no bfloat16, which is the upper half of a float32.
            halves = tensor.mmap_bytes().view(np.uint16).astype(np.uint32)
            yield name, (halves << 16).view(np.float32).reshape(tensor.shape)


def interleaved(weights: Weights, heads: int) -> Weights:
    """Transformers rotates the two halves of each head, whereas llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def renamed(name: str, weights: Weights, config: Any) -> dict[str, Weights]:
    if name == "model.embed_tokens.weight":
        return {"token_embd": weights}
    if name == "model.norm.weight":
        return {"output_norm": weights}
    layer, part = name.removeprefix("model.layers.").removesuffix(".weight").split(".", 1)
    if part == "shared_mlp.input_linear":
        gate, up = np.split(weights, 2)
        return {f"blk.{layer}.ffn_gate": gate, f"blk.{layer}.ffn_up": up}
    if part == "self_attn.q_proj":
        weights = interleaved(weights, config["num_attention_heads"])
    if part == "self_attn.k_proj":
        weights = interleaved(weights, config["num_key_value_heads"])
    return {f"blk.{layer}.{LAYER_TENSORS[part]}": weights}


def add_shape(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Any) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    tokens = {
        number: (text, gguf.TokenType.NORMAL)
        for text, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    in_order = [tokens[number] for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in in_order])
    writer.add_token_types([kind for _, kind in in_order])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))


def convert(folder: Path, file: Path) -> None:
    config = read_json(folder / "config.json")
    writer = gguf.GGUFWriter(file, "granite")
    add_shape(writer, config)
    add_tokenizer(writer, folder, config)
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for stored_name, stored in read_tensors(folder / "model.safetensors"):
        for name, weights in renamed(stored_name, stored, config).items():
            if weights.ndim == 1:
                writer.add_tensor(f"{name}.weight", weights)
            else:
                writer.add_tensor(
                    f"{name}.weight", gguf.quantize(weights, eight_bits), raw_dtype=eight_bits
                )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    needed = ["config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors"]
    convert(Path(snapshot_download(sys.argv[1], allow_patterns=needed)), Path(sys.argv[2]))
