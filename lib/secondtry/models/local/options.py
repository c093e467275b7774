"""The settings of an `hf:` model."""

import re
from dataclasses import dataclass

from secondtry.errors import SecondtryError, whole_number

PRECISIONS = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class Options:
    """None means: as suits the machine and the model. Only the first two change replies."""

    precision: str | None
    context_length: int | None
    device: str | None
    threads: int | None
    batch_size: int
    cache_gb: float | None

    def __post_init__(self) -> None:
        if self.precision not in (None, *PRECISIONS):
            raise SecondtryError(f"precision is {self.precision!r}: give one of {', '.join(PRECISIONS)}.")
        if self.device is not None and not re.fullmatch(r"cpu|mps|cuda(:\d+)?", str(self.device)):
            raise SecondtryError(f"device is {self.device!r}: give cpu, mps, cuda or cuda:N.")
        for name in ("context_length", "threads", "batch_size"):
            if (value := getattr(self, name)) is not None or name == "batch_size":
                whole_number(name, value)
        size = self.cache_gb
        if size is not None and (type(size) not in (int, float) or not 0 < size < float("inf")):
            raise SecondtryError(f"cache_gb is {size!r}: give a number above 0.")

    def chosen_device(self) -> str:
        import torch

        if self.device and self.device.startswith("cuda") and not torch.cuda.is_available():
            raise SecondtryError(f"device is {self.device}, but torch sees no GPU: give cpu, or none.")
        return self.device or ("cuda" if torch.cuda.is_available() else "cpu")

    def chosen_precision(self) -> str:
        return self.precision or ("bfloat16" if self.chosen_device().startswith("cuda") else "float32")
