#include "ghumvee/handlers/staged_calls.h"

#include <sys/syscall.h>

#include "ghumvee/base/random.h"
#include "ghumvee/handlers/environments.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/hidden_memory.h"
#include "replication/input_copies.h"
#include "replication/staging.h"

namespace mvee {
namespace {

using replication::kPageSize;
using Copies = replication::InputCopies<const Memory>;
using Staging = replication::Staging<const Memory>;

// The bytes, their alignment, and the structures that point to them.
uint64_t room_for(const Record& record) {
  constexpr uint64_t kPerPiece = 64;
  uint64_t room = syscalls::abi::kArgumentStringMax + 4 * kPageSize;
  for (const Piece& piece : record.pieces()) {
    const uint64_t size = piece.item.kind == replication::Item::Kind::Bytes ? piece.item.value : 0;
    room += kPerPiece + size + std::min(size, kPageSize);
  }
  return replication::align_up(room);
}

std::optional<Range> map_for_one_call(Thread& thread, uint64_t size) {
  const Range zone = thread.run.variants[0].map.at(replication::zone::kHidden);
  int64_t result = -EEXIST;
  for (int attempt = 0; attempt < 64 && result == -EEXIST && size < zone.size() / 8; ++attempt) {
    result = thread.leader().call(
        SYS_mmap, {loader::draw_place(zone, size, secret_random), size, replication::kReadWrite,
                   replication::kFreshMapping | MAP_NORESERVE});
  }
  if (result < 0) return std::nullopt;
  const Range area = Range{0, size}.shifted(result);
  thread.leader().call(SYS_madvise, {area.start, size, MADV_DONTFORK});
  return area;
}

// No token has kept the leader's input as it was when it was compared.
void compare_copies(Thread& thread, const syscalls::Arguments& copied) {
  if (thread.run.observer.tolerated_arguments(thread) != 0) return;
  Record& record = thread.arrivals[0].record;
  Record original = std::exchange(record, Record::of_task(thread.call(), copied, thread.memory(0)));
  if (!passes_own_variables(thread)) thread.compare_records();
  record = std::move(original);
}

bool will_wait(const Thread& thread) {
  return replication::may_wait_for_a_task(thread.call(), thread.args(), [&](uint64_t fd) {
    return thread.process->borrows_space ? replication::DescriptorKind::Unknown
                                         : thread.space().block->descriptors.get(fd);
  });
}

int64_t run_waiting(Thread& thread, const syscalls::Arguments& args) {
  const syscalls::Call& call = thread.call();
  if (!thread.group().has_others() || !std::ranges::any_of(call.args, Staging::concerns) ||
      !ensure_staging(thread)) {
    return run_blocking(thread, call.number, args);
  }
  const Memory memory = thread.memory(0);
  Staging staging(call, args, thread.staging, memory);
  return staging.empty(run_blocking(thread, call.number, staging.fill()));
}

}  // namespace

std::optional<int64_t> run_on_copies(
    Thread& thread, const std::function<int64_t(const syscalls::Arguments&)>& run) {
  const syscalls::Arguments args = thread.args();
  if (!Copies::concerns(thread.call())) return run(args);
  const uint64_t room = room_for(thread.arrivals[0].record);
  const bool is_large = room > replication::input_area(0).size() || !ensure_staging(thread);
  const std::optional<Range> area =
      is_large ? map_for_one_call(thread, room) : replication::input_area(thread.staging);
  if (!area) return std::nullopt;

  const Memory memory = thread.memory(0);
  Copies copies(thread.call(), args, *area, memory);
  std::optional<int64_t> result;
  if (copies.fill()) {
    if (thread.space().is_parallel()) compare_copies(thread, copies.arguments());
    result = copies.finish(run(copies.arguments()));
  }
  if (is_large && result != Task::kExecuted) thread.leader().call(SYS_munmap, {area->start, room});
  return result;
}

int64_t run_staged(Thread& thread, bool may_block) {
  const bool waits = may_block && !thread.arrivals[0].is_unmatched && will_wait(thread);
  const auto run = [&](const syscalls::Arguments& args) {
    return waits ? run_waiting(thread, args)
                 : thread.leader().run(thread.call().number, args, false);
  };
  const AddressSpace& space = thread.space();
  // Whoever maps an object of this process meanwhile joins its group.
  const bool others_may_run =
      space.is_parallel() || (waits && (thread.group().has_others() || !space.shared.empty()));
  if (!others_may_run) return run(thread.args());
  if (const std::optional<int64_t> result = run_on_copies(thread, run)) return *result;
  // Keeping the token is as safe, although the call may then wait for a thread that cannot run.
  return space.is_parallel() ? -ENOMEM : thread.leader().run(thread.call().number, thread.args());
}

}  // namespace mvee
