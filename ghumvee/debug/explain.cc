// From the stopped variants to a Finding.
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "ghumvee/debug/call_text.h"
#include "ghumvee/debug/differing_data.h"
#include "ghumvee/debug/finding.h"
#include "loader/heap/contract.h"

namespace mvee {
namespace {

using Cause = Divergence::Cause;
using Kind = Arrival::Kind;

bool writes_data(uint64_t number) {
  constexpr std::array<uint64_t, 8> kCalls = {SYS_write,    SYS_writev, SYS_pwrite64, SYS_pwritev,
                                              SYS_pwritev2, SYS_sendto, SYS_sendmsg,  SYS_sendmmsg};
  return std::ranges::count(kCalls, number) != 0;
}

bool is_same_place(const Backtrace& a, const Backtrace& b) {
  const auto same = [](const image::Frame& x, const image::Frame& y) {
    return x.object == y.object && x.offset == y.offset;
  };
  return std::ranges::equal(a, b, same);
}

class Explainer {
 public:
  Explainer(const Thread& thread, const Divergence& divergence, image::Symbolizer& symbolizer)
      : thread_(thread),
        divergence_(divergence),
        leader_(thread.arrivals[0]),
        odd_(divergence.variant),
        position_(thread.group().block->end) {
    if (odd_ != 0 && thread.uses_ipmon()) position_ = thread.group().block->readers[odd_].cursor;
    for (unsigned v = 0; v < thread.size(); ++v) views_.emplace_back(thread, v, symbolizer);
  }

  Finding explain(const History& history) {
    finding_.program = thread_.process->path;
    finding_.call = name_of(leader_);
    finding_.in_process = leader_.in_process;
    for (unsigned v = 0; v < thread_.size(); ++v) finding_.variants.push_back(describe_variant(v));
    finding_.recent_calls = history.before(thread_, position_);
    finding_.replication_buffer = dump_replication_buffer(thread_);
    if (divergence_.explain_remote) {
      divergence_.explain_remote(finding_);
    } else {
      explain_cause();
      explain_consequence();
    }
    add_notes();
    return std::move(finding_);
  }

 private:
  static std::string name_of(const Arrival& arrival) {
    if (arrival.kind == Kind::Call) return call_name(arrival.number);
    if (arrival.kind == Kind::Fault) return signal_name(arrival.signal.si_signo);
    return arrival.kind == Kind::Tsc ? "rdtsc" : "";
  }

  [[nodiscard]] bool is_stopped_by_heap(unsigned v) const {
    return divergence_.cause == Cause::Heap && v == odd_;
  }

  [[nodiscard]] std::string state_of(unsigned v) const {
    const Arrival& arrival = thread_.arrivals[v];
    const Task& task = thread_.task(v);
    if (const auto death = task.death()) {
      return "was killed by " + signal_name(WIFSIGNALED(*death) ? WTERMSIG(*death) : SIGKILL);
    }
    switch (arrival.kind) {
      case Kind::Call:
        return "calls " +
               CallText(arrival.number, arrival.record.arguments(), &arrival.record).str();
      case Kind::Tsc:
        return "reads the time stamp counter";
      case Kind::Sync:
        return "synchronises with another thread";
      case Kind::Fault:
        if (is_stopped_by_heap(v)) return "is stopped by its heap";
        return "crashes with " + describe_signal(arrival.signal);
      default:
        return task.runtime().in_ipmon(task.registers.pc()) ? "is in IP-MON" : "is still running";
    }
  }

  [[nodiscard]] bool leader_has_run_on() const {
    if (!leader_.in_process) return false;
    const Group& group = thread_.group();
    return position_ + group.entry_at(position_).header.size() != group.block->end;
  }

  [[nodiscard]] VariantFinding describe_variant(unsigned v) const {
    VariantFinding variant{.pid = thread_.process->pids[v],
                           .tid = thread_.task(v).tid(),
                           .state = state_of(v),
                           .has_run_on = v == 0 && leader_has_run_on(),
                           .backtrace = views_[v].backtrace()};
    if (thread_.arrivals[v].kind == Kind::Fault && !thread_.task(v).death() &&
        !is_stopped_by_heap(v)) {
      variant.instruction = views_[v].next_instruction();
      variant.registers = views_[v].registers().named();
    }
    return variant;
  }

  void conclude(const std::string& what, const char* kind, std::string hint) {
    const bool is_at_call = leader_.kind == Kind::Call && divergence_.cause != Cause::Killed &&
                            divergence_.cause != Cause::Heap;
    const std::string place =
        is_at_call ? " at " + CallText(leader_.number, leader_.record.arguments()).str() : "";
    finding_.headline = fmt::format(
        "{}{}: {}", divergence_.cause == Cause::Stall ? "stalled" : "diverged", place, what);
    finding_.kind = kind;
    finding_.hint = std::move(hint);
  }

