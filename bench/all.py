"""Runs every timing benchmark in sequence, with the baselines: python bench/all.py

It needs an idle Linux machine with two cores, and about an hour. The ROS 2 node is included
as in interfaces.py.
"""

import os
import subprocess
import sys
from pathlib import Path

from interfaces import ROS_VENV, run_in_ros
from shared import DATA

RUNS = (
    (["speed.py"], ""),
    (["speed.py", "--ours"], "avx2"),
    (["speed.py", "--ours"], "baseline"),
    (["realtime.py"], ""),
    (["latency.py"], ""),
    (["barge_in.py", "timing"], ""),
    (["transcription.py"], ""),
    (["learning.py", "overhead"], ""),
    (["command_line.py"], ""),
    (["commands.py"], ""),
    (["interfaces.py"], ""),
    (["arm.py"], ""),
    (["studies.py", "fitting"], ""),
    (["studies.py", "folds", DATA], ""),
    (["asr.py", "--sizes", "base", "--stride", "20"], ""),
)

if __name__ == "__main__":
    for (script, *arguments), kernels in RUNS:
        print("\n##", script, *arguments, kernels, flush=True)
        command = [sys.executable, Path(__file__).parent / script, *arguments]
        subprocess.run(command, env=os.environ | {"YEANAY_KERNELS": kernels}, check=True)
    print("\n## ros.py", flush=True)
    print(run_in_ros() if ROS_VENV else "Not run: install tests/ros2/requirements.txt")
