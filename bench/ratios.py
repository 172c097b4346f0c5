"""What ddpbench adds to what it measures, as medians of ratios measured side by side.

A missed target is marked, and is no error: the figures depend on the machine.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from contenders import Figures, Stage, Sweep, alternate, execute, median_ratio

MIB = 1 << 20
GPUS_PER_NODE = 8  # in large_run


@dataclass
class Settings:
    build: Path
    launcher: str
    rounds: int
    largest_mib: int
    gpus: int
    osu: Path | None
    imb: Path | None
    other: Path | None

    def pair(self) -> Stage:
        return Stage(self.build, (self.launcher, "-n", 2, "--bind-to", "core"))


def show(what: str, figure: str, target: str, is_met: bool, remark: str = "") -> None:
    verdict = "met" if is_met else "MISSED"
    print(f"{what:<34} {figure:>8}  {target:<11} {verdict:<6}  {remark}".rstrip(), flush=True)


@dataclass
class Race:
    to_bare: float  # our ratio to the bare loop
    to_like: float  # and to that loop on pages like ours
    bare: float  # the bare loop's own figure
    peers: str  # their ratios to it, in words


def race(
    settings: Settings, stage: Stage, sweep: Sweep, figure: Callable[[Figures], float], checks: bool
) -> Race:
    contenders = {"ours": partial(stage.ddpbench, sweep), "bare": partial(stage.bare, sweep)}
    if stage.backend == "mpi" and sweep.last_bytes >= MIB:
        contenders["like"] = partial(stage.bare, sweep, "--huge-pages")
    if settings.osu:
        contenders["OSU"] = partial(stage.osu, settings.osu, sweep, checks)
    if settings.imb:
        contenders["IMB"] = partial(stage.imb, settings.imb, sweep)
    runs = alternate(settings.rounds, contenders)
    values = {name: [figure(run) for run in runs[name]] for name in runs}
    ours, bare = values.pop("ours"), values.pop("bare")
    like = values.pop("like", bare)
    peers = "".join(f", {name} {median_ratio(values[name], bare):.2f}" for name in values)
    return Race(median_ratio(ours, bare), median_ratio(ours, like), statistics.median(bare), peers)


def compare_times(
    settings: Settings, stage: Stage, small_calls: int, *, small_percent: int, large_percent: int
) -> None:
    largest = settings.largest_mib * MIB
    # Latency differs far more from one launch to the next, and its launches are short.
    sizes = (
        ("8 B", Sweep(8, 8, small_calls // 10, small_calls), 7 * settings.rounds, small_percent),
        (
            f"{settings.largest_mib} MiB",
            Sweep(largest, largest, 2, 20),
            settings.rounds,
            large_percent,
        ),
    )
    for label, sweep, rounds, percent in sizes:
        longer = replace(settings, rounds=rounds)
        times = race(longer, stage, sweep, only_time, checks=False)
        ratio = times.to_like
        is_met = abs(ratio - 1) <= percent / 100
        remark = f"bare {times.bare:.2f} us{times.peers}"
        remark += f"; {times.to_bare:.3f} to small pages" if times.to_bare != ratio else ""
        show(f"time at {label} / bare loop", f"{ratio:.3f}", f"within {percent}%", is_met, remark)


def only_time(figures: Figures) -> float:
    [time_us] = figures.time_us.values()
    return time_us


def reported_time(settings: Settings) -> None:
    calls = 100_000 * settings.largest_mib // 64
    compare_times(settings, settings.pair(), calls, small_percent=2, large_percent=5)


def verified_sweep(settings: Settings) -> None:
    sweep = Sweep(8, settings.largest_mib * MIB, 2, 20)
    stage = settings.pair()
    walls = race(settings, stage, sweep, lambda f: f.wall_s, checks=True)
    ratio = walls.to_bare
    remark = f"bare {walls.bare:.2f} s{walls.peers}; {walls.to_like:.2f} to huge pages"
    show("verified sweep / bare loop", f"{ratio:.2f}", "at most 1.2", ratio <= 1.2, remark)


def compare_patterns(output: str, copy: str, usual: float, worst: float, job: str = "") -> None:
    rows = {
        row[0]: [float(word) for word in row[1:]] for row in map(str.split, output.splitlines())
    }
    for column, action in enumerate(("fill", "check")):
        least, dtype = min((figures[column], dtype) for dtype, figures in rows.items())
        for what, ratio, target, remark in (
            ("float32", rows["float32"][column], usual, f"{copy} {rows['float32'][2]} GB/s"),
            ("worst type", least, worst, dtype),
        ):
            name = f"{action} {what} / {copy}"
            show(name, f"{ratio:.2f}", f"from {target}", ratio >= target, remark + job)


def patterns(settings: Settings) -> None:
    program = settings.build / "bench/pattern_speed"
    # In a large job, narrow types take their sums from a rotating set of ranks.
    for ranks in (2, 4096):
        output = execute(program, 4 * settings.largest_mib, ranks).output
        compare_patterns(output, "memcpy", 0.95, 0.7, f", {ranks:,} ranks")


def default_run(settings: Settings) -> None:
    launch = partial(execute, settings.launcher, "-n", 4)
    runs = alternate(
        settings.rounds,
        {
            "ours": lambda: launch(settings.build / "ddpbench", "--backend", "mpi").wall_s,
            "empty": lambda: launch(settings.build / "bench/bare_mpi").wall_s,
        },
    )
    ratio = median_ratio(runs["ours"], runs["empty"])
    remark = f"{statistics.median(runs['ours']):.1f} s"
    show("default run / empty MPI program", f"{ratio:.1f}", "at most 8", ratio <= 8, remark)


def scale(settings: Settings) -> None:
    def run(ranks: int) -> dict[str, float]:
        output = execute(settings.build / "bench/large_run", ranks // GPUS_PER_NODE).output
        return {name: float(value) for name, value in map(str.split, output.splitlines())}

    runs = alternate(settings.rounds, {"few": lambda: run(2048), "many": lambda: run(16384)})
    for key, what, unit in (("cpu_s", "time", "s"), ("memory_mib", "memory", "MiB")):
        few, many = ([figures[key] for figures in runs[name]] for name in ("few", "many"))
        ratio, remark = median_ratio(many, few), f"{statistics.median(many):.1f} {unit}"
        show(f"16,384 / 2,048 ranks: {what}", f"{ratio:.1f}", "at most 10", ratio <= 10, remark)
    peak = max(figures["memory_mib"] for figures in runs["many"])
    remark = f"JSON of {runs['many'][0]['json_mib']} MiB"
    show("16,384 ranks: peak MiB", f"{peak:.0f}", "under 512", peak < 512, remark)

    small, large = run(8 * GPUS_PER_NODE), run(4096 * GPUS_PER_NODE)
    rounds = f"{large['survey_rounds']:.0f} / {small['survey_rounds']:.0f}"
    remark = f"{large['all_rounds']:.0f} / {small['all_rounds']:.0f} with a slow node's retest"
    is_met = large["survey_rounds"] == small["survey_rounds"]
    show("links rounds, 4,096 / 8 nodes", rounds, "the same", is_met, remark)


def table_of(script: str, *options: object) -> list[str]:
    """The rows that a script beside this one prints, without their heading."""
    path = Path(__file__).with_name(script)
    return execute(sys.executable, "-B", path, *options).output.splitlines()[1:]


def explain(settings: Settings) -> None:
    megabytes = 1000 * min(settings.largest_mib, 64) // 64
    options = ("--program", settings.build / "ddpbench", "--megabytes", megabytes)
    rows = [line.rsplit(maxsplit=4) for line in table_of("explain_speed.py", *options)]
    ratio, log = max((float(row[3]), row[0]) for row in rows)
    show(f"explain / grep -c, {megabytes} MB", f"{ratio:.1f}", "at most 10", ratio <= 10, log)
    peak, log = max((float(row[4]), row[0]) for row in rows)
    show("explain: peak MiB", f"{peak:.0f}", "under 64", peak < 64, log)


def stored_report(settings: Settings) -> None:
    ranks = 2048 * min(settings.largest_mib, 64)
    forms = ("report", min(settings.rounds, 3), ()), ("7 files", 1, ("--files",))
    for name, rounds, files in forms:
        options = ("--build", settings.build, "--ranks", ranks, "--rounds", rounds, *files)
        _, large, growth = map(str.split, table_of("report_speed.py", settings.other, *options))
        for what, unit, column, least in (("time", "s", 2, 10), ("memory", "MiB", 5, 5)):
            other, ours, ratio = large[column : column + 3]
            remark = f"{other} / {ours} {unit} at {ranks:,} ranks"
            show(
                f"{name}: {what}, old / new", ratio, f"from {least}", float(ratio) >= least, remark
            )
        most = max(float(growth[4]), float(growth[8]))
        show(
            f"{name}: 8 times the ranks", f"{most:.1f}", "at most 10", most <= 10, "time or memory"
        )


def device_tests(settings: Settings) -> None:
    stage = Stage(settings.build, (settings.launcher, "-n", settings.gpus), "nccl")
    # These do not shorten copy and compute.
    short = () if settings.largest_mib >= 64 else ("-e", 64, "-d", "int8", "-o", "sum", "-n", 2)
    others = ("--tests", "links,correctness,barrier,bandwidth")
    runs = alternate(
        settings.rounds,
        {"with": lambda: stage.run(*short), "without": lambda: stage.run(*short, *others)},
    )
    what, report = "copy and compute in a default run", runs["with"][0][1]
    if "simulated" in report["ranks"][0]["device"]["name"]:
        print(f"{what:<34} simulated, and not measured", flush=True)
        return
    whole, rest = ([figures.wall_s for figures, _ in runs[name]] for name in ("with", "without"))
    added = statistics.median(a - b for a, b in zip(whole, rest, strict=True))
    remark = f"{statistics.median(rest):.1f} s without"
    if any(row["test"] == "compute" and row["status"] == "skipped" for row in report["results"]):
        remark += "; compute was skipped"
    show(what, f"{added:.1f} s", "at most 10", added <= 10, remark)


def gpu(settings: Settings) -> None:
    program = settings.build / "bench/kernel_speed"
    compare_patterns(execute(program, 4 * settings.largest_mib).output, "copy", 0.9, 0.9)
    stage = Stage(settings.build, (settings.launcher, "-n", settings.gpus), "nccl")
    compare_times(settings, stage, 30 * settings.largest_mib, small_percent=1, large_percent=1)
    device_tests(settings)


ON_HOST = {
    "time": reported_time,
    "sweep": verified_sweep,
    "patterns": patterns,
    "default": default_run,
    "scale": scale,
    "explain": explain,
    "report": stored_report,
}
BENCHMARKS = {**ON_HOST, "gpu": gpu}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help=", ".join(ON_HOST))
    parser.add_argument("--osu", type=Path, metavar="PATH", help="of osu_allreduce")
    parser.add_argument(
        "--imb", type=Path, metavar="PATH", help="of IMB-MPI1, built without checks"
    )
    parser.add_argument("--other", type=Path, metavar="PATH", help="of an older ddpbench")
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="for each median (7)")
    parser.add_argument(
        "--largest-mib", type=int, default=64, metavar="N", help="a power of two (64)"
    )
    # These come from the scripts that call this one.
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--launcher", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--gpus", type=int, default=0, help=argparse.SUPPRESS)
    arguments = vars(parser.parse_args())
    names = arguments.pop("names") or [n for n in ON_HOST if n != "report" or arguments["other"]]
    settings = Settings(**arguments)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]}; there are: {', '.join(ON_HOST)}")
    if settings.rounds < 1 or settings.largest_mib not in [1 << power for power in range(11)]:
        parser.error("--rounds must be positive, and --largest-mib a power of two up to 1024")
    if "report" in names and not settings.other:
        parser.error("report compares two builds: give the older one's ddpbench with --other")
    if "gpu" in names and not settings.gpus:
        parser.error("the GPU's benchmarks are run by scripts/gpu-check")
    for name in names:
        BENCHMARKS[name](settings)


if __name__ == "__main__":
    main()
