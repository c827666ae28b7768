// The part of each variant that belongs to the monitors, at an address that is fixed for the run
// because the seccomp filter names it: the stub's page, a scratch page and IP-MON's image.
#pragma once

#include <cstdint>
#include <span>

#include "loader/stub/offsets.h"
#include "replication/address_map.h"

extern "C" const uint8_t mvee_stub_begin[], mvee_stub_end[];

namespace mvee::loader {

inline std::span<const uint8_t> stub_image() { return {mvee_stub_begin, mvee_stub_end}; }

struct Runtime {
  static constexpr uint64_t kSize = 1 << 20;
  static constexpr uint64_t kScratchSize = STUB_GS_EXCHANGE - replication::kPageSize;

  uint64_t base = 0;

  [[nodiscard]] replication::Range range() const { return {base, base + kSize}; }
  [[nodiscard]] uint64_t vdso() const { return base; }
  [[nodiscard]] uint64_t kernel_vdso() const { return base + STUB_KERNEL_VDSO; }
  [[nodiscard]] uint64_t call_return() const { return base + STUB_CALL_RETURN; }
  [[nodiscard]] uint64_t report() const { return base + STUB_REPORT; }
  [[nodiscard]] uint64_t report_return() const { return base + STUB_REPORT_RETURN; }
  [[nodiscard]] uint64_t park() const { return base + STUB_PARK; }
  [[nodiscard]] uint64_t park_return() const { return base + STUB_PARK_RETURN; }
  [[nodiscard]] replication::Range vdso_sites() const {
    return {base + STUB_SITES, base + STUB_AGENT};
  }
  [[nodiscard]] uint64_t agent() const { return base + STUB_AGENT; }
  [[nodiscard]] uint64_t agent_trap_return() const { return base + STUB_AGENT_TRAP_RETURN; }
  // For the arguments of injected calls. Whoever holds the run token may use it.
  [[nodiscard]] uint64_t scratch() const { return base + replication::kPageSize; }
  [[nodiscard]] uint64_t gs_exchange() const { return base + STUB_GS_EXCHANGE; }
  // Zeros for `gs` to point to in a thread that does not use IP-MON.
  [[nodiscard]] uint64_t idle_block() const { return ipmon() - 64; }
  [[nodiscard]] uint64_t pass_count() const { return idle_block() + 8; }  // of --checkpoint-at
  [[nodiscard]] uint64_t park_lock() const { return idle_block() + 56; }
  [[nodiscard]] uint64_t ipmon() const { return base + STUB_IPMON; }
  [[nodiscard]] bool in_ipmon(uint64_t address) const {
    return address >= ipmon() && address < base + STUB_IPMON_END;
  }
};

}  // namespace mvee::loader
