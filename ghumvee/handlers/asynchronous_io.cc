// Linux AIO. The kernel would read and fill buffers after the call has returned, so each request is
// compared and run when it is submitted, as the kernel itself does for most files.
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/tracee/lending.h"
#include "replication/results.h"
#include "syscalls/abi/layouts.h"

namespace mvee {
namespace {

using replication::Item;

// libaio looks for a ring at a context's address, and makes a call if it finds none. So contexts
// are words of the vDSO.
constexpr uint64_t kMostContexts = 480;

uint64_t context_address(const Task& task, uint64_t index) {
  return task.runtime().vdso() + index * sizeof(uint64_t);
}

IoContext* find_context(Thread& thread) {
  const uint64_t offset = thread.args()[0] - context_address(thread.leader(), 0);
  auto& contexts = thread.space().io_contexts;
  const auto found = contexts.find(offset / sizeof(uint64_t));
  return offset % sizeof(uint64_t) == 0 && found != contexts.end() ? &found->second : nullptr;
}

int64_t set_up(Thread& thread) {
  constexpr uint32_t kLargest = 0x10000000 / sizeof(io_event);
  const auto capacity = static_cast<uint32_t>(thread.args()[0]);
  const auto before = thread.leader().memory().get<uint64_t>(thread.args()[1]);
  if (!before) return -EFAULT;
  if (*before != 0 || capacity == 0 || capacity > kLargest) return -EINVAL;
  auto& contexts = thread.space().io_contexts;
  uint64_t index = 0;
  while (contexts.contains(index)) ++index;
  const uint64_t allowed = std::strtoull(read_file("/proc/sys/fs/aio-max-nr").c_str(), nullptr, 10);
  if (index == kMostContexts || (allowed != 0 && capacity > allowed)) return -EAGAIN;
  for (unsigned v = 0; v < thread.size(); ++v) {
    Task& task = thread.task(v);
    if (!task.memory().put(thread.args(v)[1], context_address(task, index))) return -EFAULT;
  }
  constexpr uint64_t kSmallestRing = 127;
  contexts[index].capacity = std::max<uint64_t>(uint64_t{2} * capacity, kSmallestRing);
  return 0;
}

int64_t transfer(Thread& thread, const std::vector<iocb>& requests, bool writes, bool is_vector) {
  const auto at = [&](uint64_t offset) {
    return run_as(thread, writes ? SYS_pwritev2 : SYS_preadv2, [&](unsigned v) {
      const iocb& request = requests[v];
      syscalls::Arguments args{request.aio_fildes,
                               request.aio_buf,
                               request.aio_nbytes,
                               offset,
                               0,
                               static_cast<uint64_t>(request.aio_rw_flags)};
      if (is_vector) return args;
      // The scratch page may be used by another thread while this call blocks.
      args[1] = thread.task(v).below_stack(sizeof(iovec));
      args[2] = 1;
      thread.task(v).memory().put(args[1], std::array{request.aio_buf, request.aio_nbytes});
      return args;
    });
  };
  if (requests[0].aio_offset < 0) return -EINVAL;
  const int64_t result = at(requests[0].aio_offset);
  return result == -ESPIPE ? at(UINT64_MAX) : result;
}

int64_t perform(Thread& thread, const std::vector<iocb>& requests) {
  const uint16_t operation = requests[0].aio_lio_opcode;
  switch (operation) {
    case IOCB_CMD_PREAD:
    case IOCB_CMD_PWRITE:
      return transfer(thread, requests, operation == IOCB_CMD_PWRITE, false);
    case IOCB_CMD_PREADV:
    case IOCB_CMD_PWRITEV:
      return transfer(thread, requests, operation == IOCB_CMD_PWRITEV, true);
    case IOCB_CMD_FSYNC:
    case IOCB_CMD_FDSYNC:
      return thread.leader().call(operation == IOCB_CMD_FSYNC ? SYS_fsync : SYS_fdatasync,
                                  {requests[0].aio_fildes});
    default:
      return descriptor_status(thread.leader(), requests[0].aio_fildes) ? -EINVAL : -EBADF;
  }
}

// Returns 0, or why the request was not taken.
int64_t submit_one(Thread& thread, uint64_t index) {
  IoCompletion completion;
  std::vector<iocb> requests(thread.size());
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Memory memory = thread.task(v).memory();
    const auto address = memory.get<uint64_t>(thread.args(v)[2] + index * sizeof(uint64_t));
    iocb& request = requests[v];
    if (!address || !memory.read(*address, &request, sizeof request)) return -EFAULT;
    completion.request[v] = *address;
    completion.data[v] = request.aio_data;
    const bool signals = (request.aio_flags & IOCB_FLAG_RESFD) != 0;
    for (const uint64_t value : std::initializer_list<uint64_t>{
             request.aio_lio_opcode, request.aio_fildes, request.aio_flags,
             static_cast<uint64_t>(request.aio_offset), signals ? request.aio_resfd : 0}) {
      thread.arrivals[v].record.add(Item::Kind::Value, 2, value);
    }
  }
  thread.compare_records();
  for (Arrival& arrival : thread.arrivals) arrival.record.drop_last(5);

