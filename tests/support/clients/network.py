"""A network with nothing but loopback, and a socket that listens in it."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# A socket stays in the namespace that it was made in, so the test's own process can serve the one handed out here.
_KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener, test = socket.create_server(("127.0.0.1", 0)), socket.socket(fileno=0)
socket.send_fds(test, [b"."], [listener.fileno()])
while test.recv(1):
    with socket.socket() as spare:
        socket.send_fds(test, [b"."], [spare.fileno()])
"""


@dataclass
class Network:
    listener: socket.socket
    enter: list[str]
    keeper: int | None = None
    line: socket.socket | None = None

    def connect(self, port):
        """To a server that a client started."""
        if self.line:
            self.line.send(b".")
        inside = socket.socket(fileno=socket.recv_fds(self.line, 1, 1)[1][0]) if self.line else socket.socket()
        inside.connect(("127.0.0.1", port))
        return inside

    def holds(self, pid):
        """Whether a process other than the keeper is in the namespace."""
        return self.keeper not in (None, pid) and Path(f"/proc/{pid}/ns/net").samefile(f"/proc/{self.keeper}/ns/net")


@contextmanager
def loopback_only():
    """A namespace of its own where the system allows one, else the machine's network."""
    root = os.geteuid() == 0
    unshare = ["unshare", "--net", *([] if root else ["--map-current-user", "--keep-caps"])]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            yield Network(listener, [])
        return
    ours, theirs = socket.socketpair()
    with subprocess.Popen([*unshare, sys.executable, "-I", "-c", _KEEPER], stdin=theirs) as keeper, ours:
        theirs.close()
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        enter = ["nsenter", f"--target={keeper.pid}", "--net", *([] if root else ["--user", "--preserve-credentials"])]
        with socket.socket(fileno=descriptor) as listener:
            yield Network(listener, enter, keeper.pid, ours)
