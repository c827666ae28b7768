"""One run of a program that ends by itself."""

import contextlib

from study.errors import RunError
from study.processes import Launch, wait_for
from study.records import Measurement
from study.stage import Stage, digest_of
from study.suite import Benchmark, Configuration
from study.usage import PeakMemory
from study.verdict import check_output, check_report, check_status

OWN_LINES = "^mvee: "


def stream_digests(benchmark: Benchmark, launch: Launch) -> dict[str, str]:
    digests = {"stdout": digest_of(launch.stdout, benchmark.ignore)}
    if benchmark.check_stderr:
        digests["stderr"] = digest_of(launch.stderr, benchmark.ignore, OWN_LINES)
    return digests


def run_command(stage: Stage, configuration: Configuration, sample_memory: bool) -> Measurement:
    benchmark = stage.benchmark
    places = [stage.new_place(copy) for copy in range(configuration.copies or 1)]
    launches = [stage.subject(configuration, place, copy) for copy, place in enumerate(places)]
    outputs = [{name: stage.path(name, place) for name in benchmark.outputs} for place in places]
    try:
        for files in outputs:
            for path in files.values():
                path.unlink(missing_ok=True)  # or an earlier run's would pass for this one's
    except OSError as error:
        raise RunError(f"cannot remove the output {error.filename}: {error.strerror}") from error

    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(stage.launcher.start(launch)) for launch in launches]
        memory = PeakMemory([process.pid for process in processes])
        seconds = wait_for(processes, stage.timeout, memory.sample if sample_memory else None)
        report = None if configuration.copies else check_report(processes[0], stage.report)
        for process in processes:
            check_status(process, [benchmark.status])

    try:
        digests = [
            stream_digests(benchmark, launch)
            | {f"file {name}": digest_of(path) for name, path in files.items()}
            for launch, files in zip(launches, outputs, strict=True)
        ]
    except OSError as error:
        raise RunError(f"cannot read the output {error.filename}: {error.strerror}") from error
    for other in digests[1:]:
        check_output(other, digests[0], "another native copy")
    measurement = Measurement(seconds=seconds, peak_bytes=memory.bytes or None, digests=digests[0])
    if report:
        report.add_to(measurement)
    return measurement
