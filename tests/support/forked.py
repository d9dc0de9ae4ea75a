"""Starts xdist's workers quickly, by forking them from a process that has already imported the libraries.

A worker is still a process of its own, with its own folder and environment, so it can crash or be killed. A new
interpreter would spend most of its life on imports. A test of what gets imported must not use this module.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
from multiprocessing.reduction import DupFd
from pathlib import Path

from execnet.gateway_base import Popen2IO
from execnet.gateway_io import popen_bootstrapline


class Python:
    """Like `subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE)`."""

    def __init__(self, code, cwd, environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["forked_imports"])
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        streams = [_Descriptor(number) for number in (their_input, their_output, 2)]
        self._process = context.Process(target=_run, args=(code, cwd, dict(environment), streams), daemon=True)
        self._process.start()
        os.close(their_input)
        os.close(their_output)
        self.stdin, self.stdout = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")

    def poll(self):
        return self._process.exitcode

    def close(self):
        self.stdin.close()
        self.stdout.close()

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def kill(self):
        self._process.kill()


class Worker(Popen2IO):
    """Takes the place of execnet's `Popen2IOMaster`, through which xdist starts a local worker."""

    def __init__(self, command, execmodel):
        process = Python(popen_bootstrapline, Path.cwd(), os.environ)
        self.wait, self.kill = process.wait, process.kill
        super().__init__(process.stdin, process.stdout, execmodel)


def stop():
    """Wait for the fork server to end. Otherwise `time make test` would leave out the workers' CPU time."""
    multiprocessing.forkserver._forkserver._stop()


class _Descriptor:
    """A file descriptor that is sent to the new process."""

    def __init__(self, number):
        self.number = number

    def __reduce__(self):
        return _receive, (DupFd(self.number),)


def _receive(sent):
    return sent.detach()


def _run(code, cwd, environment, streams):
    for standard, received in enumerate(streams):
        os.dup2(received, standard)
        os.close(received)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  (multiprocessing has replaced it)
    sys.argv = ["-c"]
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    exec(code, {"__name__": "__main__"})
