cmake_minimum_required(VERSION 3.18...4.1)
project(yeanay_msgs)

find_package(ament_cmake REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Credit.msg msg/Feedback.msg msg/Outcome.msg msg/RobotAction.msg msg/Stop.msg
  srv/Expect.srv srv/Forget.srv srv/Save.srv srv/Teach.srv
  DEPENDENCIES builtin_interfaces std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
