"""Derives the reported figures from the raw results. A figure that cannot be known is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median
from typing import NamedTuple

from json_file import Json
from process import FINISHED


def runs_of(case: Json, runner: str) -> list[Json]:
    """The runner's finished runs."""
    return [run for run in case["runs"] if run["runner"] == runner and run["status"] == FINISHED]


def steady_part(by_step: Sequence[float]) -> Sequence[float]:
    return by_step[len(by_step) // 2 :]


def steady_seconds(run: Json) -> float:
    """The median of the last half of the steps, or their mean if they are not meant to be alike."""
    steps: list[float] = run["train"]["step_seconds"]
    middle = mean if run["train"].get("steps_vary") else median
    return middle(steady_part(steps))


def unsteady_seconds(run: Json) -> float:
    """What building the model and all the steps took beyond as many steady steps."""
    steps: list[float] = run["train"]["step_seconds"]
    build: float = run["train"]["build_seconds"]
    return build + sum(steps) - len(steps) * steady_seconds(run)


def mean_steady_seconds(runs: Sequence[Json]) -> float | None:
    return mean(map(steady_seconds, runs)) if runs else None


def driver_bytes(run: Json) -> int:
    """The driver's peak during the steps, or failing that over the whole process."""
    return int(run.get("stepping_driver_bytes") or run["peak_driver_bytes"])


class Idle(NamedTuple):
    core_share: float
    switches_per_second: float


def idle_of(run: Json) -> Idle | None:
    if not (idle := run["train"].get("idle")):
        return None
    seconds = idle["seconds"]
    return Idle(idle["cpu_seconds"] / seconds, sum(idle["switches"].values()) / seconds)


@dataclass(frozen=True)
class Log:
    """The figures in tiershim's JSON log, all for the whole process."""

    limit_bytes: int
    moved_out_bytes: int
    moved_in_bytes: int
    pinned_bytes: int
    in_place_bytes: int


def log_of(run: Json) -> Log | None:
    log = run["log"]
    if not log.get("devices"):
        return None
    # With no limit set, a job that spills has found the card's own.
    found_limit = log["spilled"] and log["settings"]["hbm_limit"] is None
    return Log(
        limit_bytes=log["tiers"]["hbm"]["peak_bytes"]
        if found_limit
        else log["devices"][0]["limit_bytes"],
        moved_out_bytes=sum(move["bytes"] for move in log["moves"] if move["from"] == "hbm"),
        moved_in_bytes=sum(move["bytes"] for move in log["moves"] if move["to"] == "hbm"),
        pinned_bytes=sum(tier["pinned_peak_bytes"] for tier in log["tiers"].values()),
        in_place_bytes=log["in_place"]["bytes"],
    )


@dataclass(frozen=True)
class Paging:
    """One tiershim run, set against native and the link."""

    log: Log
    live_bytes: int
    overflow_bytes: int
    # These three are means over the steady steps.
    step_overflow_bytes: float
    loaded_bytes: float | None
    written_bytes: float | None
    bound_seconds: float  # the link's alone, if there is no native run
    warm_up_seconds: float | None


def paging_of(run: Json, log: Log, natives: Sequence[Json], link_rate: float) -> Paging:
    train = (natives[0] if natives else run)["train"]
    live = train["peak_allocated_bytes"]
    # Which steps are steady depends on how many there were, so these are the run's own.
    step_peaks = steady_part(run["train"].get("step_peak_bytes") or [live])
    step_overflow = mean(max(peak - log.limit_bytes, 0) for peak in step_peaks)
    traffic = run.get("traffic")
    # The smallest, since a first process also pays for reading libraries from the disk.
    native_warm_up = min(map(unsteady_seconds, natives), default=0)
    return Paging(
        log=log,
        live_bytes=live,
        overflow_bytes=max(live - log.limit_bytes, 0),
        step_overflow_bytes=step_overflow,
        loaded_bytes=mean(steady_part(traffic["loaded_bytes"])) if traffic else None,
        written_bytes=mean(steady_part(traffic["written_bytes"])) if traffic else None,
        bound_seconds=max(mean_steady_seconds(natives) or 0, step_overflow / link_rate),
        warm_up_seconds=unsteady_seconds(run) - native_warm_up if natives else None,
    )


def first_difference(reference: Json, run: Json) -> str | None:
    """Where two deterministic runs of as many steps part, if they do."""
    ours, theirs = run["train"], reference["train"]
    for step, (one, other) in enumerate(zip(ours["losses"], theirs["losses"], strict=True), 1):
        if one != other:
            return f"the loss of step {step}"
    return None if ours["weights_digest"] == theirs["weights_digest"] else "the final weights"
