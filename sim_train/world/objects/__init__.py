"""Generated objects that stand in an office in place of its pyramids. One is sought, and a photo says which."""

from sim_train.world.objects.stock import Stocked

__all__ = ["Stocked"]
