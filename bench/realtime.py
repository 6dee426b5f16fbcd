"""Builds and runs realtime.cpp: push times, throughput, memory and latency, or a soak test.

Requires Linux, CMake, and the system's Eigen and nlohmann/json.
"""

import argparse
import os
import subprocess
import sys

from shared import ROOT, export_transcriber

BUILD = ROOT / "build" / "realtime"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--soak", type=float, metavar="HOURS", help="run each soak test on HOURS hours of audio"
    )
    soak_hours = parser.parse_args().soak
    for command in (
        ["cmake", "-S", ROOT, "-B", BUILD, "-DYEANAY_BENCH=ON"],
        ["cmake", "--build", BUILD, "--target", "yeanay_realtime", "--parallel", "2"],
        [sys.executable, ROOT / "cpp" / "tests" / "fixtures.py", BUILD / "fixtures"],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    arguments = [str(soak_hours), export_transcriber()] if soak_hours else []
    subprocess.run(
        [BUILD / "cpp" / "tests" / "yeanay_realtime", *arguments],
        env=os.environ | {"YEANAY_FIXTURES": str(BUILD / "fixtures")},
        check=True,
    )


if __name__ == "__main__":
    main()
