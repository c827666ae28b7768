#include "ghumvee/lockstep/spin.h"

#include <cstring>

#include "ghumvee/arch/trapped.h"
#include "ghumvee/image/encoding.h"
#include "ghumvee/image/step.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/signals.h"

namespace mvee {
namespace {

constexpr size_t kLongestCycle = 400;
// Registers may hold leftovers in the first laps, but then a spin must repeat itself.
constexpr unsigned kLapsToSettle = 4;

bool is_same_state(Registers a, Registers b) {
  a.keep_visible_state();
  b.keep_visible_state();
  return std::memcmp(&a, &b, sizeof a) == 0;
}

class Prover {
 public:
  Prover(Thread& thread, unsigned variant)
      : thread_(thread), variant_(variant), task_(thread.task(variant)) {}

  bool prove(std::optional<uint64_t> goal) {
    // Each step forces a SIGTRAP on the task, which must not cost the program its handler.
    const uint64_t mask = task_.signal_mask();
    const bool is_blocked = (mask & signal_bit(SIGTRAP)) != 0;
    if (is_blocked) task_.set_signal_mask(mask & ~signal_bit(SIGTRAP));
    const bool spins = find_cycle() && lap_changes_nothing() && reach_leader(goal);
    if (is_blocked) task_.set_signal_mask(mask);
    if (other_stop_) {
      task_.put_back(*other_stop_);
      return false;
    }
    if ((*thread_.process->actions)[SIGTRAP].handler == SignalAction::kIgnore) {
      repair_forced_signal(thread_, variant_, SIGTRAP);
    }
    if (!spins) task_.resume();
    return spins;
  }

 private:
  bool find_cycle() {
    std::map<uint64_t, std::vector<Registers>> seen;
    for (size_t count = 0; count < kLongestCycle; ++count) {
      std::vector<Registers>& before = seen[task_.registers.pc()];
      const auto is_same = [&](const Registers& r) { return is_same_state(r, task_.registers); };
      if (std::ranges::any_of(before, is_same)) return true;
      before.push_back(task_.registers);
      if (before.size() > kLapsToSettle || !step(false)) return false;
    }
    return false;
  }

  bool lap_changes_nothing() {
    const Registers start = task_.registers;
    const std::vector<uint8_t> vectors = task_.vector_registers();
    for (size_t count = 0; count < kLongestCycle; ++count) {
      if (!step(true)) return false;
      if (!is_same_state(start, task_.registers)) continue;
      return vectors == task_.vector_registers() &&
             std::ranges::all_of(overwritten_, [&](const auto& byte) {
               return task_.memory().template get<uint8_t>(byte.first) == byte.second;
             });
    }
    return false;
  }

  bool reach_leader(std::optional<uint64_t> goal) {
    if (!goal) goal = thread_.run.translate(thread_.leader().registers.pc(), variant_);
    for (size_t count = 0; count < kLongestCycle; ++count) {
      if (task_.registers.pc() == goal) return true;
      if (!step(false)) return false;
    }
    return false;
  }

  bool step(bool notes_writes) {
    const Registers& registers = task_.registers;
    if (task_.runtime().range().contains(registers.pc())) return false;
    std::array<uint8_t, image::kMaxInstructionLength> code{};
    const size_t size = task_.memory().read_some(registers.pc(), code.data(), code.size());
    const std::optional<image::Step> next = image::foresee_step({code.data(), size}, registers);
    if (!next) return false;
    if (variant_ == 0 && std::equal(kPause.begin(), kPause.end(), code.begin()) &&
        thread_.space().code_at(registers.pc()) != nullptr) {
      thread_.seen_pause = registers.pc();
      task_.set_attention(true);
    }
    if (next->exclusive) return pass_exclusive_store(*next);
    if (notes_writes && !note_writes(*next)) return false;
    const Stop stop = task_.step();
    const bool has_stepped = stop.kind == Stop::Kind::Fault && stop.signal.si_signo == SIGTRAP &&
                             stop.signal.si_code == TRAP_TRACE;
    if (!has_stepped) other_stop_ = stop;
    return has_stepped;
  }

  bool pass_exclusive_store(const image::Step& step) {
    const auto& [value, after] = *step.exclusive;
    std::vector<uint8_t> present(value.size());
    if (!task_.memory().read(step.writes.front().address, present.data(), present.size()) ||
        present != value) {
      return false;
    }
    task_.registers = after;
    task_.store_registers();
    return true;
  }

  bool note_writes(const image::Step& step) {
    for (const auto& [address, size] : step.writes) {
      std::vector<uint8_t> bytes(size);
      bytes.resize(task_.memory().read_some(address, bytes.data(), bytes.size()));
      for (size_t index = 0; index < bytes.size(); ++index) {
        overwritten_.emplace(address + index, bytes[index]);
      }
    }
    return !step.writes_elsewhere;
  }

  Thread& thread_;
  unsigned variant_;
  Task& task_;
  std::map<uint64_t, uint8_t> overwritten_;  // what each byte held when the lap began
  std::optional<Stop> other_stop_;
};

}  // namespace

bool prove_spin(Thread& thread, unsigned variant, std::optional<uint64_t> goal) {
  return Prover(thread, variant).prove(goal);
}

void set_pause_trap(Thread& thread, uint64_t site, bool is_set) {
  constexpr unsigned kTraps = 20'000;
  if (is_set) {
    thread.patch(site, kTrappedPause);
    thread.space().trapped_pauses[site] = kTraps;
  } else {
    thread.patch(site, kPause);
    thread.space().trapped_pauses.erase(site);
  }
  if (Nodes* nodes = thread.run.nodes) nodes->trapped_pause(thread, site, is_set);
}

}  // namespace mvee
