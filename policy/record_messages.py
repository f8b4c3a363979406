"""The topics of a recording and their ROS 2 message definitions, which every file carries within itself."""

import re

FULL_SIZE = ("/camera/full/rgb/compressed", "/camera/full/depth/compressed")
GOAL = "/policy/input/goal"
TOPICS = {
    GOAL: "sensor_msgs/Image",
    "/policy/input/rgb": "sensor_msgs/Image",
    "/policy/input/nearness": "sensor_msgs/Image",
    "/policy/decision": "turtleseek_msgs/Decision",
    "/camera/depth": "sensor_msgs/Image",
    "/cmd_vel": "geometry_msgs/Twist",
    "/odom": "nav_msgs/Odometry",
    "/events": "std_msgs/String",
    **dict.fromkeys(FULL_SIZE, "sensor_msgs/CompressedImage"),
}

_FIELDS = {
    "builtin_interfaces/Time": "int32 sec, uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    "std_msgs/String": "string data",
    "sensor_msgs/Image": "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, "
    "uint32 step, uint8[] data",
    "sensor_msgs/CompressedImage": "std_msgs/Header header, string format, uint8[] data",
    "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/Point": "float64 x, float64 y, float64 z",
    "geometry_msgs/Quaternion": "float64 x, float64 y, float64 z, float64 w",
    "geometry_msgs/Pose": "geometry_msgs/Point position, geometry_msgs/Quaternion orientation",
    "geometry_msgs/PoseWithCovariance": "geometry_msgs/Pose pose, float64[36] covariance",
    "geometry_msgs/Twist": "geometry_msgs/Vector3 linear, geometry_msgs/Vector3 angular",
    "geometry_msgs/TwistWithCovariance": "geometry_msgs/Twist twist, float64[36] covariance",
    "nav_msgs/Odometry": "std_msgs/Header header, string child_frame_id, geometry_msgs/PoseWithCovariance pose, "
    "geometry_msgs/TwistWithCovariance twist",
    "turtleseek_msgs/Decision": "std_msgs/Header header, float32[] motion, float32[] q, int32 action, "
    "float64 found_logit, bool found, geometry_msgs/Twist chosen",
}


def schema(message_type: str) -> tuple[str, str]:
    """A type's full name, and its definition followed by those of the types within it, as rosbag2 writes them."""
    types = [message_type]
    for name in types:
        types += [inner for inner in dict.fromkeys(re.findall(r"\w+/\w+", _FIELDS[name])) if inner not in types]
    first, *others = (_FIELDS[name].replace(", ", "\n") + "\n" for name in types)
    rest = "".join(f"{'=' * 80}\nMSG: {name}\n{fields}" for name, fields in zip(types[1:], others, strict=True))
    return message_type.replace("/", "/msg/"), first + rest
