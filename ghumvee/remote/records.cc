#include "ghumvee/remote/records.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/remote/digest.h"
#include "ghumvee/remote/wire.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/codec/reading.h"

namespace mvee::remote {
namespace {

using replication::Item;

constexpr uint64_t kDigestMarker = 0xd16e'd16e'd16e'd16e;

void append_item(Bytes& out, Item::Kind kind, uint8_t argument, uint64_t value) {
  const std::array<uint64_t, 2> words{static_cast<uint64_t>(kind) | argument << 8U, value};
  static_assert(sizeof words == sizeof(Item) && offsetof(Item, argument) == 1);
  out.append(reinterpret_cast<const char*>(words.data()), sizeof words);
}

// The kernel faults where the bytes cannot be read, so that place counts instead of the rest.
void append_piece(Bytes& out, const Record& record, const Piece& piece) {
  const Item& item = piece.item;
  const size_t start = out.size();
  append_item(out, item.kind, item.argument, item.value);
  if (item.kind != Item::Kind::Bytes) return;
  const size_t contents = out.size();
  out.resize(contents + item.value);
  const uint64_t size =
      record.read(piece, 0, {reinterpret_cast<uint8_t*>(out.data()) + contents, item.value});
  out.resize(contents + replication::align_up(size, sizeof size));
  if (size == item.value) return;
  std::memcpy(&out[start + offsetof(Item, value)], &size, sizeof size);
  append_item(out, Item::Kind::Value, item.argument, syscalls::kFaultMarker);
}

Bytes digest_of(const Record& record, std::span<const Piece> pieces, bool tolerates_data) {
  Digest digest;
  std::array<uint8_t, 64 * 1024> chunk;
  for (const Piece& piece : pieces) {
    const Item& item = piece.item;
    const bool is_address = item.kind == Item::Kind::Address || item.kind == Item::Kind::Cookie;
    const std::array<uint64_t, 3> words{static_cast<uint64_t>(item.kind), item.argument,
                                        is_address ? 0 : item.value};
    digest.add(words.data(), sizeof words);
    if (tolerates_data && item.argument == kDataArgument) continue;
    uint64_t offset = 0;
    for (size_t size = chunk.size(); size == chunk.size(); offset += size) {
      size = record.read(piece, offset, chunk);
      digest.add(chunk.data(), size);
    }
    digest.add(&offset, sizeof offset);
  }
  return digest.finish();
}

Bytes flatten(const Record& record, bool tolerates_data) {
  constexpr size_t kKeptPieces = 16;
  const std::span<const Piece> pieces = record.pieces();
  uint64_t size = 0;
  for (const Piece& piece : pieces) size += piece.item.size();
  Bytes out;
  size_t index = 0;
  const auto is_kept = [&] {
    return size <= kLargestRecord ||
           (index < kKeptPieces && pieces[index].item.kind != Item::Kind::Bytes);
  };
  for (; index < pieces.size() && is_kept(); ++index) append_piece(out, record, pieces[index]);
  if (index == pieces.size()) return out;
  const uint8_t argument = pieces[index].item.argument;
  append_item(out, Item::Kind::Bytes, argument, kDigestSize);
  out += digest_of(record, pieces.subspan(index), tolerates_data);
  append_item(out, Item::Kind::Value, argument, kDigestMarker);
  return out;
}

Bytes describe_call(const Thread& thread, uint32_t flags) {
  const Arrival& arrival = thread.arrivals[0];
  if (arrival.call == nullptr) return {};
  if ((flags & Request::kWithoutData) != 0) {
    syscalls::Arguments args = thread.args();
    args[kDataArgument] = 0;
    return flatten(Record::of_task(*arrival.call, args, thread.memory(0)), false);
  }
  if (find_handler(arrival.number) != handle_clone) {
    return flatten(arrival.record, (flags & Request::kTolerated) != 0);
  }
  Record record = arrival.record;
  add_clone_details(thread, 0, record);
  return flatten(record, false);
}

bool is_harmless_for_loader(uint64_t number, const syscalls::Arguments& args) {
  switch (number) {
    case SYS_openat:
      return (args[2] & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
    case SYS_mmap:
      return (args[3] & MAP_TYPE) == MAP_PRIVATE;
    case SYS_prlimit64:
      return args[2] == 0;
      // clang-format off
    case SYS_read: case SYS_pread64: case SYS_close: case SYS_fstat: case SYS_newfstatat:
    case syscalls::nr::access: case SYS_faccessat: case syscalls::nr::readlink: case SYS_readlinkat:
    case SYS_getcwd: case SYS_uname: case SYS_mprotect: case SYS_set_tid_address:
    case SYS_set_robust_list: case SYS_rseq:
      // clang-format on
      return true;
    default:
      return false;
  }
}

bool arranges_own_data(const syscalls::Call& call, const syscalls::Arguments& args) {
  switch (call.number) {
    case SYS_mmap:
      return (args[3] & (MAP_TYPE | MAP_ANONYMOUS)) == replication::kPrivateMapping &&
             (args[2] & PROT_EXEC) == 0;
    case SYS_mprotect:
      return (args[2] & PROT_EXEC) == 0;
    case SYS_madvise:
      return args[2] <= replication::kLastPrivateAdvice;
    case SYS_munmap:
    case SYS_mremap:
      return true;
    default:
      return call.name == std::string_view("arch_prctl");
  }
}

}  // namespace

Request describe_arrival(const Thread& thread, uint32_t flags) {
  const Arrival& arrival = thread.arrivals[0];
  Request request{.flags = flags};
  switch (arrival.kind) {
    case Arrival::Kind::Call:
      request.call = static_cast<uint32_t>(arrival.number);
      request.record = describe_call(thread, flags);
      return request;
    case Arrival::Kind::Tsc:
      request.kind = Request::Kind::Counter;
      return request;
    case Arrival::Kind::Random:
      request.kind = Request::Kind::Random;
      return request;
    case Arrival::Kind::Fault:
      request.kind = Request::Kind::Fault;
      append_item(request.record, Item::Kind::Value, 0, arrival.signal.si_signo);
      append_item(request.record, Item::Kind::Address, 1,
                  reinterpret_cast<uint64_t>(arrival.signal.si_addr));
      break;
    default:
      request.kind = arrival.number != 0 ? Request::Kind::Pause : Request::Kind::Halt;
  }
  append_item(request.record, Item::Kind::Address, 2, thread.leader().registers.pc());
  return request;
}

bool is_digested(const Record& record) {
  return !record.pieces().empty() && record.pieces().back().item.value == kDigestMarker;
}

Record record_from(const Bytes& items) {
  syscalls::Arguments args{};
  // The registers come first, in their order.
  int last = -1;
  for (size_t at = 0; at + sizeof(Item) <= items.size(); at += sizeof(Item)) {
    Item item{};
    std::memcpy(&item, &items[at], sizeof item);
    if (item.kind == Item::Kind::Bytes || item.argument <= last || item.argument >= args.size())
      break;
    args[item.argument] = item.value;
    last = item.argument;
  }
  std::vector<uint8_t> payload(sizeof args + items.size());
  std::memcpy(payload.data(), args.data(), sizeof args);
  std::ranges::copy(items, payload.begin() + sizeof args);
  return Record::of_entry(std::move(payload));
}

bool is_own_business(const Thread& thread) {
  const Arrival& arrival = thread.arrivals[0];
  const bool by_loader = thread.space().interpreter.contains(thread.leader().registers.pc());
  if (arrival.kind == Arrival::Kind::Tsc) return by_loader;
  if (arrival.kind != Arrival::Kind::Call || arrival.call == nullptr) return false;
  const syscalls::Arguments& args = arrival.record.arguments();
  return arranges_own_data(*arrival.call, args) ||
         (by_loader && is_harmless_for_loader(arrival.number, args));
}

}  // namespace mvee::remote
