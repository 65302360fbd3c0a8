"""What macOS and Windows do otherwise, acted out here."""

import subprocess
import sys

from sameframe.demo.scenes import scene

UNGUARDED = """
import multiprocessing, sys, sameframe
multiprocessing.set_start_method("spawn")
print("started", flush=True)
with sameframe.Library("data") as library:
    uploads = [{"video_id": str(n), "thumbnail_url": "a.jpg"} for n in range(30)]
    print(library.ingest(uploads)[-1].duplicate_of)
"""
WITHOUT_HANDLERS = """
import asyncio, signal
from sameframe.cli.services import on_stop_signal

async def main():
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler = asyncio.AbstractEventLoop().add_signal_handler
    on_stop_signal(stop.set)
    signal.raise_signal(signal.SIGTERM)
    await stop.wait()
    print("stopped in order")

asyncio.run(main())
"""


def output_of(script, folder):
    (folder / "script.py").write_text(script)
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    return done.stdout + done.stderr


def test_a_script_needs_no_main_guard(tmp_path):
    scene(1).save(tmp_path / "a.jpg")
    assert output_of(UNGUARDED, tmp_path) == "started\n0\n"


def test_a_stop_is_heard_by_a_loop_without_signal_handlers(tmp_path):
    assert output_of(WITHOUT_HANDLERS, tmp_path) == "stopped in order\n"
