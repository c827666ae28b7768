#include "ghumvee/process/hardening.h"

#include <cpuid.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include "ghumvee/base/protection_keys.h"
#include "ghumvee/policy/registration.h"
#include "ghumvee/tracee/kernel_patch.h"
#include "ipmon/thread_block.h"

namespace mvee {
namespace {

bool has_protection_keys() {
  static const bool kAvailable = try_protection_key();
  return kAvailable;
}

// Where PKRU lies among the vector registers.
unsigned rights_offset() {
  constexpr unsigned kStateLeaf = 0xd;
  constexpr unsigned kRightsComponent = 9;
  unsigned size = 0, offset = 0, unused = 0;
  __cpuid_count(kStateLeaf, kRightsComponent, size, offset, unused, unused);
  return offset;
}

void close_key(Task& task, unsigned key) {
  constexpr size_t kPresenceByte = 513;  // bits 8 to 15 of XSTATE_BV
  static const unsigned kRightsOffset = rights_offset();
  std::vector<uint8_t> state = task.vector_registers();
  uint8_t& rights = state.at(kRightsOffset + key / 4);
  const auto closed = static_cast<uint8_t>(rights | PKEY_DISABLE_ACCESS << key % 4 * 2);
  if (std::exchange(rights, closed) == closed) return;
  state[kPresenceByte] |= 2;
  task.set_vector_registers(state);
}

bool register_variants(const Thread& thread) {
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    const Task& task = thread.task(variant);
    const int error = register_ipmon(task, make_registration(thread.run.settings, task.runtime()));
    if (error == 0) continue;
    if (variant == 0) return false;
    throw Failure(fmt::format("cannot register the IP-MON of variant {} with the kernel: {}",
                              variant, error_text(error)));
  }
  return true;
}

}  // namespace

void find_hardening(Thread& thread) {
  if (!thread.run.uses_ipmon()) return;
  const bool is_patched = thread.space().kernel_hands_over = register_variants(thread);
  thread.run.update_outcome([&](Outcome& outcome) {
    if (!outcome.hardening) outcome.hardening = {has_protection_keys(), true, true};
    outcome.hardening->kernel_patch &= is_patched;
    outcome.hardening->hidden_gs &= is_patched;
  });
}

void take_protection_key(Thread& thread) {
  if (thread.space().protection_key != 0 || !has_protection_keys()) return;
  std::vector<int64_t> keys;
  keys.reserve(thread.size());
  for (const auto& task : thread.tasks) {
    keys.push_back(task->call(SYS_pkey_alloc, {0, PKEY_DISABLE_ACCESS}));
  }
  if (keys[0] > 0 && std::ranges::count(keys, keys[0]) == thread.size()) {
    thread.space().protection_key = static_cast<uint8_t>(keys[0]);
    return;
  }
  // The program has taken them all.
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    if (keys[variant] > 0)
      thread.task(variant).call(SYS_pkey_free, {static_cast<uint64_t>(keys[variant])});
  }
  thread.run.update_outcome([](Outcome& outcome) {
    if (outcome.hardening) outcome.hardening->protection_keys = false;
  });
}

bool put_behind_key(Thread& thread, unsigned variant, Range range) {
  const uint64_t key = thread.space().protection_key;
  return key == 0 || range.size() == 0 ||
         thread.task(variant).call(SYS_pkey_mprotect,
                                   {range.start, range.size(), replication::kReadWrite, key}) == 0;
}

void step_out_of_ipmon(Thread& thread, unsigned variant) {
  Task& task = thread.task(variant);
  if (thread.space().protection_key != 0) close_key(task, thread.space().protection_key);
  if (!thread.space().kernel_hands_over || task.ipmon_block == 0) return;
  const uint64_t porch = task.ipmon_block + ipmon::kPorchOffset;
  enable_ipmon(task, porch);
  if (task.registers.gs_base == porch) task.registers.gs_base = task.get_registers().gs_base;
}

bool names_monitor_key(const Thread& thread) {
  const uint32_t key = thread.space().protection_key;
  const uint64_t number = thread.call().number;
  if (key == 0 || (number != SYS_pkey_free && number != SYS_pkey_mprotect)) return false;
  return static_cast<uint32_t>(thread.args()[number == SYS_pkey_free ? 0 : 3]) == key;
}

}  // namespace mvee
