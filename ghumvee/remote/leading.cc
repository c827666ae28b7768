// Turns what the leader does in GHUMVEE into events.
#include "ghumvee/remote/leading.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/channels.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/lockstep/impossible_calls.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/remote/outlet.h"
#include "ghumvee/remote/records.h"
#include "ghumvee/remote/refusals.h"
#include "ghumvee/remote/starts.h"
#include "ghumvee/tracee/lending.h"
#include "replication/epoll.h"
#include "replication/results.h"

namespace mvee::remote {
namespace {

using replication::Entry;

// What is known of one thread. Only its own fiber uses this, once that has begun.
struct Lead {
  std::shared_ptr<Outlet> outlet;
  uint64_t process = 0;
  uint64_t next_stream = 0;  // during an exec
  std::vector<std::shared_ptr<const Offer>> offers;
  bool is_filled = false;
  bool is_dismissed = false;  // by a rollback
};

// The rows count these as effects, but nobody outside the process can tell.
bool stays_within_process(const syscalls::Call& call, const syscalls::Arguments& args) {
  switch (call.number) {
    case SYS_mmap:
    case SYS_mprotect:
      return (args[2] & PROT_EXEC) == 0;
    case SYS_prlimit64:
      return args[2] == 0;
      // clang-format off
    case SYS_munmap: case SYS_rt_sigaction: case SYS_rt_sigprocmask: case SYS_rt_sigreturn:
    case SYS_sigaltstack: case SYS_set_robust_list: case SYS_set_tid_address:
      // clang-format on
      return true;
    default:
      return call.runs_in == syscalls::Runs::Nowhere;
  }
}

bool needs_agreement(const Thread& thread) {
  const Arrival& arrival = thread.arrivals[0];
  if (arrival.kind != Arrival::Kind::Call) return arrival.kind == Arrival::Kind::Fault;
  return thread.run.settings.policy == replication::Policy::Comprehensive ||
         (arrival.call != nullptr && arrival.call->effect &&
          !stays_within_process(*arrival.call, thread.args()));
}

uint32_t flags_of_call(Thread& thread, unsigned tolerated) {
  const uint64_t number = thread.arrivals[0].number;
  uint32_t flags = 0;
  if ((tolerated >> kDataArgument & 1) != 0) {
    flags |= Request::kTolerated;
    if (number == SYS_write || number == SYS_writev) flags |= Request::kLogLine;
  }
  if (error_in_every_variant(thread, {}) == EINVAL) flags |= Request::kInvalid;
  if (sends_pointers_to_itself(thread)) flags |= Request::kToItself;
  return flags;
}

pid_t id_in_own_namespace(pid_t pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid));
  const size_t line = status.find("\nNSpid:");
  if (line == std::string::npos) return pid;
  const size_t last = status.rfind('\t', status.find('\n', line + 1));
  return static_cast<pid_t>(std::strtol(&status[last], nullptr, 10));
}

class Leading : public Nodes {
 public:
  Leading(Run& run, const RemoteOptions& options, bool rolls_back)
      : cluster_(run, options, rolls_back) {}

  void arrived(Thread& thread, unsigned tolerated) override {
    Lead& lead = lead_of(thread);
    Arrival& arrival = thread.arrivals[0];
    lead.is_filled = false;
    const bool asks_processor =
        arrival.kind == Arrival::Kind::Tsc || arrival.kind == Arrival::Kind::Random;
    const bool is_own = cluster_.has_other_builds() && is_own_business(thread);
    arrival.is_unmatched = is_own || (cluster_.has_foreign_nodes() && asks_processor);
    uint32_t flags = is_own ? uint32_t{Request::kOwnBusiness} : 0;
    if (arrival.call != nullptr) flags |= flags_of_call(thread, tolerated);
    if (arrival.kind == Arrival::Kind::Spin && thread.had_unaligned_signal &&
        !thread.leader().held_signals().empty()) {
      flags |= Request::kUnaligned;
    }
    lead.outlet->tell(thread, describe_arrival(thread, flags));
    if (needs_agreement(thread)) {
      lead.outlet->await_agreement(thread);
    } else {
      lead.outlet->keep_pace(thread);
    }
  }

  void settle(Thread& thread) override { outlet_of(thread).await_agreement(thread); }
  bool refuses(Thread& thread) override { return refusals_.apply(thread); }

  int64_t run_blocking(Thread& thread, uint64_t number, const syscalls::Arguments& args) override {
    return outlet_of(thread).run_blocking(thread, number, args);
  }

  void filled(Thread& thread, int64_t result) override {
    // Its handler has yet to put the details of a relayed signal right.
    if (thread.call().number != SYS_rt_sigtimedwait) send_outputs(thread, result);
  }

