"""A user's own building, from a ROS occupancy map."""

from sim_train.world.maps.offices import MapOffices

__all__ = ["MapOffices"]
