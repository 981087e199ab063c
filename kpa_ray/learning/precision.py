"""The number format for training on a device."""

import torch

from kpa_ray.matchers.backends.linear import cpu_has_bf16

NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}


def training_dtype(device: torch.device, wanted: str) -> torch.dtype:
    if wanted != "auto":
        return next(dtype for dtype, name in NAMES.items() if name == wanted)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if cpu_has_bf16() else torch.float32
