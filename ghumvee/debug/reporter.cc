#include "ghumvee/debug/reporter.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/policy/names.h"
#include "ghumvee/process/thread.h"
#include "syscalls/abi/names.h"

namespace mvee {
namespace {

void say(const std::string& message) {
  std::string line = "mvee: ";
  for (const unsigned char c : message) {
    line +=
        c < 0x20 || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  line += '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

std::string call_name(uint64_t number) {
  if (number == replication::kReadTsc) return "rdtsc";
  const char* name = syscalls::call_name(number);
  return name != nullptr ? name : fmt::format("syscall_{}", number);
}

std::string describe(const Arrival& arrival) {
  switch (arrival.kind) {
    case Arrival::Kind::Call:
      return call_name(arrival.number);
    case Arrival::Kind::Tsc:
      return "rdtsc";
    case Arrival::Kind::Fault:
      return fmt::format("SIG{}", sigabbrev_np(arrival.signal.si_signo));
    default:
      return "no call";
  }
}

}  // namespace

Reporter::Reporter(const Settings& settings, const std::optional<std::string>& report_path)
    : settings_(settings) {
  if (!report_path) return;
  report_ = Descriptor(open(report_path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  struct stat status {};
  if (!report_ || fstat(report_.get(), &status) != 0 ||
      (S_ISREG(status.st_mode) && fchmod(report_.get(), 0600) != 0)) {
    throw Failure(fmt::format("cannot write the report {}: {}", *report_path, error_text(errno)));
  }
}

void Reporter::diverged(Thread& thread, const Divergence& divergence) {
  const Arrival& leader = thread.arrivals[0];
  Finding finding{.call = describe(leader), .effect_performed = divergence.effect_performed};
  finding.hint = fmt::format("cause {}: variant {} is at {}", static_cast<int>(divergence.cause),
                             divergence.variant, describe(thread.arrivals[divergence.variant]));
  if (const auto& difference = divergence.difference; difference && leader.call != nullptr) {
    const char* name = leader.call->args[difference->argument].name;
    finding.argument = name != nullptr ? name : "?";
    finding.offset = difference->offset;
    finding.hint =
        fmt::format("{} differs from byte {}", *finding.argument, finding.offset.value_or(0));
  }
  finding.pids = thread.process->pids;
  say(fmt::format("variants of {} (pid {}) diverged at {}: {} [{:x} {:x}]", thread.process->path,
                  thread.process->pid(), finding.call, finding.hint, thread.leader().registers.rip,
                  thread.task(divergence.variant).registers.rip));
  const std::lock_guard lock(mutex_);
  findings_.push_back(std::move(finding));
}

void Reporter::gap(const Gap& gap, bool announce) {
  const std::lock_guard lock(mutex_);
  const auto is_same = [&](const Gap& known) {
    return known.code == gap.code && known.path == gap.path;
  };
  if (std::ranges::any_of(gaps_, is_same)) return;
  gaps_.push_back(gap);
  if (announce) say(fmt::format("gap ({}): {}: {}", gap.code, gap.path, gap.message));
}

void Reporter::refused(Thread& /*thread*/, uint64_t number, const syscalls::Call* /*call*/) {
  const std::lock_guard lock(mutex_);
  ++refused_[call_name(number)];
}

void Reporter::complain(const std::string& message) {
  say(message);
  const std::lock_guard lock(mutex_);
  errors_.push_back(message);
}

void Reporter::write_report(const Outcome& outcome, int exit_status) {
  using Json = nlohmann::ordered_json;
  if (!report_) return;
  const std::lock_guard lock(mutex_);
  const char* result =
      outcome.first_status && WIFSIGNALED(*outcome.first_status) ? "signalled" : "exited";
  if (outcome.failure) result = "error";
  if (outcome.stalled) result = "stalled";
  if (outcome.diverged) result = "diverged";
  uint64_t monitored = 0;
  uint64_t in_process = 0;
  Json by_call = Json::object();
  for (unsigned number = 0; number < replication::kCallNumbers; ++number) {
    const uint64_t trapped = outcome.calls.monitored[number];
    const uint64_t fast = outcome.calls.in_process[number];
    if (trapped + fast != 0)
      by_call[call_name(number)] = {{"monitored", trapped}, {"in_process", fast}};
    monitored += trapped;
    in_process += fast;
  }
  Json report{
      {"schema", 1},
      {"result", result},
      {"exit_status", exit_status},
      {"variants", settings_.variants},
      {"layout", name(settings_.layout)},
      {"threads", "serial"},
      {"ipmon", name(settings_.ipmon)},
      {"policy", name(settings_.policy)},
      {"calls", {{"monitored", monitored}, {"in_process", in_process}, {"by_call", by_call}}},
      {"refused", refused_},
      {"errors", errors_},
      {"gaps", Json::array()},
      {"divergences", Json::array()}};
  for (const Gap& gap : gaps_) {
    report["gaps"].push_back({{"code", gap.code}, {"path", gap.path}, {"message", gap.message}});
  }
  for (const Finding& finding : findings_) {
    Json entry{{"call", finding.call},
               {"argument", finding.argument ? Json(*finding.argument) : Json()},
               {"offset", finding.offset ? Json(*finding.offset) : Json()},
               {"effect_performed", finding.effect_performed},
               {"recovered", false},
               {"hint", finding.hint}};
    for (const pid_t pid : finding.pids) {
      entry["variants"].push_back({{"pid", pid}, {"backtrace", Json::array()}});
    }
    report["divergences"].push_back(entry);
  }
  const std::string text = report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  if (write(report_.get(), text.data(), text.size()) != std::ssize(text)) {
    throw Failure("cannot write the report: " + error_text(errno));
  }
}

}  // namespace mvee
