"""The project's performance targets, and whether the results meet them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

import allowances
import figures
from measured import Measured
from table import ABSENT, VERDICTS, Row, small_size

ALLOWED_OVERHEAD = 0.01
# Beyond native's. A thread that polls a thousand times a second can stay within the first.
IDLE_CORE_SHARE = 0.01
IDLE_SWITCHES_PER_SECOND = 50

CAPTION = "**Targets.** Each comparison is within one run."


class Finding(NamedTuple):
    text: str
    is_met: bool | None


UNKNOWN = Finding(ABSENT, None)
Judge = Callable[[Measured], Finding]
# Gives the step time that tiershim's is set against.
Reference = Callable[[Measured], float | None]


def as_defined(measured: Measured | None) -> Measured | None:
    """A case that was given another limit or card is not the one that the targets speak of."""
    return None if not measured or measured.case.get("resized") else measured


def step_of(runner: str, case: str | None = None) -> Reference:
    def seconds(measured: Measured) -> float | None:
        owner = as_defined(measured.sibling(case)) if case else measured
        return owner.seconds(runner) if owner else None

    return seconds


def bound(measured: Measured) -> float | None:
    paging = measured.paging()
    return paging.bound_seconds if paging and measured.natives() else None


def against(reference: Reference, judge_step: Callable[[float, float], Finding]) -> Judge:
    def judge(measured: Measured) -> Finding:
        ours, theirs = measured.seconds("tiershim"), reference(measured)
        paging = measured.paging()
        if not ours or not theirs or not paging:
            return UNKNOWN
        # A job that escapes its limit runs at native speed.
        if not paging.log.moved_out_bytes and not paging.log.in_place_bytes:
            return Finding("nothing was paged", None)
        return judge_step(ours, theirs)

    return judge


def speed(reference: Reference, least: float) -> Judge:
    form = ".2f" if least >= 1 else ".1%"
    return against(
        reference, lambda ours, theirs: Finding(f"{theirs / ours:{form}}", theirs >= least * ours)
    )


def time(reference: Reference, most: float) -> Judge:
    return against(
        reference, lambda ours, theirs: Finding(f"{ours / theirs:.2f}", ours <= most * theirs)
    )


def nothing_written(measured: Measured) -> Finding:
    paging = measured.paging()
    if not paging or paging.written_bytes is None:
        return UNKNOWN
    return Finding(small_size(paging.written_bytes), paging.written_bytes == 0)


def overhead(measured: Measured) -> Finding:
    ours, native = measured.seconds("tiershim"), measured.native_seconds()
    if not ours or not native:
        return UNKNOWN
    text = f"{ours / native - 1:+.2%} on {native:.4f} s"
    logs = filter(None, map(figures.log_of, measured.runs("tiershim")))
    if moved := sum(log.moved_out_bytes + log.moved_in_bytes for log in logs):
        return Finding(f"{text}, and {small_size(moved)} moved", False)
    return Finding(text, ours < native * (1 + ALLOWED_OVERHEAD))


def idleness(measured: Measured) -> Finding:
    ours = [idle for run in measured.runs("tiershim") if (idle := figures.idle_of(run))]
    natives = [idle for run in measured.natives() if (idle := figures.idle_of(run))]
    if not ours or not natives:
        return UNKNOWN
    share, switches = map(max, zip(*ours, strict=True))
    native_share, native_switches = map(mean, zip(*natives, strict=True))
    return Finding(
        f"{share:.2%} and {switches:.0f} (native {native_share:.2%} and {native_switches:.0f})",
        share - native_share < IDLE_CORE_SHARE
        and switches - native_switches < IDLE_SWITCHES_PER_SECOND,
    )


@dataclass(frozen=True)
class Target:
    cases: tuple[str, ...]
    text: str
    judge: Judge


DECODING = ("decode-1", "decode-32", "decode-1-flash")
# Shown where they were run, and never in place of another.
EXTRAS = ("decode-1-flash",)

PAGING_TARGETS = (
    Target(("llama3b",), "1.5 times torchao's speed", speed(step_of("torchao"), 1.5)),
    Target(
        ("llama3b-foreach",),
        "1.15 times torchao's speed on `llama3b`",
        speed(step_of("torchao", "llama3b"), 1.15),
    ),
    Target(("llama3b-accum",), "90% of native speed", speed(Measured.native_seconds, 0.9)),
    Target(("llama1b",), "75% of native speed", speed(Measured.native_seconds, 0.75)),
    Target(("llama7b",), "Within 1.3 times the bound", time(bound, 1.3)),
    Target(
        ("ragged",),
        "Mean step within 1.0 times `llama3b`'s",
        time(step_of("tiershim", "llama3b"), 1),
    ),
    Target(("long", "conv"), "Within 1.4 times the bound", time(bound, 1.4)),
    Target(("long",), "1.0 times `save_on_cpu`'s speed", speed(step_of("save-on-cpu"), 1)),
    Target(DECODING, "85% of the bound's speed", speed(bound, 0.85)),
    Target(
        DECODING,
        "2 times the speed of accelerate as shipped",
        speed(step_of("accelerate-pageable"), 2),
    ),
    Target(DECODING, "2 times the speed of accelerate, pinned", speed(step_of("accelerate"), 2)),
    Target(DECODING, "Nothing written back in a steady step", nothing_written),
)
FITTING_TARGETS = (
    Target(("fits",), f"Under {ALLOWED_OVERHEAD:.0%} slower", overhead),
    Target(
        ("fits", "llama1b"),
        f"Idle: within {IDLE_CORE_SHARE:.0%} of a core and {IDLE_SWITCHES_PER_SECOND} context "
        "switches a second of native",
        idleness,
    ),
)


def row(case: str, target: str, findings: Sequence[Finding]) -> Row:
    verdicts = [VERDICTS[finding.is_met] for finding in findings]
    return {
        "Case": case,
        "Target": target,
        "Measured": "; ".join(finding.text for finding in findings),
        "Verdict": verdicts[0] if len(set(verdicts)) == 1 else "; ".join(verdicts),
    }


def target_row(target: Target, cases: Mapping[str, Measured]) -> Row:
    names = [name for name in target.cases if name in cases or name not in EXTRAS]
    chosen = (as_defined(cases.get(name)) for name in names)
    findings = [target.judge(measured) if measured else UNKNOWN for measured in chosen]
    titles = (f"`{name}`{' (extra)' if name in EXTRAS else ''}" for name in names)
    return row("; ".join(titles), target.text, findings)


def allowance_row(cases: Mapping[str, Measured]) -> Row:
    names = {name for target in PAGING_TARGETS for name in target.cases} - set(EXTRAS)
    chosen = filter(None, (as_defined(cases.get(name)) for name in names))
    verdicts = [cost.is_met for measured in chosen for cost in allowances.costs_of(measured)]
    met, missed = verdicts.count(True), verdicts.count(False)
    lacking = len(names) * len(allowances.TITLES) - met - missed
    text = f"{met} met, {missed} missed" + (f", {lacking} not measured" if lacking else "")
    finding = Finding(text, False if missed else None if lacking else True)
    return row("Each of those", "The costs of paging, below", [finding])


def rows(cases: Mapping[str, Measured]) -> list[Row]:
    """None if the results have no case that a target speaks of."""
    if not any(name in cases for each in PAGING_TARGETS + FITTING_TARGETS for name in each.cases):
        return []
    return [
        *(target_row(target, cases) for target in PAGING_TARGETS),
        allowance_row(cases),
        *(target_row(target, cases) for target in FITTING_TARGETS),
    ]
