// Swapping epoll_data for a slot of the epoll table and back, as both monitors do it.
#pragma once

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "replication/process_block.h"

namespace mvee::replication {

inline constexpr unsigned kEpollEventArgument = 3;
inline constexpr unsigned kEpollEventsArgument = 1;

constexpr bool registers_epoll_data(const syscalls::Call& call) {
  return call.args[kEpollEventArgument].kind == syscalls::Kind::EpollEvent;
}
constexpr bool returns_epoll_data(const syscalls::Call& call) {
  return call.args[kEpollEventsArgument].kind == syscalls::Kind::EpollEvents;
}

// Makes the event that the kernel gets. False leaves the call as it is, for the kernel to refuse.
template <class Memory>
bool substitute_epoll_data(EpollTable& table, const syscalls::Arguments& args, Memory& memory,
                           epoll_event& event) {
  if (!memory.read(args[kEpollEventArgument], &event, sizeof event)) return false;
  event.data.u64 = table.slot_for(args[0], args[2]);
  return true;
}

template <class Memory>
void remember_epoll_data(EpollTable& table, unsigned variant, uint32_t slot,
                         const syscalls::Arguments& args, Memory& memory) {
  epoll_event event{};
  if (slot < EpollTable::kSlots && memory.read(args[kEpollEventArgument], &event, sizeof event)) {
    table.data[variant][slot] = event.data.u64;
    if (variant == 0) table.one_shots[slot] = (event.events & EPOLLONESHOT) != 0 ? event.events : 0;
    if (slot >= table.used) table.used = slot + 1;  // a node looks no slot up
  }
}

template <class Memory>
void restore_epoll_data(EpollTable& table, unsigned variant, const syscalls::Arguments& args,
                        int64_t count, Memory& memory) {
  std::array<epoll_event, 64> batch;
  for (int64_t done = 0; done < count; done += batch.size()) {
    const uint64_t address = args[kEpollEventsArgument] + done * sizeof(epoll_event);
    const uint64_t left = count - done;
    const uint64_t size = left < batch.size() ? left : batch.size();
    if (!memory.read(address, batch.data(), size * sizeof(epoll_event))) return;
    for (uint64_t index = 0; index < size; ++index) {
      const uint64_t slot = batch[index].data.u64;
      if (slot >= EpollTable::kSlots) continue;
      batch[index].data.u64 = table.data[variant][slot];
      if (variant == 0) table.one_shots[slot] = 0;
    }
    memory.write(address, batch.data(), size * sizeof(epoll_event));
  }
}

}  // namespace mvee::replication
