#include "ghumvee/process/hardening.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "ghumvee/arch/processor.h"
#include "ghumvee/policy/registration.h"
#include "ghumvee/tracee/kernel_patch.h"
#include "ipmon/thread_block.h"

namespace mvee {
namespace {

bool has_protection_keys() {
  static const bool kAvailable = try_protection_key();
  return kAvailable;
}

void close_key(Task& task, unsigned key) {
  std::vector<uint8_t> state = task.vector_registers();
  if (close_protection_key(state, key)) task.set_vector_registers(state);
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
  if (task.registers.ipmon_base() == porch)
    task.registers.set_ipmon_base(task.get_registers().ipmon_base());
}

bool names_monitor_key(const Thread& thread) {
  const uint32_t key = thread.space().protection_key;
  const uint64_t number = thread.call().number;
  if (key == 0 || (number != SYS_pkey_free && number != SYS_pkey_mprotect)) return false;
  return static_cast<uint32_t>(thread.args()[number == SYS_pkey_free ? 0 : 3]) == key;
}

}  // namespace mvee
