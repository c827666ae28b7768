// How the leader's calls go into the ledger, whichever monitor takes them.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "replication/ledger.h"
#include "replication/log.h"
#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"

namespace mvee::replication {

// For a call that changes mappings, in any variant.
inline void note_memory_call(Ledger& ledger, uint64_t number, const syscalls::Arguments& args) {
  if (ledger.is_kept == 0) return;
  ++ledger.memory_calls;
  if (number == SYS_madvise && args[2] == MADV_DONTFORK) ledger.hides_memory = 1;
}

// `survived` unless the round ends in a rollback.
inline void end_round(Ledger& ledger, bool survived) {
  Ledger::Round& round = ledger.present;
  ++ledger.round;
  if (survived && round.has_input != 0) ++ledger.served_rounds;
  for (uint32_t index = 0; survived && index < round.count && index < round.digests.size();
       ++index) {
    const uint32_t digest = round.digests[index];
    ledger.survived_digests[digest % ledger.survived_digests.size()] = digest;
  }
  round.count = round.has_input = round.has_new_input = round.has_silent_client = 0;
}

class Bookkeeper {
 public:
  using Arguments = syscalls::Arguments;
  using Stream = Ledger::Stream;

  Bookkeeper(Ledger& ledger, Seat seat, uint64_t number)
      : ledger_(ledger),
        caller_(ledger.callers[seat % kMaxSeats]),
        number_(number),
        role_(role_of(number)) {}

  // Whether the call is the wait for the next connection or event. An accept that follows a wait
  // for events is not.
  [[nodiscard]] bool is_wait() const {
    return role_ == Role::Wait || (role_ == Role::Accept && caller_.is_woken == 0);
  }
  [[nodiscard]] bool is_due_for_checkpoint() const {
    return ledger_.waits_until_checkpoint == 1 && is_wait();
  }
  [[nodiscard]] bool is_due_for_injection() const {
    return ledger_.calls_until_injection == 1 && role_ != Role::Clock;
  }

  void before(const Arguments& args) {
    ++caller_.calls;
    caller_.has_sent_part = 0;
    if (ledger_.calls_until_injection > 1 && role_ != Role::Clock) --ledger_.calls_until_injection;
    if (ledger_.waits_until_checkpoint > 1 && is_wait()) --ledger_.waits_until_checkpoint;
    if (role_ == Role::Memory) note_memory_call(ledger_, number_, args);
    const bool has_stream = role_ == Role::Read || role_ == Role::Write || role_ == Role::Close;
    caller_.pending = has_stream ? static_cast<uint32_t>(args[0]) + 1 : 0;
    caller_.is_accepting = role_ == Role::Accept ? 1 : 0;
  }

  // A round lasts until its deferred replies have been sent.
  template <class Memory>
  void after(const Arguments& args, int64_t result, Memory& memory, bool has_deferred = false) {
    if (is_wait() && !has_deferred) end_round(ledger_, true);
    if (role_ == Role::Wait || role_ == Role::Close) caller_.is_woken = role_ == Role::Wait ? 1 : 0;
    if (role_ == Role::Close) note_close(args[0]);
    if (role_ == Role::Write) note_write(args[0], is_whole_reply(args, result, memory));
    if (role_ == Role::Read && result >= 0) note_read(args, result, memory);
    if (role_ == Role::Accept && result >= 0) {
      note_connection(result, Stream::Origin::Accepted);
      if (Stream* stream = find(result)) stream->accepted = ledger_.round;
      ledger_.present.has_silent_client = 1;
    }
    if (number_ == SYS_splice && result > 0) {
      note_write(args[0], false);
      note_write(args[2], false);
    }
    caller_.pending = caller_.is_accepting = 0;
  }

  void note_close(uint64_t fd) {
    if (Stream* stream = find(fd))
      *stream = {.accepted = stream->accepted, .closed = ledger_.round};
  }
  void note_connection(uint64_t fd, Stream::Origin origin) {
    Stream* stream = find(fd);
    if (stream == nullptr) return;
    stream->origin = origin;
    if (static_cast<uint32_t>(fd) > ledger_.highest_connection) ledger_.highest_connection = fd;
  }

 private:
  enum class Role : uint8_t { Other, Clock, Wait, Accept, Read, Write, Close, Memory };

