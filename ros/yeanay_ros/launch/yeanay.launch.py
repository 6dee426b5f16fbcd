"""Starts the node with a parameter file. Launch arguments take precedence over it."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

OVERRIDES = {
    "topic": "Audio topic, such as /audio/audio; by default the microphone",
    "playback_topic": "Audio topic that the loudspeaker plays, whose echo is cancelled",
    "record": "New directory in which to record the run; by default nothing is recorded",
    "model": "Model file; by default the bundled model",
    "transcriber": "Whisper checkpoint, as a hub name or a directory; by default none",
    "use_sim_time": "true to use simulated time from /clock",
}


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("yeanay_ros"), "config", "yeanay.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=defaults),
            DeclareLaunchArgument("namespace", default_value=""),
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in OVERRIDES.items()
            ),
            OpaqueFunction(function=_create_node),
        ]
    )


def _create_node(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    overrides = {name: arguments[name] for name in OVERRIDES if arguments[name]}
    if "use_sim_time" in overrides:
        overrides["use_sim_time"] = overrides["use_sim_time"].lower() == "true"
    return [
        Node(
            package="yeanay_ros",
            executable="listen",
            namespace=arguments["namespace"],
            parameters=[arguments["params_file"], overrides],
            output="screen",
        )
    ]
