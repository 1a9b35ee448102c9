"""Work that is shared among threads: interrupts, running without the GIL, and how many cores there are."""

import itertools
import math
import signal
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import warpfold as wf
from warpfold.backends import spread, threads
from warpfold.backends.cgroups import cpu_quota
from warpfold.backends.cpu import running
from warpfold.jit import library

from tests.backends.test_process import run_script

needs_signals = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")


def interrupt_at(bytecode):
    """A trace function that raises before this many bytecodes of `threads.py` have run."""
    counter = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename != threads.__file__:
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == bytecode:
            raise KeyboardInterrupt
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 looks for this when tracing starts
    return trace


def test_wherever_an_interrupt_lands_no_thread_is_left_working():
    caller, working = threading.get_ident(), set()

    def work(part):
        working.add(part)
        time.sleep(0.0005 if threading.get_ident() == caller else 0.003)
        working.remove(part)

    for bytecode in itertools.count():
        sys.settrace(interrupt_at(bytecode))
        try:
            spread(work, 3, 3)
        except KeyboardInterrupt:
            assert not working
        else:
            break
        finally:
            sys.settrace(None)
    assert bytecode > 100
    meeting = threading.Barrier(3, timeout=30)
    spread(lambda _: meeting.wait(), 3, 3)  # the pool still works


@needs_signals
def test_a_thread_keeps_its_arrays_alive_when_a_second_interrupt_ends_the_wait(monkeypatch):
    augment, images = wf.Compose([wf.HorizontalFlip(p=1)]), np.ones((8, 16, 16, 3), np.uint8)
    for _ in range(8):
        augment.batch(image=images, threads=2)
    derived, caller, source = library.current().derived, threading.get_ident(), weakref.ref(images)
    native = derived[running.run_jobs]
    started, abandoned, finished = (threading.Event() for _ in range(3))
    alive, waiting = [], [True]

    def interrupt(*_):
        if waiting:
            raise KeyboardInterrupt

    def late_on_the_helper(*arguments):
        if threading.get_ident() == caller:
            assert started.wait(30)
            return
        started.set()
        while not abandoned.wait(0.05):
            signal.pthread_kill(caller, signal.SIGINT)
        alive.append(source() is not None)
        if alive[0]:
            native(*arguments)
        finished.set()

    monkeypatch.setitem(derived, running.run_jobs, late_on_the_helper)
    handler = signal.signal(signal.SIGINT, interrupt)
    try:
        try:
            augment.batch(image=images, threads=2)
        except KeyboardInterrupt:
            waiting.clear()
        del images
        abandoned.set()
        assert finished.wait(30)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not waiting and alive == [True]


@pytest.mark.slow
@needs_signals
def test_a_storm_of_caught_interrupts():
    run_script("""
import random, signal, numpy as np, warpfold as wf
images = np.random.default_rng(0).integers(0, 256, (8, 1024, 1024, 3), np.uint8)
augment = wf.Compose([wf.Rotate(p=1), wf.Normalize()])
for _ in range(12):
    expected = augment.batch(image=images, keys=range(8), threads=3)["image"]
armed = False
def interrupt(*_):
    if armed:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
for _ in range(400):
    signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.05), random.choice([0, 0.001, 0.005]))
    try:
        armed = True
        while True:
            augment.batch(image=images.copy(), threads=3)
    except KeyboardInterrupt:
        armed = False
signal.setitimer(signal.ITIMER_REAL, 0)
assert np.array_equal(augment.batch(image=images, keys=range(8), threads=3)["image"], expected)
""")


def test_an_interrupt_is_not_lost_behind_another_error():
    meeting = threading.Barrier(2, timeout=30)

    def work(part):
        meeting.wait()
        raise KeyboardInterrupt if part.start else ValueError

    with pytest.raises(KeyboardInterrupt):
        spread(work, 2, 2)


def test_an_idle_thread_holds_no_pixels():
    meeting, pixels = threading.Barrier(2, timeout=30), np.zeros(9)
    reference = weakref.ref(pixels)
    spread(lambda _, held=pixels: meeting.wait(), 2, 2)
    del pixels
    assert reference() is None


def test_each_part_runs_once():
    """This can fail only without the GIL, where tests/test_install.py runs it too."""
    for _ in range(30):
        done = []
        spread(done.extend, 20_000, 4)
        assert sorted(done) == list(range(20_000))


def test_a_thread_may_share_work_after_the_main_thread_has_ended():
    printed = run_script("""
import threading, numpy, warpfold as wf
def work():
    print(len(wf.Compose([]).batch(image=numpy.ones((4, 9, 9), "uint8"), threads=2)["image"]))
work()
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
""")
    assert printed.split() == ["4", "4"]


def version_1(folder, allowed):
    return {f"{folder}/cpu.cfs_quota_us": allowed, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 2.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/job/step", {"job/cpu.max": "200000 100000", "job/step/cpu.max": "max 100000"}, 2),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/1f2e\n0::/", version_1("cpu", 150000), 1.5),
        ("4:cpuacct,cpu:/job:7", version_1("cpu", -1) | version_1("cpu/job:7", 300000), 3),
        ("4:cpu:/", version_1("cpu", -1), math.inf),
        (None, {}, math.inf),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="a group's name has a colon")
def test_quotas_of_control_groups(tmp_path, memberships, files, cores):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    if memberships:
        contents["proc/self/cgroup"] = memberships
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(tmp_path) == cores
