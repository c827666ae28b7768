#include "ghumvee/remote/replay.h"

#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/lockstep/impossible_calls.h"
#include "ghumvee/lockstep/rendezvous.h"
#include "ghumvee/lockstep/spin.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/remote/own_effects.h"
#include "ghumvee/remote/records.h"
#include "ghumvee/remote/session.h"
#include "replication/epoll.h"

namespace mvee::remote {
namespace {

using namespace std::chrono_literals;
using replication::Entry;
using replication::Item;
using Kind = Arrival::Kind;

class StreamOutputs : public Outputs {
 public:
  explicit StreamOutputs(Thread& thread) : thread_(thread) {}

  void copy_to(uint64_t address, uint64_t capacity) override {
    for_each_part([&](std::string_view data) {
      data = data.substr(0, capacity);
      if (!store(address, data)) throw Divergence{Divergence::Cause::Output, 0};
      address += data.size();
      capacity -= data.size();
    });
  }

  Bytes take() override {
    Bytes whole;
    for_each_part([&](std::string_view data) { whole += data; });
    return whole;
  }

 private:
  void for_each_part(const std::function<void(std::string_view)>& use) {
    for (bool has_more = true; has_more; Guest::of(thread_).inbox->consume()) {
      const Event event = await_event(thread_);
      const auto* output = std::get_if<Output>(&event);
      if (output == nullptr) throw Divergence{Divergence::Cause::Output, 0};
      use(output->data);
      has_more = output->has_more;
    }
  }

  // A read-only buffer that the kernel could not fill either is no difference.
  [[nodiscard]] bool store(uint64_t address, std::string_view data) const {
    const Memory memory = thread_.leader().memory();
    if (memory.write(address, data.data(), data.size())) return true;
    Bytes present(data.size(), 0);
    return memory.read(address, present.data(), present.size()) && present == data;
  }

  Thread& thread_;
};

uint64_t bytes_in(const Record& record) {
  uint64_t total = 0;
  for (const Piece& piece : record.pieces()) {
    if (piece.item.kind == Item::Kind::Bytes) total += piece.item.value;
  }
  return total;
}

class Replay {
 public:
  Replay(Session& session, Thread& thread)
      : session_(session),
        dialect_(session.dialect()),
        thread_(thread),
        task_(thread.leader()),
        guest_(Guest::of(thread)),
        rendezvous_(thread),
        effects_(session, thread) {}

  [[noreturn]] void run() {
    // The baton orders the threads here, so the token is always left lying.
    thread_.group().vacate({thread_.seat});
    arrival() = {};
    guest_.entry.reset();
    guest_.is_following = true;
    for (;;) {
      for (bool runs = false; !runs;) {
        Event event = await_event(thread_);
        runs = std::visit([this](auto& held) { return take(held); }, event);
      }
      await_arrival();
    }
  }

 private:
  [[nodiscard]] Arrival& arrival() const { return thread_.arrivals[0]; }
  [[nodiscard]] Inbox& inbox() const { return *guest_.inbox; }
  [[nodiscard]] bool has_flag(uint32_t flag) const { return (request_.flags & flag) != 0; }
  void require_call() const {
    if (!is_matched_ || arrival().call == nullptr) throw out_of_turn();
  }

  void await_arrival() {
    arrival() = {};
    guest_.expected.reset();
    is_matched_ = false;
    for (Clock::duration patience = 1ms; arrival().kind == Kind::None;) {
      if (const std::optional<Stop> stop = task_.poll()) {
        rendezvous_.receive(0, *stop);
        inbox().pump();  // it may have rung the doorbell
        if (arrival().kind != Kind::None && dialect_.is_own(thread_)) run_own();
      } else if (!inbox().halt_for(thread_)) {
        thread_.wait();
      } else if (!try_to_halt()) {
        thread_.wait(Clock::now() + (patience = std::min<Clock::duration>(2 * patience, 64ms)));
      }
    }
    guest_.entry = task_.registers;
    if (arrival().kind == Kind::Call) guest_.entry->rewind_call();
    thread_.station().placement.note_stop(thread_);
    rendezvous_.check_ipmon_base();
  }

  void run_own() {
    if (arrival().kind == Kind::Call) {
      effects_.run_own_call();
    } else {
      complete(static_cast<int64_t>(raw_time()));
    }
    arrival() = {};
    task_.resume();
  }

  // The follower may not have come to the leader's loop yet.
  bool try_to_halt() {
    const Stop stop = task_.halt();
    if (stop.kind != Stop::Kind::Interrupt) {
      task_.put_back(stop);
      return true;
    }
    const std::optional<Request> halt = inbox().halt_for(thread_);
    if (!halt || task_.runtime().range().contains(task_.registers.pc())) {
      task_.proceed();
      return false;
    }
    std::optional<uint64_t> goal;
    if (dialect_.is_twin()) goal = dialect_.own_word(record_from(halt->record).arguments()[2]);
    if ((halt->flags & Request::kUnaligned) == 0 && !prove_spin(thread_, 0, goal)) return false;
    task_.registers.leave_call();
    arrival().kind = Kind::Spin;
    return true;
  }

