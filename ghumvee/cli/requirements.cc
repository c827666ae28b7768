#include "ghumvee/cli/requirements.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/error.h"
#include "ghumvee/cli/isa_limits.h"
#include "ipmon/kernel_patch.h"

namespace mvee {
namespace {

// Each trial runs in a process of its own, which it need not clean up. False leaves errno set.
using Trial = bool (*)();

constexpr long kWatchedWord = 0;

// A stopped tracee that dies with the trial, or -1.
pid_t start_tracee() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent) pause();
    _exit(0);
  }
  const bool stopped = child > 0 && ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACESECCOMP) == 0 &&
                       ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0 &&
                       waitpid(child, nullptr, 0) == child;
  return stopped ? child : -1;
}

bool has_proc() { return access("/proc/self/fd", R_OK) == 0; }

bool can_trace() { return start_tracee() > 0; }

bool can_filter() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program{1, &allow};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) ==
             0;
}

bool can_copy_memory() {
  long word = 0;
  const iovec range{&word, sizeof word};
  return process_vm_readv(getpid(), &range, 1, &range, 1, 0) > 0 &&
         process_vm_writev(getpid(), &range, 1, &range, 1, 0) > 0;
}

bool can_trap_rdtsc() { return prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0; }

bool can_describe_memory() {
  unsigned size = 0;
  return prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0) == 0;
}

bool can_seal_memory() {
  const int file = memfd_create("mvee", MFD_ALLOW_SEALING);
  return file >= 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
}

bool can_close_ranges() { return close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0; }

bool can_copy_descriptors() {
  const long handle = syscall(SYS_pidfd_open, getpid(), 0);
  return handle >= 0 && syscall(SYS_pidfd_getfd, handle, handle, 0) >= 0;
}

bool can_trace_other_users() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  errno = EPERM;
  return (sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE)) != 0;
}

bool can_set_watchpoints() {
  constexpr size_t kAddressRegister = kDebugRegistersOffset.value_or(0);
  constexpr size_t kControlRegister = kAddressRegister + 7 * sizeof(long);
  constexpr long kWatchWritesAtFirstAddress = 0x10001;
  errno = ENOTSUP;
  const pid_t tracee = kDebugRegistersOffset ? start_tracee() : -1;
  return tracee > 0 && ptrace(PTRACE_POKEUSER, tracee, kAddressRegister, &kWatchedWord) == 0 &&
         ptrace(PTRACE_POKEUSER, tracee, kControlRegister, kWatchWritesAtFirstAddress) == 0;
}

bool can_register_ipmon() {
  const ipmon::patch::Registration registration{.entry = 1, .gate = 2, .helper = 3, .leave = 4};
  const pid_t tracee = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ? start_tracee() : -1;
  if (tracee <= 0) return false;
  const long result = syscall(SYS_ptrace, long{ipmon::patch::kRegister}, long{tracee},
                              sizeof registration, &registration);
  if (errno == EIO) errno = ENOSYS;  // ptrace's answer to a request that it does not know
  return result == 0;
}

// A seccomp profile may kill the caller rather than refuse the call.
std::string obstacle_to(Trial trial) {
  const pid_t child = check(fork(), "start a probe");
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    _exit(trial() ? 0 : errno);
  }
  int status = 0;
  check(waitpid(child, &status, 0), "wait for a probe");
  if (WIFSIGNALED(status)) return std::string("killed: ") + strsignal(WTERMSIG(status));
  return status == 0 ? "" : error_text(WEXITSTATUS(status));
}

}  // namespace

std::vector<Feature> try_features() {
  std::signal(SIGCHLD, SIG_DFL);
  std::vector<Feature> features{
      {"proc", "look at the variants", nullptr, obstacle_to(has_proc)},
      {"ptrace", "stop and steer the variants", nullptr, obstacle_to(can_trace)},
      {"seccomp", "route each call to a monitor", nullptr, obstacle_to(can_filter)},
      {"process_vm_readv", "compare and copy buffers", nullptr, obstacle_to(can_copy_memory)},
      {"PR_SET_TSC",
       kCanAlwaysTrapCounter ? "make rdtsc equal in all variants"
                             : "make the counter equal in all variants",
       kCanAlwaysTrapCounter ? nullptr : "a program that reads it diverges",
       obstacle_to(can_trap_rdtsc)},
      {"PR_SET_MM_MAP", "move the heap and the stack", nullptr, obstacle_to(can_describe_memory)},
      {"memfd", "share the log with the variants", nullptr, obstacle_to(can_seal_memory)},
      {"close_range", "keep descriptors from followers",
       "a pipe that the program closes stays open until it exits", obstacle_to(can_close_ranges)},
      {"pidfd_getfd", "lend files to followers",
       "a program cannot map files after chroot or a change of user",
       obstacle_to(can_copy_descriptors)},
      {"CAP_SYS_PTRACE", "follow a change of user",
       "a program that is started as root cannot drop to another user",
       obstacle_to(can_trace_other_users)},
      {"debug-registers", "watch data, and break without patching code",
       "--watch and hardware breakpoints do not work", obstacle_to(can_set_watchpoints)},
  };
  if (kHasIpmon) {
    features.push_back({"protection-keys", "keep the program out of IP-MON's data",
                        "that data is only hidden", obstacle_to(try_protection_key)});
    features.push_back({"kernel-patch", "let IP-MON alone make unchecked calls",
                        "call sites are rewritten, and a key in memory admits IP-MON's calls",
                        obstacle_to(can_register_ipmon)});
  } else {
    features.push_back({"address-space", "have 4 KiB pages and 48-bit addresses", nullptr,
                        obstacle_to(has_usual_address_space)});
    features.push_back({"IP-MON", "check calls without a trap", "every call goes through ptrace",
                        "it exists only for x86-64"});
  }
  return features;
}

}  // namespace mvee
