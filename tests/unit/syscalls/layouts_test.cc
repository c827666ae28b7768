// The sizes in the rows, against the C library's structures. One that is too large would copy the
// leader's neighbouring memory into the followers, which a running program might never notice.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/quota.h>
#include <linux/serial.h>
#include <mqueue.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/utsname.h>

#include <csignal>

#include "syscalls/abi/layouts.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/table/lookup.h"

namespace mvee::syscalls::test {
namespace {

static_assert(sizeof(abi::MessageHeader) == sizeof(msghdr));
static_assert(sizeof(abi::MultiMessageHeader) == sizeof(mmsghdr));
static_assert(sizeof(abi::InterfaceList) == sizeof(ifconf));
static_assert(sizeof(abi::SignalStack) == sizeof(stack_t));
static_assert(abi::kEpollEventSize == sizeof(epoll_event));

TEST(Layouts, AgreeWithTheCLibrary) {
  constexpr uint64_t kQuota = uint64_t{1} << 8;
  const struct {
    uint16_t number;
    size_t argument;
    size_t size;
    Arguments selecting{};
  } expected[] = {
      {nr::stat, 1, sizeof(struct stat)},
      {nr::statx, 4, sizeof(struct statx)},
      {nr::statfs, 1, sizeof(struct statfs)},
      {nr::fstatfs, 1, sizeof(struct statfs)},
      {nr::getrusage, 1, sizeof(rusage)},
      {nr::getrlimit, 1, sizeof(rlimit)},
      {nr::times, 0, sizeof(tms)},
      {nr::uname, 0, sizeof(utsname)},
      {nr::sysinfo, 0, sizeof(struct sysinfo)},
      {nr::adjtimex, 0, sizeof(timex)},
      {nr::gettimeofday, 1, sizeof(struct timezone)},
      {nr::timer_gettime, 1, sizeof(itimerspec)},
      {nr::rt_sigtimedwait, 1, sizeof(siginfo_t)},
      {nr::waitid, 2, offsetof(siginfo_t, si_status) + sizeof(int)},
      {nr::mq_getsetattr, 2, sizeof(mq_attr)},
      {nr::semop, 1, sizeof(sembuf)},
      {nr::shmctl, 2, sizeof(shmid_ds), {0, IPC_STAT}},
      {nr::shmctl, 2, sizeof(shminfo), {0, IPC_INFO}},
      {nr::shmctl, 2, sizeof(shm_info), {0, SHM_INFO}},
      {nr::msgctl, 2, sizeof(msqid_ds), {0, IPC_STAT}},
      {nr::msgctl, 2, sizeof(msginfo), {0, IPC_INFO}},
      {nr::semctl, 3, sizeof(semid_ds), {0, 0, IPC_STAT}},
      {nr::semctl, 3, sizeof(seminfo), {0, 0, IPC_INFO}},
      {nr::fcntl, 2, sizeof(struct flock), {0, F_GETLK}},
      {nr::fcntl, 2, sizeof(f_owner_ex), {0, F_GETOWN_EX}},
      {nr::ioctl, 2, sizeof(ifreq), {0, SIOCGIFFLAGS}},
      {nr::ioctl, 2, sizeof(arpreq), {0, SIOCGARP}},
      {nr::ioctl, 2, sizeof(serial_struct), {0, TIOCGSERIAL}},
      {nr::ioctl, 2, sizeof(serial_icounter_struct), {0, TIOCGICOUNT}},
      {nr::setsockopt, 3, sizeof(group_req), {0, SOL_IP, MCAST_JOIN_GROUP}},
      {nr::quotactl, 3, sizeof(if_dqinfo), {Q_GETINFO * kQuota}},
      {nr::quotactl, 3, sizeof(if_dqblk), {Q_GETQUOTA * kQuota}},
      {nr::quotactl, 3, sizeof(if_nextdqblk), {Q_GETNEXTQUOTA * kQuota}},
  };
  for (const auto& [number, argument, size, selecting] : expected) {
    const Call& call = *find_call(number, selecting);
    EXPECT_EQ(call.args[argument].element.size, size) << call.name << ' ' << selecting[1];
  }
}

}  // namespace
}  // namespace mvee::syscalls::test
