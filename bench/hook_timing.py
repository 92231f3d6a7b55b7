"""The part of hook_cost.py that runs in the job: it times units of work with and without hooks."""

import gc
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from hook_switch import TENSOR_HOOK, Switch
from json_file import Json, read_json, write_json

ORDERS_VARIABLE = "HOOK_COST_ORDERS"
RESULT_FILE = "timing.json"
# On stderr. What tiershim says after it is its summary at exit, and no warning.
END_MARK = "hook_cost: timing has ended"
WARM_UP_UNITS = 10
COUNTED_UNITS = 4
# tiershim writes its summary once a second.
SUMMARY_DELAY = 1.25


def settled_summary() -> Json:
    """Empty if the job has used no device."""
    path = next(Path("tiershim-logs").glob("*.json"), None)
    if not path:
        return {}
    time.sleep(SUMMARY_DELAY)
    earlier: Json = {}
    while (summary := read_json(path))["launches"] != earlier.get("launches"):
        earlier = summary
        time.sleep(0.2)
    return summary


def describe_slots(switch: Switch) -> Json:
    def owners(of_tensors: bool) -> Counter[str]:
        return Counter(
            Path(slot.mapping.path).name or "anonymous"
            for slot in switch.slots
            if (slot.hook.name == TENSOR_HOOK) == of_tensors
        )

    return {"driver": owners(False), "tensors": owners(True)}


def measure(unit: Callable[[], object], live_bytes: Callable[[], int]) -> None:
    """`unit` must wait for the device, and free every tensor that it makes."""
    orders = json.loads(os.environ[ORDERS_VARIABLE])
    for _ in range(WARM_UP_UNITS):
        unit()
    # From here on garbage is collected between units only, and that is quick.
    gc.collect()
    gc.freeze()
    gc.disable()
    switch, live = Switch(Path(orders["library"])), live_bytes()
    if not switch.slots:
        sys.exit("no address of a hook was found")

    def timed(hooked: bool) -> float:
        switch.turn(hooked)
        began = time.perf_counter()
        unit()
        seconds = time.perf_counter() - began
        gc.collect()
        if live_bytes() != live:
            sys.exit(f"a unit changed the live tensor bytes from {live} to {live_bytes()}")
        return seconds

    summaries = [settled_summary()]

    def launches_since_last() -> int:
        summaries.append(settled_summary())
        return int(summaries[-1].get("launches", 0) - summaries[-2].get("launches", 0))

    launches: dict[str, float] = {}
    for side, hooked in ("hooked", True), ("bypassed", False):
        for _ in range(COUNTED_UNITS):
            timed(hooked)
        launches[side] = launches_since_last() / COUNTED_UNITS

    # The first round wakes the card after the pause, and is left out.
    rounds: list[list[float]] = []
    until = time.monotonic() + orders["seconds"]
    while len(rounds) < 2 or time.monotonic() < until:
        rounds.append([timed(hooked) for hooked in (False, True, True, False)])
    switch.turn(True)
    launches["pair"] = launches_since_last() / (2 * len(rounds))

    result = {
        "slots": describe_slots(switch),
        "launches": launches,
        "managed": [summary.get("managed") for summary in (summaries[0], summaries[-1])],
        "pairs": [pair for a, b, c, d in rounds[1:] for pair in ((a, b), (d, c))],
    }
    write_json(Path(RESULT_FILE), result)
    print(END_MARK, file=sys.stderr, flush=True)
