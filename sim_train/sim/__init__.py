"""The robot in an office: motion, sensor, guard, judge and rewards."""
