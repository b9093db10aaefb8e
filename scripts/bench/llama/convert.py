"""Usage: convert.py MODEL OUTPUT

Downloads a SmolLM3 model from Hugging Face and writes it as GGUF, with its weights as they are. Its publisher's own
GGUF is not on every mirror, and llama.cpp's converter needs PyTorch.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
from huggingface_hub import snapshot_download

BF16 = gguf.GGMLQuantizationType.BF16


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    kinds = gguf.TokenType
    # The tags around calls and reasoning are added but not special: the server has to see them as text.
    types = {token["content"]: kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, kinds.NORMAL) for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def read_tensors(path):
    """The safetensors package cannot give bfloat16 to NumPy."""
    file = np.memmap(path, mode="r")
    data_start = 8 + int.from_bytes(file[:8], "little")
    for name, tensor in json.loads(file[8:data_start].tobytes()).items():
        if name != "__metadata__":
            start, end = tensor["data_offsets"]
            yield name, gguf.dequantize(np.asarray(file[data_start:][start:end]), BF16).reshape(tensor["shape"])


def add_weights(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in read_tensors(path):
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head, where Transformers rotates its two halves.
            weights = weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        target = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(weights, BF16), raw_dtype=BF16)


model, output = sys.argv[1], Path(sys.argv[2])
output.parent.mkdir(parents=True, exist_ok=True)
with TemporaryDirectory(dir=output.parent) as scratch:
    snapshot_download(model, local_dir=scratch, allow_patterns=["*.json", "*.safetensors"])
    folder = Path(scratch)
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "smollm3")
    add_shape(writer, config)
    add_tokenizer(writer, folder)
    for shard in sorted(folder.glob("*.safetensors")):
        add_weights(writer, config, shard)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