  void finished(Thread& thread, int64_t result, bool was_run) override {
    Lead& lead = lead_of(thread);
    const syscalls::Call* call = thread.arrivals[0].call;
    bool has_new_offer = false;
    if (call != nullptr && was_run && !replication::is_error(result)) {
      const bool fills_by_itself =
          call->runs_in == syscalls::Runs::Leader || call->number == SYS_rt_sigtimedwait;
      if (!lead.is_filled && fills_by_itself) send_outputs(thread, result);
      if (call->number == SYS_mmap) has_new_offer = offer_mapped_file(thread, lead);
    }
    // What it returns is the register of the code that the signal has interrupted.
    const bool has_result = call == nullptr || call->number != SYS_rt_sigreturn || !was_run;
    lead.outlet->tell(thread, Done{has_result ? result : 0, was_run});
    if (has_new_offer) {
      lead.outlet->await_agreement(thread);
      lead.offers.erase(lead.offers.begin(), lead.offers.end() - 1);
    }
  }

  void resuming(Thread& thread, const siginfo_t* signal,
                std::optional<uint64_t> waiting_mask) override {
    Go go{thread.blocked_signals, {}, waiting_mask};
    if (signal != nullptr) go.signal.assign(reinterpret_cast<const char*>(signal), sizeof *signal);
    Outlet& outlet = outlet_of(thread);
    outlet.tell(thread, std::move(go));
    outlet.flush();
  }

  void stored(Thread& thread, unsigned argument, uint32_t value) override {
    outlet_of(thread).tell(thread, Stored{argument, value});
  }

  void listed(Thread& thread, bool is_auxiliary, std::string_view text, uint64_t position,
              uint64_t size) override {
    Listing listing{is_auxiliary, {}, position};
    if (!is_auxiliary) {
      const size_t start = text.substr(0, position).rfind('\n') + 1;
      const size_t end = std::min(text.find('\n', position + size), text.size() - 1) + 1;
      listing = {false, Bytes(text.substr(start, end - start)), position - start};
    }
    lead_of(thread).is_filled = true;
    outlet_of(thread).tell(thread, std::move(listing));
  }

  void sent_stand_in(Thread& thread, size_t index, uint64_t word) override {
    outlet_of(thread).tell(thread, StandIn{static_cast<uint32_t>(index), word});
  }

  void received_pointers(Thread& thread, Words words, int64_t result) override {
    outlet_of(thread).tell(thread, Pointers{static_cast<Pointers::Kind>(words), result});
  }

  void trapped_pause(Thread& thread, uint64_t site, bool is_set) override {
    outlet_of(thread).tell(thread, PauseTrap{site, is_set});
  }

  void attached_ipmon(Thread& thread) override { outlet_of(thread).start_pump(); }
  [[nodiscard]] bool has_other_builds() const override { return cluster_.has_other_builds(); }
  [[nodiscard]] bool has_foreign_builds() const override { return cluster_.has_foreign_nodes(); }

  void cloned(Thread& parent, Thread& child, int pidfd) override {
    const Lead& lead = lead_of(parent);
    const bool is_thread = child.process == parent.process;
    const uint64_t process = is_thread ? lead.process : cluster_.new_id();
    const std::shared_ptr<Outlet> outlet =
        lead.outlet->serves(child.group()) ? lead.outlet
                                           : cluster_.open(cluster_.new_id(), child.process->group);
    const pid_t pid = child.process->pid();
    const pid_t own_tid = is_thread ? child.visible_tid : id_in_own_namespace(pid);
    add(child, outlet, process);
    lead.outlet->tell(parent, Child{child.seat, outlet->stream(), process,
                                    static_cast<uint32_t>(child.visible_tid),
                                    static_cast<uint32_t>(own_tid), pidfd});
    try {
      lead.outlet->await_agreement(parent);
    } catch (...) {
      if (!is_thread) kill(pid, SIGKILL);  // it may have no follower
      throw;
    }
  }