  std::optional<Difference> difference_from(const Arrival& expected, const Record& own) {
    const auto agree = [&](const Item& leader, const Item& item) {
      // Runtimes draw their hints at random, and one may happen to lie in a variant's slice.
      const bool is_hint = expected.number == SYS_mmap && leader.argument == 0 &&
                           (expected.record.arguments()[3] & replication::kAnyFixed) == 0;
      return (is_hint && leader.value == item.value) || dialect_.agree(leader, item);
    };
    const bool skips_data = has_flag(Request::kTolerated) && !is_digested(own);
    std::optional<Difference> difference =
        first_difference(expected.record, own, agree, skips_data ? 1U << kDataArgument : 0);
    if (!difference || arrival().call == nullptr) return difference;
    const bool is_excused =
        (has_flag(Request::kLogLine) && difference->argument != 0 &&
         !is_digested(expected.record)) ||
        (has_flag(Request::kInvalid) && error_in_every_variant(thread_, {}) == EINVAL) ||
        (has_flag(Request::kToItself) && !first_difference(expected.record, own, agree, ~0U) &&
         differs_only_in_pointers(expected.record, own));
    return is_excused ? std::nullopt : difference;
  }

  bool differs_only_in_pointers(const Record& leader, const Record& own) {
    using Words = std::array<uint64_t, replication::kLongestPointerMessage / sizeof(uint64_t)>;
    const auto words_in = [](const Record& record, size_t index) {
      Words words{};
      record.read(record.pieces()[index], 0,
                  {reinterpret_cast<uint8_t*>(words.data()), sizeof words});
      return words;
    };
    for (size_t piece = 0; piece < own.pieces().size(); ++piece) {
      const Item& item = own.pieces()[piece].item;
      if (item.kind != Item::Kind::Bytes) continue;
      const Words ours = words_in(leader, piece);
      const Words theirs = words_in(own, piece);
      for (size_t index = 0; index < ours.size(); ++index) {
        if (ours[index] == theirs[index]) continue;
        // Only such a word gets a stand-in.
        if (item.argument != kDataArgument || (index + 1) * sizeof(uint64_t) > item.value ||
            !dialect_.leader_map().contains(ours[index]) ||
            !dialect_.agree({Item::Kind::Address, 0, ours[index]},
                            {Item::Kind::Address, 0, theirs[index]})) {
          return false;
        }
      }
    }
    return true;
  }

  void compare() {
    const Arrival& expected = guest_.expected.emplace(dialect_.localize(request_, thread_));
    if (request_.kind == Request::Kind::Halt) {
      // The handler of an unaligned signal runs wherever each variant stands.
      const bool is_halted = arrival().kind == Kind::Spin && arrival().number == 0;
      if (is_halted || has_flag(Request::kUnaligned)) return;
    }
    const Arrival own = dialect_.own_arrival(thread_, request_.flags);
    if (expected.kind != own.kind || request_.kind == Request::Kind::Halt ||
        (expected.kind == Kind::Call && expected.number != own.number)) {
      throw Divergence{Divergence::Cause::Arrivals, 0};
    }
    if (const std::optional<Difference> difference = difference_from(expected, own.record)) {
      if (own.call != nullptr) arrival() = own;
      throw Divergence{Divergence::Cause::Arguments, 0, difference};
    }
  }

  // Gives the task the result of what it has arrived at.
  void complete(int64_t result) {
    if (arrival().kind == Kind::Call) {
      result = dialect_.localize_result(request_, thread_, result);
      if (has_flag(Request::kLogLine) && result > 0 && guest_.expected) {
        const auto left = static_cast<int64_t>(bytes_in(guest_.expected->record)) - result;
        result = std::max<int64_t>(static_cast<int64_t>(bytes_in(arrival().record)) - left, 0);
      }
    }
    rendezvous_.complete(result);
    guest_.entry.reset();
  }

  // Each is true if it has let the task run.

  bool take(Request& request) {
    if (arrival().kind == Kind::None || is_matched_) throw out_of_turn();
    request_ = std::move(request);
    compare();
    is_matched_ = true;
    if (has_flag(Request::kInProcess) && thread_.run.uses_ipmon()) {
      const uint64_t site =
          task_.registers.pc() - (arrival().kind == Kind::Call ? kSyscallLength : 0);
      if (heat_up(thread_, site)) speed_up(thread_, site);
    }
    if (request_.kind == Request::Kind::Pause) complete(0);
    inbox().consume();
    if (request_.kind != Request::Kind::Fault) return false;
    // The leader's death ends this process too, and leaves the only core file.
    while (!catches_fault(thread_)) thread_.wait();
    leave_monitor();
    deliver_fault(thread_);
    return true;
  }