  void explain_cause() {
    const std::string odd = fmt::format("variant {}", odd_);
    switch (divergence_.cause) {
      case Cause::Arguments:
      case Cause::Arrivals:
        return divergence_.difference ? explain_arguments(*divergence_.difference)
                                      : explain_arrivals();
      case Cause::Results:
        return conclude(odd + " got another result", "result",
                        "each variant runs this call itself, and they fared differently: one may "
                        "have reached a resource limit, or named memory that only another has");
      case Cause::Output:
        return conclude(odd + " cannot take the call's output", "output",
                        "the buffer is writable in the leader but not in this variant, so its "
                        "pointer or its length is wrong");
      case Cause::Stores:
        finding_.offset = divergence_.file_offset;
        return conclude(
            fmt::format("their stores into {} differ from byte {}", divergence_.file,
                        divergence_.file_offset),
            "stores",
            fmt::format("the program has put an address, or something computed from one, into a "
                        "mapped file. If it does so by design, use --tolerate {}",
                        divergence_.file));
      case Cause::Killed:
        return conclude(odd + " was killed", "killed",
                        "something outside killed one variant alone, such as a user or the "
                        "kernel's out-of-memory killer");
      case Cause::Tampering:
        return conclude(odd + " misused the monitor's code or buffers", "tampering",
                        "a wild jump or store has reached IP-MON, which no correct program does");
      case Cause::Injected:
        return conclude("the divergence was injected", "injected",
                        "the variants agreed, and --inject-divergence chose this call");
      case Cause::Heap:
        return explain_heap(odd);
      case Cause::Stall:
        return conclude(odd + " kept the others waiting beyond --stall-timeout", "stall",
                        "it is in a loop or a long computation that the others are not in, or it "
                        "polls for another thread; a longer timeout tells which");
    }
  }

  void explain_heap(const std::string& odd) {
    finding_.call.clear();
    switch (static_cast<heap::Misuse>(thread_.task(odd_).registers.arguments()[0])) {
      case heap::Misuse::Overflow:
        return conclude(
            odd + " found a damaged heap block", "heap",
            "the program has written past the end of the block that it now frees or resizes");
      case heap::Misuse::Underflow:
        return conclude(
            odd + " found a damaged heap block", "heap",
            "the program has written just before the block that it now frees or resizes");
      default:
        return conclude(
            odd + " gave its heap a pointer that is no live block", "heap",
            "the block was freed already, or the pointer is damaged or never came from malloc");
    }
  }

  void explain_arguments(const Difference& difference) {
    const Run& run = thread_.run;
    const auto meaning_of = [&](unsigned v, uint64_t value) { return views_[v].meaning_of(value); };
    const std::string what =
        explain_difference({thread_.arrivals, odd_, meaning_of, run.variants[0].map,
                            run.variants[odd_].map, run.settings.keeps_offsets()},
                           difference, finding_);
    const VariantFinding& leader = finding_.variants[0];
    if (finding_.kind == "derived" && !leader.has_run_on &&
        !is_same_place(leader.backtrace, finding_.variants[odd_].backtrace)) {
      return conclude(what, "control-flow", kControlFlowHint);
    }
    const std::string kind = finding_.kind;
    conclude(what, kind.c_str(), finding_.hint);
  }

  void explain_arrivals() {
    const bool leader_crashed = leader_.kind == Kind::Fault;
    const bool odd_crashed = thread_.arrivals[odd_].kind == Kind::Fault;
    if (!leader_crashed && !odd_crashed) {
      return conclude(
          fmt::format("variant {} makes another call, {}", odd_, name_of(thread_.arrivals[odd_])),
          "control-flow", kControlFlowHint);
    }
    const unsigned crashed = odd_crashed ? odd_ : 0;
    const bool is_one_sided = leader_crashed != odd_crashed;
    std::string hint = is_one_sided ? "the crash is one-sided: " : "the crashes differ: ";
    if (const auto owner = name_foreign_address(crashed)) {
      hint += fmt::format(
          "variant {} used an address that is valid only in variant {}. It came from outside, as "
          "in an attack, or the program passes addresses through a file or a pipe",
          crashed, *owner);
    } else {
      hint +=
          "a memory error, or a decision that depends on an address, has had another outcome "
          "in each layout";
    }
    conclude(is_one_sided
                 ? fmt::format("variant {} crashed and variant {} did not", crashed, odd_ - crashed)
                 : "they crashed in different ways",
             "crash", hint);
  }

