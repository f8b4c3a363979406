"""The sizes of a network. Free of torch, so that a policy's origin can be read without it."""

from typing import Annotated, Literal

from msgspec import Meta

from policy.settings_file import Settings

Width = Annotated[int, Meta(ge=4, le=2048)]
Patch = Literal[4, 8, 16]


class NetworkSettings(Settings, frozen=True):
    depth: bool = True  # false: the network sees colour alone, though the guard still uses depth
    channels: tuple[Width, Width, Width] = (32, 64, 64)
    embedding: Width = 256
    memory: Width = 320
    hidden: Width = 256
    claim_hidden: Width = 64
    head: Literal["discrete", "continuous"] = "discrete"  # one of the nine actions, or any speeds within their limits
    patch: Patch = 4  # the first convolution's kernel and stride, in pixels
    goal: bool = False  # true: it takes a picture of the target, and trains among generated objects
    matcher: Width = 96  # channels of the encoder that the goal picture and the camera's share
    # With a goal, added to the claim's logit: an object may look so like another that one is never 95% sure.
    boldness: Annotated[float, Meta(ge=-10, le=10)] = 1.5

    def __post_init__(self) -> None:
        if self.goal and self.patch != 4:
            raise ValueError("a network with a goal picture needs patch = 4")