  void executed(Thread& thread, const Descriptor& file) override {
    const bool is_first = find(thread) == nullptr;
    Lead& lead = is_first ? add(thread, nullptr, cluster_.new_id()) : lead_of(thread);
    Execution described{.stream = lead.next_stream = cluster_.new_id()};
    const auto offer = [&](const std::string& path, Descriptor contents) {
      return lead.offers.emplace_back(cluster_.offer(std::move(contents), path))->file;
    };
    described.program =
        offer(thread.process->path, Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)));
    if (auto interpreter = find_interpreter(thread, file)) {
      described.interpreter = offer(interpreter->first, std::move(interpreter->second));
    }
    if (is_first) first_program_ = described.program.digest;
    described.is_first_program = described.program.digest == first_program_;
    if (!is_first) {
      lead.outlet->tell(thread, std::move(described));
      return lead.outlet->flush();
    }
    for (const Cluster::Node& node : cluster_.nodes()) {
      Bytes frame;
      encode(describe_start(thread, node.variant, lead.process, described), frame);
      Cluster::send(node, frame);
    }
  }

  void loaded(Thread& thread, const loader::StartInfo& info) override {
    Lead& lead = lead_of(thread);
    if (lead.outlet) lead.outlet->leave(thread);
    lead.outlet = cluster_.open(lead.next_stream, thread.process->group);
    lead.outlet->join(thread);
    lead.outlet->tell(thread, describe_image(info, thread.space().places));
    lead.outlet->await_agreement(thread);
    lead.offers.clear();
  }

  void exiting(Thread& thread, bool is_whole_process, uint64_t status) override {
    const Lead& lead = lead_of(thread);
    if (lead.is_dismissed) return;
    lead.outlet->tell(thread, Exit{is_whole_process, static_cast<uint32_t>(status)});
    lead.outlet->flush();
  }

  void process_ending(Thread& thread, bool shares_memory) override {
    const Lead* lead = find(thread);
    if (lead == nullptr) return;
    if (shares_memory && lead->outlet) return lead->outlet->end_process(lead->process);
    cluster_.broadcast(End{lead->process});
  }

  void thread_ended(Thread& thread) override {
    if (const Lead* lead = find(thread); lead != nullptr && lead->outlet) {
      lead->outlet->leave(thread);
    }
    const std::lock_guard lock(mutex_);
    leads_.erase(&thread);
  }

  void diverged(Thread& thread) override {
    if (const Lead* lead = find(thread); lead != nullptr && lead->outlet) {
      lead->outlet->ignore_verdicts();
    }
  }

  void checkpointed(Thread& thread, const std::vector<uint64_t>& kept) override {
    outlet_of(thread).tell(thread, Checkpoint{kept});
    settle(thread);
  }

  std::optional<std::string> rewind(Thread& thread, uint64_t checkpoint) override {
    return outlet_of(thread).rewind(thread, checkpoint);
  }

  void reassigned(Thread& thread, const std::map<pid_t, Thread*>& roles) override {
    const Lead& own = lead_of(thread);
    for (Thread* member : thread.process->threads) {
      Lead* lead = find(*member);
      (lead != nullptr ? *lead : add(*member, own.outlet, own.process)).is_dismissed = true;
    }
    std::vector<Role> listed;
    for (const auto& [saved_tid, member] : roles) {
      lead_of(*member).is_dismissed = false;
      listed.push_back({static_cast<uint32_t>(saved_tid), member->seat,
                        static_cast<uint32_t>(member->visible_tid)});
    }
    own.outlet->reassign(std::move(listed));
  }

 private:
  Lead* find(const Thread& thread) {
    const std::lock_guard lock(mutex_);
    const auto found = leads_.find(&thread);
    return found == leads_.end() ? nullptr : &found->second;
  }
  Lead& lead_of(const Thread& thread) {
    const std::lock_guard lock(mutex_);
    return leads_.at(&thread);
  }
  Outlet& outlet_of(const Thread& thread) { return *lead_of(thread).outlet; }

  Lead& add(Thread& thread, const std::shared_ptr<Outlet>& outlet, uint64_t process) {
    if (outlet) outlet->join(thread);
    const std::lock_guard lock(mutex_);
    return leads_[&thread] = {outlet, process};
  }

  void send_outputs(Thread& thread, int64_t result) {
    Lead& lead = lead_of(thread);
    lead.is_filled = true;
    Answer answer{result, 0, Entry::kThenTrap};
    if (replication::registers_epoll_data(thread.call()) && result == 0) {
      answer.slot = thread.space().block->epoll.slot_for(thread.args()[0], thread.args()[2]);
    }
    lead.outlet->tell(thread, answer);
    for_each_output(thread, 0, result, [&](Span span) {
      for (bool has_more = true; has_more; lead.outlet->keep_pace(thread)) {
        const size_t wanted = std::min<uint64_t>(span.filled, replication::Ring::kOutputChunk);
        Bytes data(wanted, 0);
        data.resize(thread.leader().memory().read_some(span.address, data.data(), wanted));
        span.address += wanted;
        span.filled -= wanted;
        has_more = span.filled != 0 && data.size() == wanted;
        lead.outlet->tell(thread, Output{std::move(data), has_more});
      }
    });
  }

  // True unless the nodes have had the time to ask for it. ld.so maps each file several times.
  bool offer_mapped_file(Thread& thread, Lead& lead) {
    const syscalls::Arguments& args = thread.arrivals[0].record.arguments();
    if ((args[3] & MAP_ANONYMOUS) != 0) return false;
    const std::optional<struct stat> status = descriptor_status(thread.leader(), args[4]);
    if (status && !S_ISREG(status->st_mode)) return false;
    auto offer = cluster_.offer(reopen(thread.leader(), thread.process->pid(), args[4]),
                                read_link(descriptor_path(thread.leader(), args[4])));
    lead.outlet->tell(thread, Mapped{offer->file});
    if (!lead.offers.empty() && lead.offers.back()->file.digest == offer->file.digest) return false;
    lead.offers.push_back(std::move(offer));
    return true;
  }

  Cluster cluster_;
  Refusals refusals_;
  Bytes first_program_;  // its digest
  std::mutex mutex_;
  std::unordered_map<const Thread*, Lead> leads_;
};

}  // namespace

void connect_nodes(Run& run, const RemoteOptions& options, bool rolls_back) {
  run.nodes = new Leading(run, options, rolls_back);  // see Cluster
}

}  // namespace mvee::remote
