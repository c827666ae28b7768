#include "ghumvee/remote/verdicts.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "ghumvee/debug/call_text.h"
#include "ghumvee/debug/differing_data.h"
#include "ghumvee/remote/records.h"

namespace mvee::remote {
namespace {

using Cause = Verdict::Cause;
using Kind = Arrival::Kind;

std::string name_of(const Arrival& arrival) {
  if (arrival.kind == Kind::Call) return call_name(arrival.number);
  if (arrival.kind == Kind::Fault) return signal_name(arrival.signal.si_signo);
  return arrival.kind == Kind::Tsc ? "rdtsc" : "";
}

std::string state_of(const Arrival& arrival) {
  switch (arrival.kind) {
    case Kind::Call:
      return "calls " + CallText(arrival.number, arrival.record.arguments(), &arrival.record).str();
    case Kind::Tsc:
      return "reads the time stamp counter";
    case Kind::Random:
      return "reads the processor's random numbers";
    case Kind::Fault:
      return "crashes with " + describe_signal(arrival.signal);
    case Kind::Spin:
      return "spins";
    default:
      return "is still running";
  }
}

std::string text_of_call(const Arrival& arrival) {
  return CallText(arrival.number, arrival.record.arguments()).str();
}

void conclude(Verdict& verdict, Cause cause, std::string what, const char* kind, std::string hint) {
  verdict.cause = cause;
  verdict.headline = std::move(what);
  verdict.kind = kind;
  verdict.hint = std::move(hint);
}

void explain_arguments(const Dispute& dispute, const Arrival& expected, const VariantView& view,
                       const Difference& difference, Verdict& verdict) {
  const replication::AddressMap& own_map = dispute.thread.run.variants[0].map;
  const std::array<Arrival, 2> arrivals{expected, dispute.thread.arrivals[0]};
  if (is_digested(expected.record) && difference.offset) {
    verdict.argument = expected.call->args[difference.argument].name;
    return conclude(
        verdict, Cause::Differs, "its data differs", "derived",
        "a call with over 4 MiB of data is compared by a hash, so the place is unknown");
  }
  // The leader has the same things at the same places.
  const auto meaning_of = [&](unsigned variant, uint64_t value) -> std::optional<AddressMeaning> {
    if (variant != 0) return view.meaning_of(value);
    if (!dispute.leader_map.contains(value)) return std::nullopt;
    return view.meaning_of(dispute.leader_map.translate(value, own_map));
  };
  Finding finding;
  finding.variants.resize(arrivals.size());
  verdict.headline = explain_difference(
      {arrivals, 1, meaning_of, dispute.leader_map, own_map, true}, difference, finding);
  verdict.argument = finding.argument;
  verdict.offset = finding.offset;
  verdict.kind = finding.kind;
  verdict.hint = finding.hint;
  verdict.leader.excerpt = finding.variants[0].excerpt;
  verdict.leader.meaning = finding.variants[0].meaning;
  verdict.own.excerpt = finding.variants[1].excerpt;
  verdict.own.meaning = finding.variants[1].meaning;
}

void explain_arrivals(const Dispute& dispute, const Arrival& expected, Verdict& verdict) {
  const Arrival& own = dispute.thread.arrivals[0];
  const bool leader_crashed = expected.kind == Kind::Fault;
  const bool own_crashed = own.kind == Kind::Fault;
  if (!leader_crashed && !own_crashed) {
    return conclude(
        verdict, Cause::Differs,
        own.kind == Kind::Call
            ? fmt::format("variant {} makes another call, {}", dispute.variant, name_of(own))
            : fmt::format("variant {} {}", dispute.variant, state_of(own)),
        "control-flow",
        "the control flow differs: the variants took different branches since their "
        "last call, on damaged data or on something computed from an address");
  }
  const unsigned crashed = own_crashed ? dispute.variant : 0;
  conclude(verdict, Cause::Differs,
           leader_crashed == own_crashed ? "they crashed in different ways"
                                         : fmt::format("variant {} crashed and variant {} did not",
                                                       crashed, dispute.variant - crashed),
           "crash",
           "a memory error, or a decision that depends on an address, has had another outcome in "
           "each layout");
}

void explain_cause(const Dispute& dispute, const VariantView& view, Verdict& verdict) {
  const std::string odd = fmt::format("variant {}", dispute.variant);
  const Divergence& divergence = dispute.divergence;
  if (divergence.cause == Divergence::Cause::Results) {
    conclude(verdict, Cause::Performed, odd + " got another result", "result",
             "each variant runs this call itself, and they fared differently: one host may have "
             "reached a resource limit, or its kernel may lack something");
  } else if (divergence.cause == Divergence::Cause::Output) {
    conclude(verdict, Cause::Performed, odd + " cannot take the call's output", "output",
             "the buffer is writable in the leader but not in this variant, so its pointer or its "
             "length is wrong");
  } else if (divergence.cause == Divergence::Cause::Tampering || !dispute.expected) {
    conclude(verdict, Cause::Tampering, odd + " misused the monitor's code or buffers", "tampering",
             "a wild jump or store has reached IP-MON, which no correct program does");
  } else if (divergence.difference && dispute.expected->call != nullptr) {
    explain_arguments(dispute, *dispute.expected, view, *divergence.difference, verdict);
  } else {
    explain_arrivals(dispute, *dispute.expected, verdict);
  }
}

// Causes that a follower on the leader's host would not have.
void add_hints_of_node(const Dispute& dispute, Verdict& verdict) {
  rlimit stack{};
  if (dispute.thread.arrivals[0].kind == Kind::Fault &&
      prlimit(dispute.thread.process->pid(), RLIMIT_STACK, nullptr, &stack) == 0 &&
      stack.rlim_cur == stack.rlim_max && stack.rlim_max != RLIM_INFINITY) {
    verdict.hint +=
        fmt::format("; or the program needs more stack than the node's hard limit of {} KiB",
                    stack.rlim_max / 1024);
  } else if (dispute.has_copies && (verdict.kind == "derived" || verdict.kind == "control-flow")) {
    verdict.hint += "; or a mapped file has changed, which the node's copy of it does not show";
  }
}

std::string consequence_of(const Verdict& verdict, bool ran_ahead) {
  if (ran_ahead)
    return "Under --policy execution the leader did not wait: its output may have left.";
  if (verdict.cause == Cause::Performed) {
    return "The variants had agreed on the call, and it was performed.";
  }
  return "Nothing has left that the variants had not agreed on.";
}

VariantFinding finding_of_follower(const Verdict& verdict) {
  VariantFinding own{.pid = static_cast<pid_t>(verdict.pid),
                     .tid = static_cast<pid_t>(verdict.tid),
                     .state = verdict.own.state,
                     .excerpt = verdict.own.excerpt,
                     .meaning = verdict.own.meaning};
  for (const Frame& frame : verdict.backtrace) {
    own.backtrace.push_back({frame.address, frame.object, frame.offset, frame.function, frame.file,
                             frame.line, frame.is_inlined});
  }
  return own;
}

}  // namespace

Verdict explain_dispute(const Dispute& dispute, image::Symbolizer& symbolizer) {
  constexpr size_t kMostFrames = 128;
  constexpr size_t kLongestName = 1024;
  const Thread& thread = dispute.thread;
  const VariantView view(thread, 0, symbolizer);
  Verdict verdict{.own = {state_of(thread.arrivals[0])}};
  explain_cause(dispute, view, verdict);
  add_hints_of_node(dispute, verdict);
  const Arrival& first = dispute.expected ? *dispute.expected : thread.arrivals[0];
  const std::string place = first.kind == Kind::Call ? " at " + text_of_call(first) : "";
  verdict.headline = fmt::format("diverged{}: {}", place, verdict.headline);
  verdict.call = name_of(first);
  verdict.in_process = first.in_process;
  if (dispute.expected) verdict.leader.state = state_of(*dispute.expected);
  for (const image::Frame& frame : view.backtrace()) {
    if (verdict.backtrace.size() == kMostFrames) break;
    verdict.backtrace.push_back({frame.address, frame.object, frame.offset,
                                 frame.function.substr(0, kLongestName),
                                 frame.file.substr(0, kLongestName), frame.line, frame.is_inlined});
  }
  return verdict;
}

Verdict killed_verdict(unsigned variant) {
  Verdict verdict{.own = {"was killed"}};
  conclude(verdict, Cause::Killed, fmt::format("diverged: variant {} was killed", variant),
           "killed",
           "something on its host killed one variant alone, such as a user or the kernel's "
           "out-of-memory killer");
  return verdict;
}

Verdict stall_verdict(unsigned variant, replication::Seat seat) {
  Verdict verdict{.seat = seat, .own = {"has not answered"}};
  conclude(
      verdict, Cause::Stall,
      fmt::format("stalled: variant {} kept the others waiting beyond --stall-timeout", variant),
      "stall",
      "it is in a loop or a long computation that the others are not in, or its node is "
      "stopped; a longer timeout tells which");
  return verdict;
}

Verdict damaged_log_verdict() {
  Verdict verdict{.own = {"waits for the leader"}};
  conclude(verdict, Cause::Tampering, "diverged: a variant misused the monitor's buffers",
           "tampering", "a wild store has reached IP-MON's log, which no correct program does");
  return verdict;
}

Divergence divergence_from(const Verdict& verdict, const Cluster& cluster, size_t node,
                           bool ran_ahead) {
  Divergence divergence{verdict.cause == Cause::Killed      ? Divergence::Cause::Killed
                        : verdict.cause == Cause::Tampering ? Divergence::Cause::Tampering
                        : verdict.cause == Cause::Stall     ? Divergence::Cause::Stall
                                                            : Divergence::Cause::Arrivals,
                        0};
  divergence.explain_remote = [verdict, &cluster, node, ran_ahead](Finding& finding) {
    finding.headline = verdict.headline;
    finding.call = verdict.call;
    finding.argument = verdict.argument;
    finding.offset = verdict.offset;
    finding.in_process = verdict.in_process;
    finding.effect_performed = ran_ahead;
    finding.consequence = consequence_of(verdict, ran_ahead);
    finding.kind = verdict.kind;
    finding.hint = verdict.hint;
    VariantFinding& leader = finding.variants[0];
    if (!verdict.leader.state.empty()) leader.state = verdict.leader.state;
    leader.excerpt = verdict.leader.excerpt;
    leader.meaning = verdict.leader.meaning;
    leader.has_run_on = verdict.has_later_events;
    finding.variants.resize(cluster.run.settings.variants, {.state = "is on another node"});
    const Cluster::Node& host = cluster.nodes()[node];
    finding.variants[host.variant] = finding_of_follower(verdict);
    finding.notes.push_back(
        fmt::format("Variant {} is on the node {}.", host.variant, host.address));
  };
  return divergence;
}

}  // namespace mvee::remote
