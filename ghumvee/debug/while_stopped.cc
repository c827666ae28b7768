#include "ghumvee/debug/while_stopped.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <memory>

#include "ghumvee/base/files.h"

namespace mvee {
namespace {

bool is_job_stopped(Task& task) {
  if (task.is_stopped()) return false;
  if (const std::optional<Stop> stop = task.poll()) {
    task.put_back(*stop);
    return false;
  }
  // The kernel shows an ordinary stop alike, but then has news for waitid.
  const std::string status = read_file(fmt::format("/proc/{}/status", task.tid()));
  siginfo_t news{};
  return status.find("\nState:\tt") != std::string::npos &&
         waitid(P_PID, task.tid(), &news, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
         news.si_pid == 0;
}

// Task::halt would keep asking until the job is continued, should it stop in the meantime.
bool halt_unless_job_stops(Task& task) {
  struct JobStopped {};
  const std::function<void(int)> usual = task.on_job_stop;
  task.on_job_stop = [usual](int signal) {
    if (usual) usual(signal);
    throw JobStopped{};
  };
  const auto restore = [&usual](Task* own) { own->on_job_stop = usual; };
  const std::unique_ptr<Task, decltype(restore)> restorer(&task, restore);
  try {
    task.put_back(task.halt());
  } catch (const JobStopped&) {
    return false;
  }
  return true;
}

}  // namespace

bool while_stopped(Task& task, const std::function<void()>& look) {
  if (is_job_stopped(task) || (!task.is_stopped() && !halt_unless_job_stops(task))) return false;
  look();
  return true;
}

}  // namespace mvee
