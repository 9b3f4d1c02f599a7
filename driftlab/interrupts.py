"""Ctrl-C that works inside a long call to a compiled library, where Python cannot raise."""

import os
import signal
import socket
import sys
import threading
import time

INTERRUPTED = 130
# Python gets this long to stop in good order.
GRACE_SECONDS = 1.5
SHOW_CURSOR = "\x1b[?25h"


def watch_for_ctrl_c() -> None:
    """End the process soon after Ctrl-C, whatever its main thread is doing.

    Nothing stored is at risk, since studies survive even `kill -9`.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())

    def watch() -> None:
        with receiver, sender:
            while receiver.recv(1)[0] != signal.SIGINT:
                pass
            time.sleep(GRACE_SECONDS)
            if sys.stderr.isatty():  # a progress bar may have hidden it
                print(SHOW_CURSOR, file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
