"""Llama-architecture safetensors to a Q8_0 GGUF file, without torch. Runs in the fetching child."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from retinue.ipc.wire import Json

DESCRIPTION_FILES = "config.json", "tokenizer.json", "tokenizer_config.json"
WEIGHTS_FILE = "model.safetensors"

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_Q8 = gguf.GGMLQuantizationType.Q8_0


def check_convertible(folder: Path) -> None:
    """Refuse other models: llama.cpp has tokenizer rules built in, and wrong ones fail silently."""
    match _read(folder / "config.json"), _read(folder / "tokenizer.json"):
        case (
            {"model_type": "llama"} as config,
            {"pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]}},
        ) if not config.get("rope_scaling"):
            return
    raise ValueError("only Llama models with SmolLM's tokenizer are converted; name a GGUF file")


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    config = _read(folder / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = _map_tensors(folder / WEIGHTS_FILE)
    for done, (name, stored) in enumerate(tensors.items()):
        progress(done, len(tensors))
        if not (new_name := names.get_name(name, try_suffixes=(".weight", ".bias"))):
            raise ValueError(f"it has an unknown tensor, {name}")
        weights = _as_floats(stored)
        if count := heads.get(name.split(".")[-2]):
            weights = _interleave(weights, count)
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(new_name, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = [(f"[PAD{id}]", gguf.TokenType.UNUSED) for id in range(size)]
    for text, id in tokenizer["model"]["vocab"].items():
        tokens[id] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's tensors. It is a length, a JSON index of that length, and bytes."""
    raw = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    index = json.loads(raw[8:start].tobytes())
    index.pop("__metadata__", None)
    return {
        name: np.asarray(raw[start:][slice(*entry["data_offsets"])])
        .view(_STORED_AS[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in index.items()
    }


def _as_floats(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # bfloat16 is the upper half of a float32
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def _interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows: llama.cpp rotates neighbours, and these pair the two halves."""
    halves = weights.reshape(heads, 2, -1, *weights.shape[1:])
    return halves.swapaxes(1, 2).reshape(weights.shape)