  const iocb& request = requests[0];
  const bool signals = (request.aio_flags & IOCB_FLAG_RESFD) != 0;
  if (signals) {
    const std::string name = read_link(descriptor_path(thread.leader(), request.aio_resfd));
    if (name != "anon_inode:[eventfd]") return name.empty() ? -EBADF : -EINVAL;
  }
  if (request.aio_reserved2 != 0 || static_cast<int64_t>(request.aio_nbytes) < 0) return -EINVAL;
  const IoContext* before = find_context(thread);
  if (before != nullptr && before->completed.size() >= before->capacity) return -EAGAIN;
  const int64_t result = completion.result = perform(thread, requests);
  if (result == -EBADF || result == -EINVAL || result == -EOPNOTSUPP ||
      replication::is_restart(result)) {
    return result;
  }
  if (IoContext* context = find_context(thread)) context->completed.push_back(completion);
  if (signals) {
    const uint64_t one = thread.leader().runtime().scratch();
    thread.leader().memory().put(one, uint64_t{1});
    thread.leader().call(SYS_write, {request.aio_resfd, one, sizeof one});
  }
  return 0;
}

int64_t submit(Thread& thread) {
  const auto count = static_cast<int64_t>(thread.args()[1]);
  if (count < 0 || find_context(thread) == nullptr) return -EINVAL;
  for (int64_t done = 0; done < count; ++done) {
    if (const int64_t error = submit_one(thread, done)) return done > 0 ? done : error;
  }
  return count;
}

// Only another thread can add a completion, so the leader sleeps a little at a time. False if a
// signal has come.
bool nap(Thread& thread) {
  const uint64_t time = thread.leader().below_stack(sizeof(timespec));
  thread.leader().memory().put(time, timespec{0, 1'000'000});
  const uint64_t mask = thread.call().number == SYS_io_pgetevents ? thread.args()[5] : 0;
  return !replication::is_restart(run_blocking(thread, SYS_pselect6, {0, 0, 0, 0, time, mask}));
}

int64_t get_events(Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const Memory memory = thread.leader().memory();
  const auto least = static_cast<int64_t>(args[1]);
  const auto most = static_cast<int64_t>(args[2]);
  Clock::time_point end = kNever;
  if (args[4] != 0) {
    constexpr time_t kYear = time_t{365} * 86400;
    const std::optional<timespec> timeout = memory.get<timespec>(args[4]);
    if (!timeout) return -EFAULT;
    end = Clock::now() + std::chrono::seconds(std::clamp<time_t>(timeout->tv_sec, 0, kYear)) +
          std::chrono::nanoseconds(timeout->tv_nsec % 1'000'000'000);
  }
  if (thread.call().number == SYS_io_pgetevents && args[5] != 0) {
    const auto pair = memory.get<syscalls::abi::SignalMaskPair>(args[5]);
    if (pair && pair->mask != 0 && pair->size != sizeof(uint64_t)) return -EINVAL;
    if (!pair || (pair->mask != 0 && !memory.get<uint64_t>(pair->mask))) return -EFAULT;
  }
  if (least < 0 || least > most) return -EINVAL;

  IoContext* context = nullptr;
  for (bool is_interrupted = false;; is_interrupted = !nap(thread)) {
    context = find_context(thread);
    if (context == nullptr) return -EINVAL;
    if (is_interrupted && context->completed.empty()) return -EINTR;
    if (is_interrupted || std::ssize(context->completed) >= least || Clock::now() >= end) break;
  }
  int64_t count = 0;
  for (; count < most && !context->completed.empty(); ++count) {
    const IoCompletion& done = context->completed.front();
    for (unsigned v = 0; v < thread.size(); ++v) {
      const io_event event{done.data[v], done.request[v], done.result};
      if (!thread.task(v).memory().put(thread.args(v)[3] + count * sizeof event, event)) {
        return count > 0 ? count : -EFAULT;
      }
    }
    context->completed.pop_front();
  }
  return count;
}

int64_t run_call(Thread& thread) {
  switch (thread.call().number) {
    case SYS_io_setup:
      return set_up(thread);
    case SYS_io_submit:
      return submit(thread);
    case SYS_io_cancel:  // nothing is ever in progress
      return thread.leader().memory().get<iocb>(thread.args()[1]) ? -EINVAL : -EFAULT;
    case SYS_io_destroy: {
      const IoContext* context = find_context(thread);
      const auto is_it = [context](const auto& entry) { return &entry.second == context; };
      return std::erase_if(thread.space().io_contexts, is_it) == 0 ? -EINVAL : 0;
    }
    default:
      return get_events(thread);
  }
}

}  // namespace

void handle_asynchronous_io(Thread& thread) { thread.set_result(run_call(thread)); }

}  // namespace mvee
