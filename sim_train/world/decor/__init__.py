"""One building's surfaces and light, laid over generated offices."""

from sim_train.world.decor.dressing import decorated

__all__ = ["decorated"]
