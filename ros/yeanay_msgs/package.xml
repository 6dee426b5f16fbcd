<?xml version="1.0"?>
<package format="3">
  <name>yeanay_msgs</name>
  <version>0.3.0</version>
  <description>The messages and services of yeanay_ros: spoken feedback as a reward</description>
  <maintainer email="yeanay@example.invalid">The yeanay authors</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>builtin_interfaces</depend>
  <depend>std_msgs</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
