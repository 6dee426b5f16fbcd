"""Writes stubs of other projects' message packages: python stub_messages.py DIRECTORY

Two projects name their package audio_common_msgs. One stub replaces both, so the types nested in
AudioStamped are renamed. Their fields, which are all that the node reads, are unchanged.
"""

import re
import sys
from pathlib import Path

HEADER = "std_msgs/Header header"
PACKAGES = {
    "audio_common_msgs": {
        "AudioData": "uint8[] data",
        "AudioDataStamped": f"{HEADER}, AudioData audio",
        "AudioInfo": "uint8 channels, uint32 sample_rate, string sample_format, uint32 bitrate, "
        "string coding_format",
        "AudioStamped": f"{HEADER}, Audio audio",
        "Audio": "Samples audio_data, Format info",
        "Samples": "float32[] float32_data, int32[] int32_data, int16[] int16_data, "
        "int8[] int8_data, uint8[] uint8_data",
        "Format": "int32 format, int32 channels, int32 rate, int32 chunk",
    },
    "naoqi_bridge_msgs": {
        "AudioBuffer": f"{HEADER}, uint16 frequency, uint8[] channel_map, int16[] data"
    },
    "hri_msgs": {"IdsList": f"{HEADER}, string[] ids"},
}


def write_packages(output_directory):
    template = Path(__file__).parents[2] / "ros" / "yeanay_msgs"
    for package, messages in PACKAGES.items():
        files = {f"msg/{name}.msg": fields.replace(", ", "\n") for name, fields in messages.items()}
        cmake = re.sub(
            r"msg/.*\n.*srv/.*", " ".join(files), (template / "CMakeLists.txt").read_text()
        )
        files |= {"CMakeLists.txt": cmake, "package.xml": (template / "package.xml").read_text()}
        (output_directory / package / "msg").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            path, contents = output_directory / package / name, text.replace("yeanay_msgs", package)
            if not path.exists() or path.read_text() != contents:  # a rewrite triggers a rebuild
                path.write_text(contents)


if __name__ == "__main__":
    write_packages(Path(sys.argv[1]))
