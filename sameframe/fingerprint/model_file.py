"""Where the model is and what it is called, without the cost of loading it."""

import hashlib
from pathlib import Path

from sameframe.schemas.errors import InputError

BUILT_IN_MODEL = Path(__file__).with_name("model.onnx")


def model_name(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    except OSError as error:
        raise InputError(f"cannot read the model {file}: {error.strerror}") from None
