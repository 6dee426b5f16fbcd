from setuptools import setup

setup(
    name="yeanay_ros",
    version="0.3.0",
    packages=["yeanay_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/yeanay_ros"]),
        ("share/yeanay_ros", ["package.xml"]),
        ("share/yeanay_ros/config", ["config/yeanay.yaml"]),
        ("share/yeanay_ros/launch", ["launch/yeanay.launch.py"]),
    ],
    entry_points={"console_scripts": ["listen = yeanay_ros.node:main"]},
)
