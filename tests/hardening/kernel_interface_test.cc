// The kernel patch by itself, with a monitor of a few instructions and no seccomp filter.
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/hardening/support.h"

// It makes the call, and adds the word behind its `gs` to the result.
asm(R"(
  .pushsection .text
toy_entry:
  mov %r11, %r15
  syscall
toy_gate:
  add %gs:0, %rax
  mov %rax, %rsi
  mov $1, %edi
  syscall
toy_leave:
  ud2
toy_helper_call:
  mov %edi, %eax
  syscall
toy_helper:
  ret
  .popsection
)");
extern "C" const char toy_entry[], toy_gate[], toy_leave[], toy_helper[];
extern "C" long toy_helper_call(int number);

namespace mvee::test {
namespace {

using KernelInterface = NeedsKernelPatch;
using ipmon::patch::Registration;

constexpr long kAdded = 1'000'000;

uint64_t word_for(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

Registration toy_registration() {
  Registration registration{.entry = word_for(toy_entry),
                            .gate = word_for(toy_gate),
                            .helper = word_for(toy_helper),
                            .leave = word_for(toy_leave)};
  registration.whitelist.add(SYS_getuid);
  registration.whitelist.add(SYS_pause);
  registration.unguarded.add(SYS_sched_yield);
  return registration;
}

uint64_t own_gs_base() {
  uint64_t base = 0;
  asm volatile("rdgsbase %0" : "=r"(base));
  return base;
}

// A child that has stopped before `body`, which says whether all is as it should be.
class Toy {
 public:
  explicit Toy(const std::function<bool()>& body, bool gives_up_privileges = true) : pid_(fork()) {
    if (check(pid_, "fork") == 0) {
      if (gives_up_privileges) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      ptrace(PTRACE_TRACEME, 0, 0, 0);
      raise(SIGSTOP);
      _exit(body() ? 0 : 1);
    }
    next_status();
    ptrace(PTRACE_SETOPTIONS, pid_, 0, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL);
  }
  Toy(const Toy&) = delete;
  Toy& operator=(const Toy&) = delete;
  ~Toy() {
    if (!has_ended_) kill(pid_, SIGKILL), waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

  // These return an errno.
  [[nodiscard]] int request(int operation, uint64_t address, const void* data) const {
    return syscall(SYS_ptrace, long{operation}, long{pid_}, address, data) == 0 ? 0 : errno;
  }
  [[nodiscard]] int give(const Registration& registration) const {
    return request(ipmon::patch::kRegister, sizeof registration, &registration);
  }
  [[nodiscard]] int enable() const { return request(ipmon::patch::kEnable, 0, &kAdded); }

  void start() const {
    ASSERT_EQ(give(toy_registration()), 0);
    ASSERT_EQ(enable(), 0);
    ptrace(PTRACE_CONT, pid_, 0, 0);
  }

  // Passes signals on until the child has ended, and counts the calls that were refused.
  bool succeeds() {
    int status = next_status();
    for (; !has_ended_; status = next_status()) {
      unsigned long message = 0;
      ptrace(PTRACE_GETEVENTMSG, pid_, 0, &message);
      if (status >> 16 == PTRACE_EVENT_SECCOMP && message == ipmon::patch::kRefusedEvent)
        ++refusals;
      ptrace(PTRACE_CONT, pid_, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    }
    return status == 0;
  }

  int refusals = 0;

 private:
  int next_status() {
    int status = 0;
    check(waitpid(pid_, &status, 0), "wait");
    has_ended_ = !WIFSTOPPED(status);
    return status;
  }

  pid_t pid_;
  bool has_ended_ = false;
};

TEST_F(KernelInterface, HandsOverOnlyTheWhitelist) {
  const long user = getuid(), group = getgid();
  Toy toy([&] {
    return syscall(SYS_getuid) == user + kAdded && syscall(SYS_getgid) == group &&
           own_gs_base() == 0;
  });
  toy.start();
  EXPECT_TRUE(toy.succeeds());
  EXPECT_EQ(toy.refusals, 0);
}

TEST_F(KernelInterface, FixesTheWhitelist) {
  const Toy toy([] { return true; });
  Registration registration = toy_registration();
  EXPECT_EQ(toy.give(registration), 0);
  EXPECT_EQ(toy.give(registration), 0);
  registration.whitelist.add(SYS_write);
  EXPECT_EQ(toy.give(registration), EBUSY);
}

TEST_F(KernelInterface, RejectsBadRequests) {
  using ipmon::patch::kEnable, ipmon::patch::kRegister;
  const Registration good = toy_registration();
  EXPECT_EQ(Toy([] { return true; }, false).give(good), EACCES);
  const Toy toy([] { return true; });
  EXPECT_EQ(toy.enable(), EINVAL);
  EXPECT_EQ(toy.request(kRegister, sizeof good - 1, &good), EINVAL);
  EXPECT_EQ(toy.request(kRegister, sizeof good, nullptr), EFAULT);
  for (const auto member : {&Registration::entry, &Registration::tsc_entry}) {
    Registration in_kernel = good;
    in_kernel.*member = ~uint64_t{0};
    EXPECT_EQ(toy.give(in_kernel), EINVAL);
  }
  ASSERT_EQ(toy.give(good), 0);
  EXPECT_EQ(toy.request(kEnable, 0, reinterpret_cast<void*>(~uint64_t{0})), EINVAL);
  EXPECT_EQ(toy.request(kEnable, 1, &kAdded), EINVAL);
}

TEST_F(KernelInterface, ReportsARefusalToTheTracer) {
  Toy toy([] {
    return toy_helper_call(SYS_sched_yield) == 0 && toy_helper_call(SYS_getpid) == -ENOSYS;
  });
  toy.start();
  EXPECT_TRUE(toy.succeeds());
  EXPECT_EQ(toy.refusals, 1);
}

TEST_F(KernelInterface, GivesAChildTheGuardsButNoCalls) {
  const long user = getuid();
  Toy toy([&] {
    if (fork() == 0) return syscall(SYS_getuid) == user && toy_helper_call(SYS_getpid) == -ENOSYS;
    int status = 1;
    return wait(&status) > 0 && status == 0;
  });
  toy.start();
  EXPECT_TRUE(toy.succeeds());
}

TEST_F(KernelInterface, ShowsNoOneTheMonitorsRegisters) {
  Toy toy([] {
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      const uint64_t place = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
      if (own_gs_base() != 0 ||
          place - word_for(toy_entry) <= word_for(toy_leave) - word_for(toy_entry))
        _exit(1);
    };
    sigaction(SIGUSR1, &action, nullptr);
    return syscall(SYS_pause) == -1 && errno == EINTR;
  });
  toy.start();
  await_call(toy.pid(), SYS_pause);
  const std::string shown = read_file("/proc/" + std::to_string(toy.pid()) + "/syscall");
  EXPECT_NE(std::stoull(shown.substr(shown.rfind(' ')), nullptr, 16), word_for(toy_gate));
  kill(toy.pid(), SIGUSR1);
  EXPECT_TRUE(toy.succeeds());
}

// This process has the same code at the same addresses as its monitored child.
TEST_F(KernelInterface, LeavesUnmonitoredProcessesAlone) {
  const long user = getuid();
  const Toy toy([] { return pause() == 0; });
  toy.start();
  await_call(toy.pid(), SYS_pause);
  EXPECT_EQ(syscall(SYS_getuid), user);
  EXPECT_EQ(toy_helper_call(SYS_getpid), getpid());
  for (const char* which : {"write_gs", "registers"}) {
    EXPECT_EQ(run(natively(guarded(which))).status, 0) << which;
  }
  const auto read_forbidden_counter = [] {
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    asm volatile("rdtsc" : : : "rax", "rdx");
    _exit(0);
  };
  EXPECT_EQ(run({.command = {"true"}, .prepare = read_forbidden_counter}).status,
            killed_by(SIGSEGV));
}

}  // namespace
}  // namespace mvee::test