  bool skip() {
    inbox().consume();
    return false;
  }

  void leave_monitor() const { thread_.group().block->seat(thread_.seat).in_monitor = 0; }

  bool take(const Answer& answer) {
    // IP-MON has compared the call, and has left a result that it cannot deal with.
    if (!is_matched_ && thread_.uses_ipmon() && arrival().kind != Kind::None) {
      is_matched_ = true;
      request_ = {};
    }
    if (!is_matched_) throw out_of_turn();
    inbox().consume();
    if (answer.flags == Entry::kNotRun) {
      is_matched_ = false;
      return false;
    }
    if (arrival().call != nullptr) take_outputs(answer);
    answer_ = answer.result;
    if (answer.flags != 0) return false;
    complete(*std::exchange(answer_, std::nullopt));
    leave_monitor();
    resume_all(thread_);
    return true;
  }

  void take_outputs(const Answer& answer) {
    StreamOutputs outputs(thread_);
    dialect_.store_outputs(request_, thread_, answer.result, outputs);
    replication::EpollTable& table = thread_.space().block->epoll;
    const Memory memory = task_.memory();
    if (replication::registers_epoll_data(thread_.call()) && answer.result == 0) {
      remember_epoll_data(table, 0, answer.slot, thread_.args(), memory);
    }
    if (replication::returns_epoll_data(thread_.call())) {
      restore_epoll_data(table, 0, thread_.args(), answer.result, memory);
    }
  }

  // IP-MON has stopped before one that it could not store.
  static bool take(const Output& /*output*/) { throw Divergence{Divergence::Cause::Output, 0}; }

  bool take(const Done& done) {
    if (!is_matched_) return skip();  // an exec is over already
    answer_.reset();
    if (arrival().call == nullptr || !done.was_run || !effects_.repeat(done.result)) {
      complete(done.result);
    }
    guest_.entry.reset();
    return skip();
  }

  bool take(const Go& go) {
    inbox().consume();
    if (answer_) complete(*std::exchange(answer_, std::nullopt));
    if (guest_.entry && arrival().kind == Kind::Call) task_.registers.rewind_call();
    guest_.entry.reset();
    if (std::exchange(thread_.blocked_signals, go.blocked_signals) != go.blocked_signals) {
      task_.set_signal_mask(go.blocked_signals);
    }
    if (!go.signal.empty()) {
      siginfo_t signal;
      std::memcpy(&signal, go.signal.data(), sizeof signal);
      if (!(*thread_.process->actions)[signal.si_signo].has_handler()) throw out_of_turn();
      task_.held_signals().push_back(effects_.own_signal(signal));
    }
    leave_monitor();
    resume_all(thread_, go.waiting_mask);
    return true;
  }

  bool take(const Execution& execution) {
    require_call();
    effects_.execute_program(execution);
    arrival() = {};
    guest_.entry.reset();
    is_matched_ = false;
    return false;
  }

  bool take(const Exit& exit) {
    if (!is_matched_) throw out_of_turn();
    const std::shared_ptr<Inbox> own = guest_.inbox;
    if (exit.is_whole_process || !has_live_siblings(thread_)) session_.expect_end(*guest_.process);
    try {
      exit_thread(thread_, exit.is_whole_process ? SYS_exit_group : SYS_exit, exit.status);
    } catch (const ThreadExited&) {
      own->consume();
      own->put_down_baton(thread_);
      throw;
    }
  }

  bool take(const Checkpoint& checkpoint) {
    guest_.process->rewinder.take_checkpoint(thread_, checkpoint.kept);
    return skip();
  }

  bool take(const PauseTrap& trap) {
    set_pause_trap(thread_, dialect_.own_word(trap.address), trap.is_set);
    return skip();
  }

  static bool take(const Image& /*image*/) { throw out_of_turn(); }

  // The other events belong to the call in progress.
  bool take(const auto& event) {
    require_call();
    effects_.take(event);
    return skip();
  }

  Session& session_;
  Dialect& dialect_;
  Thread& thread_;
  Task& task_;
  Guest& guest_;
  Rendezvous rendezvous_;
  OwnEffects effects_;
  Request request_;
  bool is_matched_ = false;  // the arrival has been compared
  std::optional<int64_t> answer_;
};

}  // namespace

Failure out_of_turn() {
  return Failure("the leader has sent a garbled message: an event out of turn");
}

Event await_event(Thread& thread) {
  for (;; thread.wait()) {
    if (std::optional<Event> event = Guest::of(thread).inbox->next(thread))
      return std::move(*event);
  }
}

void replay(Session& session, Thread& thread) { Replay(session, thread).run(); }

}  // namespace mvee::remote