  // Returns the variant to which the address of that one's fault belongs, if it is another.
  std::optional<unsigned> name_foreign_address(unsigned crashed) {
    const auto address = reinterpret_cast<uint64_t>(thread_.arrivals[crashed].signal.si_addr);
    if (views_[crashed].meaning_of(address)) return std::nullopt;
    for (unsigned v = 0; v < thread_.size(); ++v) {
      const auto meaning = views_[v].meaning_of(address);
      if (!meaning || !meaning->is_mapped) continue;
      finding_.variants[crashed].meaning =
          fmt::format("in variant {}, {:#x} is {}", v, address, meaning->str());
      return v;
    }
    return std::nullopt;
  }

  void explain_consequence() {
    const bool ran_ahead = thread_.uses_ipmon() &&
                           thread_.run.settings.policy == replication::Policy::Execution &&
                           has_effect_since(thread_.group(), position_);
    const Cause cause = divergence_.cause;
    finding_.effect_performed = divergence_.effect_performed || ran_ahead;
    std::string& text = finding_.consequence;
    if (cause == Cause::Output || cause == Cause::Results) {
      text = "The variants had agreed on the call, and it was performed.";
    } else if (finding_.effect_performed) {
      text = "Under --policy execution the leader did not wait: its output may have left.";
    } else if (cause != Cause::Arguments && cause != Cause::Arrivals) {
      text = "Nothing has left that the variants had not agreed on.";
    } else if (finding_.variants[0].has_run_on) {
      text = "The leader had run ahead, but only through calls without an outside effect.";
    } else if (leader_.kind == Kind::Call && writes_data(leader_.number)) {
      text = "Nothing was written.";
    } else if (leader_.kind == Kind::Call &&
               (!leader_.in_process || (leader_.call != nullptr && leader_.call->effect))) {
      text = "The call was not performed.";
    } else {
      text = "It had no outside effect.";
    }
  }

  void add_notes() {
    constexpr size_t kNamedMappings = 4;
    Lines& notes = finding_.notes;
    if (thread_.had_unaligned_signal) {
      notes.emplace_back(
          "Earlier, a signal came during a long computation, and its handler ran at a different "
          "point in each variant. That alone can make them differ.");
    }
    std::set<std::string> shared;
    for (const auto& [end, mapping] : thread_.space().shared) {
      if (mapping.object && shared.size() < kNamedMappings) {
        shared.insert(mapping.object->held ? "" : views_[0].name_of_mapping(mapping.range.start));
      }
    }
    shared.erase("");
    if (!shared.empty()) {
      notes.push_back(fmt::format(
          "The process shares a mapping of {}. If an unmonitored process has written to it, only "
          "the leader has seen that; --shared-memory deny makes programs do without.",
          joined({shared.begin(), shared.end()}, ", ")));
    }
    const auto has_loaded = [&](std::string_view library) {
      return std::ranges::any_of(thread_.space().code, [&](const auto& entry) {
        return entry.second.path.find(library) != std::string::npos;
      });
    };
    if (has_loaded("/libtsan.")) {
      finding_.hint = "ThreadSanitizer needs the kernel's own layout, which mvee does not offer";
    } else if (has_loaded("/libasan.") &&
               thread_.run.settings.layout != loader::Layout::Identical) {
      finding_.hint = "AddressSanitizer computes with addresses, and needs --layout identical";
    }
    if (finding_.kind == "derived" || finding_.kind == "control-flow") {
      if (!thread_.space().builds.empty()) {
        notes.emplace_back("The variants run different builds, which must make the same calls.");
      } else if (thread_.run.variants[0].map.is_scattered()) {
        // A weaker layout would hide the very errors that this one was chosen for.
        finding_.hint = finding_.hint.substr(0, finding_.hint.find(". Try --layout code"));
        notes.emplace_back(
            "Under --layout scattered, freed or uninitialised memory and the order of addresses "
            "differ too. A program that sorts or hashes by address needs --layout mirrored.");
      }
      if (!thread_.run.settings.variant_variables.empty()) {
        notes.emplace_back("--variant-env gives them different variables, which no call may show.");
      }
    }
    if (thread_.run.settings.layout == loader::Layout::Identical &&
        thread_.space().builds.empty() && thread_.run.settings.variant_variables.empty() &&
        (divergence_.cause == Cause::Arguments || divergence_.cause == Cause::Arrivals)) {
      notes.emplace_back(
          "The layouts are identical, so some input has reached the variants past the monitor.");
    }
  }

  static constexpr const char* kControlFlowHint =
      "the control flow differs: the variants took different branches since their last call, on "
      "damaged data or on something computed from an address. Try --layout code, or --break where "
      "the backtraces part";

  const Thread& thread_;
  const Divergence& divergence_;
  const Arrival& leader_;
  unsigned odd_;
  uint64_t position_;  // in the group's log, up to which the variants agree
  std::deque<VariantView> views_;
  Finding finding_;
};

}  // namespace

Finding explain(const Thread& thread, const Divergence& divergence, const History& history,
                image::Symbolizer& symbolizer) {
  return Explainer(thread, divergence, symbolizer).explain(history);
}

}  // namespace mvee
