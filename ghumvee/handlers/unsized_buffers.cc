// Calls with a buffer whose size no argument states.
#include <sys/sem.h>
#include <sys/syscall.h>

#include "ghumvee/handlers/handlers.h"

namespace mvee {
namespace {

void copy_to_followers(Thread& thread, unsigned argument, size_t size) {
  std::vector<uint8_t> bytes(size);
  thread.leader().memory().read(thread.args()[argument], bytes.data(), size);
  for (unsigned v = 1; v < thread.size(); ++v) {
    if (!thread.task(v).memory().write(thread.args(v)[argument], bytes.data(), size)) {
      throw Divergence{Divergence::Cause::Output, v};
    }
  }
}

}  // namespace

void handle_semaphore_set(Thread& thread) {
  constexpr unsigned kValues = 3;
  Task& leader = thread.leader();
  // Unlike IPC_STAT, this needs no permission to read the set.
  const int64_t found =
      leader.call(SYS_semctl, {thread.args()[0], 0, SEM_STAT_ANY, leader.runtime().scratch()});
  const auto status = leader.memory().get<semid_ds>(leader.runtime().scratch());
  if (!status || found != static_cast<int>(thread.args()[0])) return thread.set_result(-EINVAL);
  const size_t size = status->sem_nsems * sizeof(unsigned short);
  const bool sets = static_cast<int>(thread.args()[2]) == SETALL;
  if (sets) {
    for (unsigned v = 0; v < thread.size(); ++v) {
      thread.arrivals[v].record.add_bytes(kValues, thread.args(v)[kValues], size);
    }
    thread.compare_records();
  }
  if (run_in_leader(thread, false) == 0 && !sets) copy_to_followers(thread, kValues, size);
}

void handle_file_system_name(Thread& thread) {
  constexpr unsigned kName = 2;
  if (run_in_leader(thread, false) != 0) return;
  copy_to_followers(thread, kName,
                    thread.leader().memory().string_length(thread.args()[kName], NAME_MAX) + 1);
}

}  // namespace mvee
