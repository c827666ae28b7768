#include <malloc.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/doctor.h"
#include "ghumvee/cli/isa_limits.h"
#include "ghumvee/cli/node.h"
#include "ghumvee/cli/options.h"
#include "ghumvee/cli/own_process.h"
#include "ghumvee/cli/program.h"
#include "ghumvee/cli/study.h"
#include "ghumvee/cli/wrapper.h"
#include "ghumvee/debug/inspect.h"
#include "ghumvee/handlers/implicit_inputs.h"
#include "ghumvee/recovery/supervisor.h"
#include "ghumvee/remote/leading.h"

namespace mvee {
namespace {

int exit_status_of(const Outcome& outcome) {
  if (const std::optional<int> own = own_status(outcome)) return *own;
  const int status = outcome.first_status.value_or(0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// Otherwise one of the monitor's own files could get that number, and its messages with it.
void occupy_stderr() {
  if (fcntl(STDERR_FILENO, F_GETFD) >= 0) return;
  const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (null != STDERR_FILENO && dup3(null, STDERR_FILENO, O_CLOEXEC) >= 0) close(null);
}

[[noreturn]] void monitor(Options options) {
  const std::optional<Gap> isa_gap = fit_to_isa(options);
  occupy_stderr();
  std::optional<Front> front;
  if (options.settings.daemon) front.emplace();
  mallopt(M_ARENA_MAX, 2);  // there is a tracer for each process, and each would get an arena
  Supervisor supervisor(options.settings, options.report, options.debug, options.recovery);
  Run run(options.settings, supervisor);
  if (isa_gap) supervisor.gap(*isa_gap, false);
  if (const auto& profile = options.applied_profile) {
    supervisor.gap({"profile", profile->source, profile->effect}, true);
  }
  try {
    const Command command = find_program(options.command);
    if (!options.remote.nodes.empty()) {
      remote::connect_nodes(run, options.remote, options.recovery.rolls_back());
    }
    run_program(run, command, front, supervisor);
    supervisor.report_unreached_location();
    report_unmatched_hooks(run);
  } catch (const Failure& failure) {
    supervisor.complain(failure.what());
    run.update_outcome([&](Outcome& outcome) { outcome.failure = failure.exit_status(); });
  }
  const Outcome outcome = run.outcome();
  const int status = exit_status_of(outcome);
  supervisor.write_report(outcome, status);
  if (status > 128 && outcome.first_status && WIFSIGNALED(*outcome.first_status)) {
    die_of(status - 128);
  }
  // Tracers may still be winding down, so nothing is destroyed.
  _exit(status);
}

int dispatch(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  const std::vector<std::string> rest(argv + std::min(argc, 2), argv + argc);
  if (first == "doctor") return doctor(rest);
  if (first == "study") {
    study(rest);
  } else if (first == "node") {
    occupy_stderr();
    node(rest);
  } else if (first == "inspect" && rest == std::vector<std::string>{"--help"}) {
    std::puts(
        "Usage: mvee inspect PID\nPrints the backtraces and last calls of a running mvee's "
        "variants.");
  } else if (first == "inspect") {
    inspect(rest.size() == 1 ? rest[0] : "");
  } else if (const std::optional<Options> options = parse_options(argc, argv)) {
    monitor(*options);
  }
  return 0;
}

}  // namespace
}  // namespace mvee

int main(int argc, char** argv) {
  try {
    return mvee::dispatch(argc, argv);
  } catch (const std::exception& error) {
    const auto* failure = dynamic_cast<const mvee::Failure*>(&error);
    mvee::say({error.what()});
    _exit(failure != nullptr ? failure->exit_status() : mvee::kExitFailure);
  }
}
