"""Starts a command as a job-control shell would, acts on it, and prints what could be seen of it as JSON.

Its one argument is JSON: {"argv": [...], "streams": "pipe", "steps": [["await", "ready"], ...]}.
It works in the current folder, where the command says how far it is by making files.
"""

import fcntl
import json
import os
import signal
import struct
import sys
import termios
import threading
import time

request = json.loads(sys.argv[1])
os.setsid()
received = {}
readers = []
files = []
stops = []
modes = []
master = slave = None


def collect(name, descriptor, most_bytes=None):
    def read():
        try:
            while most_bytes is None or len(received[name]) < most_bytes:
                piece = os.read(descriptor, most_bytes or 65536)
                if not piece:
                    break
                received[name] += piece
        except OSError:
            pass  # A terminal ends with EIO.
        if most_bytes:
            os.close(descriptor)

    received[name] = bytearray()
    readers.append(threading.Thread(target=read))


def pipe(name, most_bytes=None):
    read_end, write_end = os.pipe()
    collect(name, read_end, most_bytes)
    return write_end


def file(name, flags=0, text=""):
    with open(name, "w") as earlier:
        earlier.write(text)
    files.append(name)
    return os.open(name, os.O_WRONLY | flags)


def resize(rows, columns):
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def terminal():
    global master, slave
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    resize(31, 97)
    collect("err", master)
    return slave


def closed_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    return write_end


def null():
    return os.open(os.devnull, os.O_RDWR)


out, err = {
    "files": lambda: (file("out"), file("err")),
    "shared file": lambda: [file("err")] * 2,
    "appended file": lambda: [file("err", os.O_APPEND, request.get("earlier", "earlier\n"))] * 2,
    "pipes": lambda: (pipe("out"), pipe("err")),
    "shared pipe": lambda: [pipe("err")] * 2,
    "terminal": lambda: [terminal()] * 2,
    "terminal for errors": lambda: (pipe("out"), terminal()),
    "/dev/null": lambda: [null()] * 2,
    "head": lambda: [pipe("err", 2)] * 2,
    "closed pipe": lambda: (pipe("out"), closed_pipe()),
    "/dev/full": lambda: (pipe("out"), os.open("/dev/full", os.O_WRONLY)),
}[request["streams"]]()
extra = {3: file("fd3"), 9: pipe("fd9"), 40: file("fd40")}

signal.signal(signal.SIGTTOU, signal.SIG_IGN)
pid = os.fork()
if pid == 0:
    os.setpgid(0, 0)
    if slave is not None:
        os.tcsetpgrp(slave, os.getpid())
    wanted = {0: null() if slave is None else slave, 1: out, 2: err, **extra}
    parked = {to: fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, 100) for to, source in wanted.items()}
    for to, source in parked.items():
        os.dup2(source, to)
    for name in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(name, signal.SIG_DFL)
    # With no terminal, the bare command is started as by nohup.
    nohup = slave is None and request.get("bare")
    signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)
    os.execvp(request["argv"][0], request["argv"])

for descriptor in {out, err, *extra.values()}:
    os.close(descriptor)
for reader in readers:
    reader.daemon = True
    reader.start()
status = None


def give_up(*_):
    os.killpg(pid, signal.SIGKILL)
    sys.exit(f"Timed out at {step}, having seen {received}")


def until(condition):
    while not condition():
        time.sleep(0.01)


def state_of(process):
    with open(f"/proc/{process}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def tree_of(process):
    with open(f"/proc/{process}/task/{process}/children") as children:
        return [process, *(each for child in children.read().split() for each in tree_of(int(child)))]


def job_pid():
    with open("ready") as ready:
        return int(ready.read())


def send(name, whom):
    targets = {
        "command": lambda: [pid],
        "group": lambda: [-pid],
        "tree": lambda: tree_of(pid),
        "job": lambda: [job_pid()],
        "command and job": lambda: [pid, job_pid()],
        "job and command": lambda: [job_pid(), pid],
        "command and its child": lambda: tree_of(pid)[:2],
    }
    # Bare, the command is the job.
    for target in [pid] if request.get("bare") and whom != "group" else targets[whom]():
        os.kill(target, getattr(signal, name))


def hang_up():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # The reader holds the terminal open until its read returns.
    writer = os.open("/dev/tty", os.O_WRONLY)
    os.dup2(null(), master)
    os.write(writer, b".")
    until(lambda: not os.isatty(writer))


def await_stop():
    stops.append(signal.Signals(os.WSTOPSIG(os.waitpid(pid, os.WUNTRACED)[1])).name)
    until(lambda: state_of(job_pid()) == "T")


def await_exit():
    global status
    if status is None:
        status = os.waitpid(pid, 0)[1]


STEPS = {
    "await": lambda name: until(lambda: os.path.exists(name) and os.path.getsize(name) > 0),
    "await output": lambda text: until(lambda: text.encode() in received["err"]),
    "await stop": await_stop,
    "await exit": await_exit,
    "hang up": hang_up,
    "send": send,
    "touch": lambda name: open(name, "w").close(),
    "type": lambda text: os.write(master, text.encode()),
    "resize": resize,
    "note modes": lambda: modes.append(termios.tcgetattr(master)[:4]),
}
signal.signal(signal.SIGALRM, give_up)
signal.alarm(25)
for step in [*request.get("steps", []), ["await exit"]]:
    STEPS[step[0]](*step[1:])
for reader in readers:
    reader.join()
for name in files:
    with open(name, "rb") as written:
        received[name] = written.read()

code = os.waitstatus_to_exitcode(status)
seen = {name: data.decode("latin1") for name, data in received.items()}
# Closing its own terminal hangs a shell up.
signal.signal(signal.SIGHUP, signal.SIG_IGN)
print(
    json.dumps(
        {"status": code if code >= 0 else 128 - code, "killed": code < 0, "stops": stops, "modes": modes, **seen}
    )
)
