"""Does what `ros2 launch yeanay_ros yeanay.launch.py NAME:=VALUE ...` does, with fewer packages."""

import signal
import sys

from ament_index_python import get_package_share_path
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

from launch import LaunchDescription, LaunchService

path = get_package_share_path("yeanay_ros") / "launch" / "yeanay.launch.py"
arguments = [tuple(argument.split(":=")) for argument in sys.argv[1:]]
include_action = IncludeLaunchDescription(
    PythonLaunchDescriptionSource(str(path)), launch_arguments=arguments
)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it by default
service = LaunchService(noninteractive=True)  # so that it forwards SIGINT to the node
service.include_launch_description(LaunchDescription([include_action]))
sys.exit(service.run())
