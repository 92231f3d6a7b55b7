"""Plays a program for compat.py, and tiershim's log of it. Arguments name ways to misbehave.

Its answers are made up: a step takes 20 ms natively, 1/128 more under tiershim, and three times as
long with a limit.
"""

import json
import os
import signal
import sys
from pathlib import Path

from session import Session

GIB = 1 << 30

limit = int(os.environ.get("TIERSHIM_HBM_LIMIT", "0M")[:-1]) << 20
side = "oversized" if limit else "fits" if "LD_PRELOAD" in os.environ else "native"


def does(what):
    return f"{side}-{what}" in sys.argv


def tell(event):
    with Path(os.environ["STAND_IN_EVENTS"]).open("a") as events:
        events.write(f"{sys.argv[1]} {side} {event}\n")


def write_log():
    moved = GIB if bool(limit) != does("misplaces") else 0
    held = 10 * GIB if does("overflows") or not limit else limit
    log = {
        "tiers": {"hbm": {"peak_bytes": held}, "host": {"peak_bytes": moved}},
        "moves": [{"bytes": moved}],
        "in_place": {"bytes": 0},
        "managed": {"bytes": GIB if does("bypasses") else 10 * GIB},
        **dict.fromkeys(("drops", "waits", "launches", "untiered")),
    }
    Path("tiershim-logs").mkdir()
    Path("tiershim-logs/log.json").write_text(json.dumps(log))


session = Session(lambda: None)
tell("check")
print("chatter, which is no answer")
if does("crashes"):
    sys.exit("the last words")
if does("hangs"):
    # A child in a session of its own, as a rank under torchrun is.
    if os.fork() == 0:
        os.setsid()
        Path(os.environ["STAND_IN_EVENTS"]).with_name("child").write_text(str(os.getpid()))
    signal.pause()
if side != "native":
    write_log()
session.report(str(os.getpid()) if does("wavers") else "steady", 10 * GIB)

factor = 1.02 if does("lags") else {"native": 1, "fits": 1 + 1 / 128, "oversized": 3}[side]
while order := session.next_order():
    tell(f"steps={order}")
    if does("dies-later"):
        os.kill(os.getpid(), signal.SIGKILL)
    session.answer(seconds=int(order) * 0.02 * factor)
tell("exit")
sys.exit(3 if does("exits-badly") else 0)
