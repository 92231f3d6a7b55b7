"""A case among the others of its results file, which alone it may be compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

import figures
from cases import WHOLE_CARD, Goal
from json_file import Json
from workloads import WORKLOADS, Decoding

NAMES = {
    WHOLE_CARD: "native on the whole card",
    "torchao-gradients": "torchao with offload_gradients",
    "fsdp2": "FSDP2",
    "save-on-cpu": "save_on_cpu",
    "accelerate": "accelerate, pinned",
    "accelerate-pageable": "accelerate as shipped",
}


@dataclass(frozen=True)
class Measured:
    case: Json
    results: Json
    run_number: int

    @property
    def name(self) -> str:
        return str(self.case["name"])

    @property
    def goal(self) -> Goal:
        return Goal(self.case["goal"])

    def sibling(self, name: str | None) -> "Measured | None":
        for case in reversed(self.results["cases"]):
            if case["name"] == name:
                return Measured(case, self.results, self.run_number)
        return None

    def runs(self, runner: str) -> list[Json]:
        return figures.runs_of(self.case, runner)

    def seconds(self, runner: str) -> float | None:
        return figures.mean_steady_seconds(self.runs(runner))

    def natives(self) -> list[Json]:
        """The baseline: on the whole card if possible, since a job that barely fits is slow."""
        lender = self.sibling(self.case.get("baseline"))
        return self.runs(WHOLE_CARD) or self.runs("native") or (lender.natives() if lender else [])

    def native_seconds(self) -> float | None:
        return figures.mean_steady_seconds(self.natives())

    def paging(self) -> figures.Paging | None:
        """Of the first run under plain tiershim."""
        # Decoding changes no weight, so its overflow need only come in.
        is_one_way = isinstance(WORKLOADS.get(self.case["workload"]), Decoding)
        rates = self.results["machine"]["link_bytes_per_second"]
        rate = rates["to_device" if is_one_way else "each_way"]
        for run in self.runs("tiershim"):
            if log := figures.log_of(run):
                return figures.paging_of(run, log, self.natives(), rate)
        return None

    def model_bound_bytes(self) -> float | None:
        """The traffic model's bound on a steady step's reads, if any run left a `full` trace."""
        traffic = (run.get("traffic", {}) for run in self.case["runs"])
        bounds = [each["bound_bytes"] for each in traffic if "bound_bytes" in each]
        return mean(bounds) if bounds else None


def latest_cases(files: Sequence[Json]) -> dict[str, Measured]:
    """A case in a later file replaces the same case in an earlier one, whole."""
    return {
        case["name"]: Measured(case, results, number)
        for number, results in enumerate(files, 1)
        for case in results["cases"]
    }
