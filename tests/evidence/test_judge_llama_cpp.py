"""A judge on a real llama.cpp server. The test needs ``llama-server`` on the PATH."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image
from sklearn.datasets import load_sample_image

from structscore import Judge

gguf = pytest.importorskip("gguf")
pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp"),
]

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def write_gguf(path, architecture, settings, weights):
    """Write a file for llama.cpp, so that the server runs the very weights of the local judge."""
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    add = {int: writer.add_uint32, float: writer.add_float32, bool: writer.add_bool}
    add |= {str: writer.add_string, list: writer.add_array}
    for key, value in settings.items():
        add[type(value)](key, value)
    names = gguf.get_tensor_name_map(architecture, 64)
    for name, weight in weights.items():
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def convert(folder):
    """Return the GGUF files of the language model and of the vision tower."""
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file
    from transformers import AutoProcessor

    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    config, vocabulary = (
        json.loads((source / name).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    text, vision = config["text_config"], config["vision_config"]
    processor, weights = (
        AutoProcessor.from_pretrained(source),
        load_file(source / "model.safetensors"),
    )
    tower = {n: weights.pop(n) for n in list(weights) if "vision" in n or "connector" in n}
    decoder = {name.replace("text_model.", ""): weight for name, weight in weights.items()}
    for name, weight in decoder.items():
        # llama.cpp rotates neighbouring channels, where transformers pairs the halves of a head.
        if "q_proj" in name or "k_proj" in name:
            halves = weight.unflatten(0, (-1, 2, text["head_dim"] // 2))
            decoder[name] = halves.transpose(1, 2).flatten(0, 2)
    tokens = processor.tokenizer.convert_ids_to_tokens(list(range(text["vocab_size"])))
    controls = {token["content"] for token in vocabulary["added_tokens"]}
    merges = [m if isinstance(m, str) else " ".join(m) for m in vocabulary["model"]["merges"]]
    decoder_settings = {
        "llama.context_length": text["max_position_embeddings"],
        "llama.embedding_length": text["hidden_size"],
        "llama.feed_forward_length": text["intermediate_size"],
        "llama.block_count": text["num_hidden_layers"],
        "llama.attention.head_count": text["num_attention_heads"],
        "llama.attention.head_count_kv": text["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": text["rms_norm_eps"],
        "llama.rope.freq_base": float(text["rope_theta"]),
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [3 if token in controls else 1 for token in tokens],
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": processor.tokenizer.bos_token_id,
        "tokenizer.ggml.eos_token_id": processor.tokenizer.eos_token_id,
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": processor.chat_template,
    }
    tower_settings = {
        "clip.has_vision_encoder": True,
        "clip.projector_type": "idefics3",
        "clip.use_gelu": True,
        "clip.vision.image_size": vision["image_size"],
        "clip.vision.patch_size": vision["patch_size"],
        "clip.vision.embedding_length": vision["hidden_size"],
        "clip.vision.feed_forward_length": vision["intermediate_size"],
        "clip.vision.block_count": vision["num_hidden_layers"],
        "clip.vision.attention.head_count": vision["num_attention_heads"],
        "clip.vision.attention.layer_norm_epsilon": vision["layer_norm_eps"],
        "clip.vision.projection_dim": text["hidden_size"],
        "clip.vision.projector.scale_factor": config["scale_factor"],
        "clip.vision.image_mean": [0.5] * 3,
        "clip.vision.image_std": [0.5] * 3,
    }
    return (
        write_gguf(folder / "model.gguf", gguf.MODEL_ARCH.LLAMA, decoder_settings, decoder),
        write_gguf(folder / "tower.gguf", gguf.MODEL_ARCH.MMPROJ, tower_settings, tower),
    )


def is_ready(url):
    with requests.Session() as session, suppress(requests.ConnectionError):
        session.trust_env = False
        return session.get(f"{url}/health").ok
    return False


@pytest.fixture
def server(tmp_path):
    (model, tower), log = convert(tmp_path), tmp_path / "server.log"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", ["llama-server", "-m", model, "--mmproj", tower]
    command += f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 1024 --parallel 1".split()
    command += ["--flash-attn", "off", "--no-warmup"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + 180
            while not is_ready(url):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"{url}/v1"
        finally:
            process.kill()


def test_a_served_model_answers_as_it_does_on_this_machine(server):
    image = Image.fromarray(load_sample_image("flower.jpg")).resize((512, 512))
    questions = [f"Is there a {thing} in the image?" for thing in ("flower", "dog", "plant", "car")]
    served = Judge("smolvlm", base_url=server, cache=False)(image, questions)
    local = Judge(MODEL, device="cpu", precision="float32", cache=False)(image, questions)
    assert served[0] > 0 > max(served[1], served[3])
    # llama.cpp puts other white space around the image, which moves all the answers together.
    np.testing.assert_allclose(served - served.mean(), local - local.mean(), atol=1)
