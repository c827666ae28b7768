#include "ghumvee/image/isolated.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <memory>

namespace mvee::image {
namespace {

constexpr size_t kMaxAnswerSize = size_t{16} << 20;
constexpr rlim_t kMaxGrowth = rlim_t{4} << 30;
// Only for a child that is stuck without computing: a busy machine should not cost an answer.
constexpr unsigned kWallSeconds = 60;

struct Mailbox {
  std::atomic<bool> is_complete;
  size_t size;
  uint8_t bytes[kMaxAnswerSize];
};

// The monitor's own threads may have reserved any amount already.
void limit_growth() {
  rlim_t pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages)) return;
  const rlim_t bytes = pages * static_cast<rlim_t>(getpagesize()) + kMaxGrowth;
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
}

void confine(std::chrono::milliseconds cpu_limit) {
  close_range(0, ~0U, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);  // no core file
  limit_growth();

  sigset_t fatal;
  sigemptyset(&fatal);
  for (const int number : {SIGALRM, SIGPROF, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    (void)std::signal(number, SIG_DFL);
    sigaddset(&fatal, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
  const itimerval cpu{.it_value = {cpu_limit.count() / 1000, cpu_limit.count() % 1000 * 1000}};
  setitimer(ITIMER_PROF, &cpu, nullptr);
  alarm(kWallSeconds);
}

// An exception must not unwind into the copy of the monitor.
[[noreturn]] void run_child(const std::function<void(Answer&)>& compute,
                            Mailbox& mailbox) noexcept {
  Answer answer;
  compute(answer);
  if (answer.bytes().size() <= kMaxAnswerSize) {
    std::ranges::copy(answer.bytes(), mailbox.bytes);
    mailbox.size = answer.bytes().size();
    mailbox.is_complete = true;
  }
  _exit(0);
}

// The child starts with every signal blocked, so that it runs none of the monitor's handlers.
pid_t fork_with_signals_blocked() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = fork();
  if (child != 0) pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return child;
}

}  // namespace

void Answer::add_number(uint64_t number) {
  for (int shift = 0; shift < 64; shift += 8)
    bytes_.push_back(static_cast<uint8_t>(number >> shift));
}

void Answer::add_string(std::string_view text) {
  std::ranges::copy(text.substr(0, text.find('\0')), std::back_inserter(bytes_));
  bytes_.push_back(0);
}

std::optional<std::vector<uint8_t>> run_isolated(const std::function<void(Answer&)>& compute,
                                                 std::chrono::milliseconds cpu_limit) {
  void* shared = mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (shared == MAP_FAILED) return std::nullopt;
  const auto unmap = [](Mailbox* mapped) { munmap(mapped, sizeof(Mailbox)); };
  const std::unique_ptr<Mailbox, decltype(unmap)> mailbox(static_cast<Mailbox*>(shared));

  const pid_t child = fork_with_signals_blocked();
  if (child == -1) return std::nullopt;
  if (child == 0) {
    confine(cpu_limit);
    run_child(compute, *mailbox);
  }
  while (waitpid(child, nullptr, 0) == -1 && errno == EINTR) {
  }
  const size_t size = mailbox->size;
  if (!mailbox->is_complete || size > kMaxAnswerSize) return std::nullopt;
  return std::vector<uint8_t>(mailbox->bytes, mailbox->bytes + size);
}

}  // namespace mvee::image
