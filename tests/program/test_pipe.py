import os
import pty
import signal
import subprocess
import time

import pytest

from harness import PROGRAM, Process, Redis


def pipe(*arguments, data=b""):
    start = time.monotonic()
    result = subprocess.run(
        [PROGRAM, "pipe", *arguments], input=data, capture_output=True, timeout=60
    )
    return result, time.monotonic() - start


def start(keep, *arguments):
    return keep(
        Process(
            PROGRAM, "pipe", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
    )


def test_lines_pass_unchanged_and_no_faster_than_asked():
    data = b"a\r\n\n\0\xff\n" + b"x" * 3_000_000 + b"\n" + b"line\n" * 20 + b"no newline"
    result, seconds = pipe("50/s burst 5", data=data)
    assert (result.returncode, result.stdout, result.stderr) == (0, data, b"")
    assert seconds > 0.399


@pytest.mark.parametrize(
    "policy, least",
    [
        ("10MB/s", 0.297),
        ("10MB/s burst 1MB", 0.199),
        ("1MB/100ms sliding-log", 0.199),
        ("unlimited", 0),
    ],
)
def test_bytes_pass_unchanged_and_no_faster_than_asked(policy, least):
    data = os.urandom(3_000_000)
    result, seconds = pipe(policy, data=data)
    assert result.stdout == data and seconds > least


def test_the_burst_is_flushed_the_producer_is_held_and_a_closed_output_ends_it(keep):
    process = start(keep, "1/h burst 3")
    process.child.stdin.write(b"1\n2\n3\n4\n")
    assert process.child.stdout.read(100) == b"1\n2\n3\n"
    os.set_blocking(process.child.stdin.fileno(), False)
    accepted = 0
    for _ in range(20):
        accepted += process.child.stdin.write(b"more\n" * 100_000) or 0
        time.sleep(0.01)
    assert accepted < 1_500_000
    process.child.stdout.close()
    assert process.child.wait(30) == 0 and process.log() == ""


def test_sample_drops_whole_lines_and_reports_them(keep):
    result, _ = pipe("1/h burst 2", "--sample", data=b"1\n2\n" + b"x" * 600_000 + b"\n4")
    assert (result.stdout, result.stderr) == (b"1\n2\n", b"dripgate: dropped 2 of 4 lines\n")
    process = start(keep, "1/h", "--sample")
    process.child.stdin.write(b"1\n2\n")
    process.child.stdout.read(2)
    process.child.terminate()
    assert process.child.wait(30) == -signal.SIGTERM and "dropped 1 of 2" in process.log()


def test_progress_shows_on_a_terminal(tmp_path):
    (tmp_path / "input").write_bytes(bytes(700_000))
    terminal, its_end = pty.openpty()
    with open(tmp_path / "input") as source:
        subprocess.run(
            [PROGRAM, "pipe", "1MB/s"],
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=its_end,
            check=True,
        )
    shown = os.read(terminal, 4096).decode()
    assert "B/s, 0:00:0" in shown and " left" in shown and "700.0 kB" in shown


@pytest.mark.parametrize("closed", ["<&-", ">&-"])
def test_a_closed_descriptor_is_an_error(closed):
    assert (
        subprocess.run(f"exec {PROGRAM} pipe 1/s {closed}", shell=True, timeout=30).returncode == 2
    )


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [PROGRAM, "pipe", "1/s"], input=b"a\n", stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and b"cannot write" in result.stderr


@pytest.mark.parametrize(
    "arguments", [[], ["10"], ["0/s"], ["1MB/s", "--sample"], ["1/s", "--key", "a"]]
)
def test_wrong_usage_is_exit_2(arguments):
    assert pipe(*arguments)[0].returncode == 2


def test_pipes_share_a_limit_through_the_store(keep):
    shared = "--store", keep(Redis()).url, "--key", "k"
    outputs = [pipe("3/h burst 3", "--sample", *shared, data=b"1\n2\n")[0].stdout for _ in range(2)]
    assert outputs == [b"1\n2\n", b"1\n"]
    result, seconds = pipe("1MB/s", *shared, data=bytes(300_000))
    assert len(result.stdout) == 300_000 and seconds > 0.295
