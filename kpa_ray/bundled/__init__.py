"""Package data: trained models and the sample."""

from pathlib import Path

_HERE = Path(__file__).parent

SAMPLE = _HERE / "sample"
MODELS = {name: _HERE / name for name in ("default", "fast")}
