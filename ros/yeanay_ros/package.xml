<?xml version="1.0"?>
<package format="3">
  <name>yeanay_ros</name>
  <version>0.3.0</version>
  <description>A node that turns spoken feedback into a reward. It needs the Python package yeanay.</description>
  <maintainer email="yeanay@example.invalid">The yeanay authors</maintainer>
  <license>MIT</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>yeanay_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
