"""Regenerates the media files of the robot demos: python docs/make_media.py

They are the C++ example's clips, the voice of the studio's robot and the README's animation. This
needs the extra [test], espeak-ng and Chromium.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from yeanay.learning.trainer import load_default_clips

ROOT = Path(__file__).parents[1]
ANIMATION_MOVES = 70
FRAME_MILLISECONDS = 200
LAST_FRAME_MILLISECONDS = 2500
# Replaces the timer of the page's simulation loop, so that each frame is the same time apart.
MANUAL_TIMER_SCRIPT = "window.setTimeout = (callback) => { window.resumeSimulation = callback; };"


def write_trainer_clips() -> None:
    """Writes raw 16-bit samples at 16 kHz."""
    for name, reward in (("praise", 1), ("correction", -1)):
        samples = load_default_clips()[reward][0]
        np.round(32767 * samples).astype("<i2").tofile(ROOT / "examples" / f"{name}.pcm")


def write_robot_voice() -> None:
    (directory := ROOT / "python/yeanay/studio/page/voice").mkdir(exist_ok=True)
    for direction in ("left", "down", "right", "up"):
        command = ["espeak-ng", "--stdout", "-z", "-v", "en-us", "-p", "70", f"Going {direction}"]
        wav_bytes = subprocess.run(command, capture_output=True, check=True).stdout
        samples, sample_rate = soundfile.read(io.BytesIO(wav_bytes))
        soundfile.write(directory / f"{direction}.mp3", samples / 2, sample_rate)


def capture_frames(url: str) -> list[Image.Image]:
    """Returns one screenshot of the studio's Train page per move, with the synthetic trainer."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 860, "height": 800}, reduced_motion="reduce")
        page.goto(url + "#train")
        page.get_by_label("Who gives the feedback").select_option("synthetic")
        page.evaluate(MANUAL_TIMER_SCRIPT)
        page.get_by_role("button", name="Start training").click()
        frames = []
        while len(frames) < ANIMATION_MOVES:
            page.evaluate("""async () => {
                const getStatus = () => document.querySelector("#train-status").textContent;
                for (const status = getStatus(); status === getStatus(); ) {
                  window.resumeSimulation?.();
                  await new Promise(requestAnimationFrame);
                }
            }""")
            frames.append(Image.open(io.BytesIO(page.locator("#train-view").screenshot())))
        expect(page.get_by_role("alert")).to_be_empty()
        return frames


def write_animation() -> None:
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "yeanay", "studio", "--no-browser", "-o", directory]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                frames = capture_frames(server.stdout.readline().strip())
            finally:
                server.terminate()
    palette = frames[-1].convert("RGB").quantize(32, Image.Quantize.FASTOCTREE)
    frames = [f.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE) for f in frames]
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_FRAME_MILLISECONDS]
    frames[0].save(
        ROOT / "docs/learning.gif",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
    )


if __name__ == "__main__":
    write_trainer_clips()
    write_robot_voice()
    write_animation()
