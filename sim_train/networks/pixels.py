"""How whole-number pixels enter a network."""

import torch
from torch import Tensor

PIXEL_SCALE = 1 / 128


def working_dtype(pictures: Tensor) -> torch.dtype:
    """Converting straight to the type that autocast would choose saves a pass over the pixels."""
    device = pictures.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
