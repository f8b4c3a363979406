"""The TurtleBot 2's dimensions, in metres. The origin is on the floor under the axle: x forward, y left, z up."""

RADIUS_M = 0.177
HEIGHT_M = 0.41
CLIMBS_M = 0.012
BUMPER_TOP_M = 0.09
CAMERA_X_M = -0.087
CAMERA_HEIGHT_M = 0.297
CAMERA_FOV_DEG = 61.7  # across the colour picture, to which depth is registered
