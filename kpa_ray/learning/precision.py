"""The number format for training on a device."""

import torch

NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}

# Without one of these, bf16 is emulated, and several times slower than fp32.
_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")


def training_dtype(device: torch.device, wanted: str) -> torch.dtype:
    if wanted != "auto":
        return next(dtype for dtype, name in NAMES.items() if name == wanted)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    capabilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if any(map(capabilities.get, _BF16_INSTRUCTIONS)) else torch.float32