  static constexpr Role role_of(uint64_t number) {
    switch (number) {
      // clang-format off
      // Natively these are no system calls.
      case kReadTsc: case SYS_clock_gettime: case SYS_clock_getres: case SYS_gettimeofday:
      case syscalls::nr::time: case SYS_getcpu: return Role::Clock;
      case syscalls::nr::epoll_wait: case SYS_epoll_pwait: case SYS_epoll_pwait2: case syscalls::nr::poll:
      case SYS_ppoll: case syscalls::nr::select: case SYS_pselect6: return Role::Wait;
      case SYS_accept: case SYS_accept4: return Role::Accept;
      case SYS_read: case SYS_readv: case SYS_preadv2: case SYS_recvfrom: case SYS_recvmsg:
      case SYS_recvmmsg: return Role::Read;
      case SYS_write: case SYS_writev: case SYS_pwritev2: case SYS_sendto: case SYS_sendmsg:
      case SYS_sendmmsg: case SYS_sendfile: case SYS_shutdown: return Role::Write;
      case SYS_close: return Role::Close;
      case SYS_mmap: case SYS_munmap: case SYS_mremap: case SYS_mprotect: case SYS_pkey_mprotect:
      case SYS_madvise: case SYS_brk: case SYS_shmat: case SYS_shmdt: return Role::Memory;
      default: return Role::Other;
        // clang-format on
    }
  }

  [[nodiscard]] Stream* find(uint64_t fd) const {
    const auto index = static_cast<uint32_t>(fd);
    return index < Ledger::kDescriptors ? &ledger_.streams[index] : nullptr;
  }

  template <class Memory>
  void note_read(const Arguments& args, uint64_t size, Memory& memory) {
    std::array<uint64_t, 64> words;
    const bool is_seen = (number_ == SYS_read || number_ == SYS_recvfrom) && size != 0;
    const uint64_t seen = !is_seen ? 0 : size < sizeof words ? size : sizeof words;
    words[0] = words[seen / 8 % words.size()] = 0;
    memory.read(args[1], words.data(), seen);
    uint64_t hash = size;
    for (uint64_t index = 0; index * 8 < seen; ++index) {
      hash = (hash ^ hash >> 29 ^ words[index]) * 0x9e3779b97f4a7c15;
    }
    note_input(is_seen && seen == size ? static_cast<uint32_t>(hash >> 32) : 0);

    Stream* stream = find(args[0]);
    if (stream == nullptr || size == 0) return;
    const bool is_client = stream->origin != Stream::Origin::Other || stream == find(0) ||
                           (number_ != SYS_read && number_ != SYS_readv);
    if (is_client) ledger_.present.has_input = 1;
    constexpr uint64_t kTlsRecord = 0x0314;  // its type, from 20 to 23, and major version
    if ((words[0] & 0xfffc) == kTlsRecord) stream->is_encrypted = 1;
    if (stream->is_encrypted != 0 || (stream->awaits_reply != 0 && stream->used != ledger_.round)) {
      stream->broken = ledger_.round;
    }
    stream->used = ledger_.round;
    stream->has_read = stream->awaits_reply = 1;
  }

  // 0 for input that was not looked at.
  void note_input(uint32_t digest) {
    Ledger::Round& round = ledger_.present;
    round.has_silent_client = 0;
    if (digest != 0 && ledger_.survived_digests[digest % ledger_.survived_digests.size()] == digest)
      return;
    round.has_new_input = 1;
    if (digest != 0) round.digests[round.count++ % round.digests.size()] = digest;
  }

  // More may follow a large write, although the kernel has taken all of it.
  template <class Memory>
  bool is_whole_reply(const Arguments& args, int64_t result, Memory& memory) const {
    constexpr int64_t kLarge = 16 * 1024;
    constexpr uint64_t kMostParts = 64;
    if (result <= 0 || result >= kLarge || number_ == SYS_sendmmsg) return false;
    uint64_t size = result;
    if (number_ == SYS_write || number_ == SYS_sendto) return size == args[2];
    if (number_ == SYS_sendfile) return size == args[3];
    syscalls::abi::MessageHeader header{.vectors = args[1], .vector_count = args[2]};
    if (number_ == SYS_sendmsg) memory.read(args[1], &header, sizeof header);
    if (header.vector_count > kMostParts) return false;
    for (uint64_t index = 0; index < header.vector_count; ++index) {
      syscalls::abi::IoVector part{};
      memory.read(header.vectors + index * sizeof part, &part, sizeof part);
      size -= part.length;
    }
    return size == 0;
  }

  void note_write(uint64_t fd, bool is_whole) {
    Stream* stream = find(fd);
    if (stream == nullptr) return;
    if (!is_whole || stream->used != ledger_.round) stream->broken = ledger_.round;
    stream->used = ledger_.round;
    stream->awaits_reply = 0;
  }

  Ledger& ledger_;
  Ledger::Caller& caller_;
  uint64_t number_;
  Role role_;
};

}  // namespace mvee::replication
