"""What people would run instead. Each gets sorted batches, so that it pads little."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from scipy.special import expit

from benchmarks.speed.work import Result, Work
from kpa_ray.corpus.text.normal_form import normalise

Pairs = Sequence[tuple[str, str]]
Peer = Callable[[Pairs], np.ndarray]

_WINDOW = 256
# The quickest of these on a few inputs is the one that is timed.
_BATCH_SIZES = 8, 32
_TRIAL_INPUTS = 64
_INPUTS = ["input_ids", "attention_mask"]


def export_onnx(folder: Path) -> None:
    """Writes fp32.onnx and int8.onnx, with ONNX Runtime's own fusions of attention and the rest."""
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, attn_implementation="eager"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    example = tokenizer(["a b c", "d"], ["e", "f"], padding=True, return_tensors="pt")
    torch.onnx.export(
        network.eval(),
        tuple(example[name] for name in _INPUTS),
        folder / "plain.onnx",
        input_names=_INPUTS,
        dynamic_axes={name: {0: "batch", 1: "length"} for name in _INPUTS},
        dynamo=False,
    )
    sizes = network.config.num_attention_heads, network.config.hidden_size
    fused = optimize_model(str(folder / "plain.onnx"), "bert", *sizes)
    fused.save_model_to_file(str(folder / "fp32.onnx"))
    quantize_dynamic(
        folder / "fp32.onnx",
        folder / "int8.onnx",
        per_channel=True,
        # Without VNNI, products of full-range weights overflow.
        reduce_range=not torch.cpu.get_capabilities().get("avx512_vnni"),
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": 1},
    )


def cross_encoder(runtime: str, dtype: str, folder: Path, work: Work) -> Result:
    pairing = work.pairing()
    entries = [
        (pairing.arguments[row], pairing.key_points[column])
        for block in pairing.blocks
        for row in block.arguments
        for column in block.key_points
    ]
    pairs = [(normalise(first.text), normalise(second.text)) for first, second in entries]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if runtime == "sentence-transformers":
        score = _sentence_transformers(folder, dtype)
    else:
        run = (
            _onnx_runtime(folder, dtype) if runtime == "ONNX Runtime" else _openvino(folder, dtype)
        )
        score = _quickest([partial(_in_batches, run, tokenizer, n) for n in _BATCH_SIZES], pairs)
    score(pairs[:8])
    start = time.perf_counter()
    values = score(pairs)
    seconds = time.perf_counter() - start
    result = Result(seconds, _operations(folder, _tokenised(tokenizer, pairs)["input_ids"]))
    for (first, second), value in zip(entries, values.tolist(), strict=True):
        result.scores.setdefault(first.id, {})[second.id] = value
    return result


def bi_encoder(dtype: str, folder: Path, work: Work) -> Result:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), model_kwargs={"dtype": dtype})
    pairing = work.pairing()
    texts = [normalise(entry.text) for entry in (*pairing.arguments, *pairing.key_points)]
    encode = _quickest([partial(model.encode, batch_size=n) for n in (32, 128)], texts, 256)
    start = time.perf_counter()
    vectors = encode(texts)
    count = len(pairing.arguments)
    cosines = model.similarity(vectors[:count], vectors[count:]).tolist()
    seconds = time.perf_counter() - start
    result = Result(seconds, _operations(folder, model.tokenizer(texts)["input_ids"]))
    for block in pairing.blocks:
        for row in block.arguments:
            offered = {pairing.key_points[k].id: cosines[row][k] for k in block.key_points}
            result.scores[pairing.arguments[row].id] = offered
    return result


def _sentence_transformers(folder: Path, dtype: str) -> Peer:
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder), max_length=_WINDOW, model_kwargs={"dtype": dtype})
    return lambda pairs: model.predict(list(pairs))


def _onnx_runtime(folder: Path, dtype: str) -> Callable[[dict], np.ndarray]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    name = "int8" if dtype == "int8" else "fp32"
    session = onnxruntime.InferenceSession(folder / f"{name}.onnx", options)
    return lambda inputs: session.run(None, inputs)[0]


def _openvino(folder: Path, dtype: str) -> Callable[[dict], np.ndarray]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if dtype == "bfloat16" else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_HYPER_THREADING": True,
    }
    compiled = openvino.Core().compile_model(folder / "plain.onnx", "CPU", settings)
    return lambda inputs: compiled(inputs)[0]


def _tokenised(tokenizer: Any, pairs: Pairs) -> Any:
    return tokenizer(*map(list, zip(*pairs, strict=True)), truncation=True, max_length=_WINDOW)


def _in_batches(
    run: Callable[[dict], np.ndarray], tokenizer: Any, size: int, pairs: Pairs
) -> np.ndarray:
    ids = _tokenised(tokenizer, pairs)["input_ids"]
    order, logits = np.argsort(list(map(len, ids))), np.empty(len(ids))
    for start in range(0, len(ids), size):
        batch = order[start : start + size]
        padded = tokenizer.pad({"input_ids": [ids[at] for at in batch]}, return_tensors="np")
        logits[batch] = run({name: padded[name] for name in _INPUTS})[:, 0]
    return expit(logits)


def _quickest(ways: Sequence[Callable], inputs: Sequence, count: int = _TRIAL_INPUTS) -> Callable:
    """Tried on inputs of middling length, which are as alike as those of a sorted batch."""
    middle = sorted(inputs, key=lambda each: len(str(each)))[len(inputs) // 2 :][:count]

    def seconds(way: Callable) -> float:
        way(middle[:8])
        start = time.perf_counter()
        way(middle)
        return time.perf_counter() - start

    return min(ways, key=seconds)


def _operations(folder: Path, ids: Sequence[Sequence[int]]) -> float:
    config = transformers.AutoConfig.from_pretrained(folder)
    layer = 4 * config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size
    return 2 * layer * config.num_hidden_layers * sum(map(len, ids))
