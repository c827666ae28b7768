// Each record comes from the real codec, run on this process's memory. arm64's constants and
// structures are spelled out as its kernel headers have them.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/time.h>

#include <csignal>
#include <cstring>
#include <random>
#include <set>

#include "ghumvee/translation/calls.h"
#include "ghumvee/translation/flags.h"
#include "ghumvee/translation/replies.h"
#include "syscalls/abi/names.h"
#include "syscalls/codec/inputs.h"
#include "syscalls/table/lookup.h"

namespace mvee::translation {
namespace {

namespace nr = syscalls::nr;
using Kind = replication::Item::Kind;
using syscalls::abi::Isa;

constexpr int kArmDirectory = 040000;
constexpr int kArmNoFollow = 0100000;
constexpr int kArmDirect = 0200000;

struct OwnMemory {
  static bool read(uint64_t address, void* out, size_t size) {
    return std::memcpy(out, reinterpret_cast<const void*>(address), size) != nullptr;
  }
  static int64_t string_length(uint64_t address, size_t limit) {
    return static_cast<int64_t>(strnlen(reinterpret_cast<const char*>(address), limit));
  }
};

struct FormSink {
  Form form;
  void value(uint8_t at, uint64_t word) { form.args[at].push_back({Kind::Value, word}); }
  void address(uint8_t at, uint64_t word) { form.args[at].push_back({Kind::Address, word}); }
  void cookie(uint8_t at, uint64_t word) { form.args[at].push_back({Kind::Cookie, word}); }
  void bytes(uint8_t at, uint64_t from, uint64_t size) {
    form.args[at].push_back({Kind::Bytes, 0, {reinterpret_cast<const char*>(from), size}});
  }
  static bool done() { return false; }
};

template <class... Values>
Form call(uint64_t number, Values... values) {
  const syscalls::Arguments args{(uint64_t)values...};
  OwnMemory memory;
  FormSink sink{{number}};
  walk_inputs(*syscalls::find_call(number, args), args, memory, sink);
  return sink.form;
}

bool agree(const Form& on_x86, const Form& on_arm) {
  return canonical(on_x86, Isa::X86) == canonical(on_arm, Isa::Arm);
}

// With the details that the monitor adds.
Form cloning(Form form, uint64_t stack) {
  form.args[0].insert(form.args[0].end(), {{Kind::Address, stack}, {}, {}});
  return form;
}

std::vector<std::pair<Form, Form>> equivalent_calls() {
  char out[256]{};
  const pollfd entry{3, POLLIN};
  const timespec time{2, 500'000'000};
  const timeval older_time{2, 500'000};
  const timeval older_times[] = {{1, 2}, {3, 4}};
  const timespec times[] = {{1, 2000}, {3, 4000}};
  const timespec whole_times[] = {{1, 0}, {3, 0}};
  const time_t seconds[] = {1, 3};
  const itimerval alarm{{}, {7, 0}};
  const uint64_t set = 8;
  const clone_args thread{.flags = CLONE_VM | CLONE_THREAD, .stack = 0x7000, .stack_size = 4096};
  constexpr int kHere = AT_FDCWD;
  return {
      {call(nr::open, "f", O_RDONLY, 77), call(nr::openat, kHere, "f", O_RDONLY, 88)},
      {call(nr::open, "f", O_CREAT, 0600), call(nr::openat, kHere, "f", O_CREAT, 0600)},
      {call(nr::open, "f", O_DIRECTORY), call(nr::openat, kHere, "f", kArmDirectory)},
      {call(nr::creat, "f", 0604),
       call(nr::openat, kHere, "f", O_CREAT | O_WRONLY | O_TRUNC, 0604)},
      {call(nr::stat, "f", out), call(nr::newfstatat, kHere, "f", out, 0)},
      {call(nr::lstat, "f", out), call(nr::newfstatat, kHere, "f", out, AT_SYMLINK_NOFOLLOW)},
      {call(nr::fstat, 3, out), call(nr::newfstatat, 3, "", out, AT_EMPTY_PATH)},
      {call(nr::access, "f", R_OK), call(nr::faccessat, kHere, "f", R_OK)},
      {call(nr::readlink, "f", out, 9), call(nr::readlinkat, kHere, "f", out, 9)},
      {call(nr::mkdir, "f", 0700), call(nr::mkdirat, kHere, "f", 0700)},
      {call(nr::mknod, "f", S_IFIFO, 5), call(nr::mknodat, kHere, "f", S_IFIFO, 5)},
      {call(nr::rmdir, "f"), call(nr::unlinkat, kHere, "f", AT_REMOVEDIR)},
      {call(nr::unlink, "f"), call(nr::unlinkat, kHere, "f", 0)},
      {call(nr::rename, "f", "g"), call(nr::renameat, kHere, "f", kHere, "g")},
      {call(nr::link, "f", "g"), call(nr::linkat, kHere, "f", kHere, "g", 0)},
      {call(nr::symlink, "f", "g"), call(nr::symlinkat, "f", kHere, "g")},
      {call(nr::chmod, "f", 0600), call(nr::fchmodat, kHere, "f", 0600)},
      {call(nr::chown, "f", 1, 2), call(nr::fchownat, kHere, "f", 1, 2, 0)},
      {call(nr::lchown, "f", 1, 2), call(nr::fchownat, kHere, "f", 1, 2, AT_SYMLINK_NOFOLLOW)},
      {call(nr::utime, "f", seconds), call(nr::utimensat, kHere, "f", whole_times, 0)},
      {call(nr::utimes, "f", older_times), call(nr::utimensat, kHere, "f", times, 0)},
      {call(nr::futimesat, 3, "f", 0), call(nr::utimensat, 3, "f", 0, 0)},
      {call(nr::pipe, out), call(nr::pipe2, out, 0)},
      {call(nr::eventfd, 4), call(nr::eventfd2, 4, 0)},
      {call(nr::signalfd, -1, &set, 8), call(nr::signalfd4, -1, &set, 8, 0)},
      {call(nr::inotify_init), call(nr::inotify_init1, 0)},
      {call(nr::epoll_create, 9), call(nr::epoll_create1, 0)},
      {call(nr::epoll_wait, 3, out, 4, -1), call(nr::epoll_pwait, 3, out, 4, -1, 0, 8)},
      {call(nr::poll, &entry, 1, 2500), call(nr::ppoll, &entry, 1, &time, 0, 0)},
      {call(nr::poll, &entry, 1, -1), call(nr::ppoll, &entry, 1, 0, 0, 8)},
      {call(nr::pause), call(nr::ppoll, 0, 0, 0, 0, 0xdead)},
      {call(nr::select, 4, &set, 0, 0, &older_time), call(nr::pselect6, 4, &set, 0, 0, &time, 0)},
      {call(nr::getpgrp), call(nr::getpgid, 0)},
      {call(nr::time, 0), call(nr::clock_gettime, CLOCK_REALTIME_COARSE, out)},
      {call(nr::alarm, 7), call(nr::setitimer, ITIMER_REAL, &alarm, out)},
      {call(nr::dup2, 3, 4), call(nr::dup3, 3, 4, 0)},
      {call(nr::dup2, 3, 3), call(nr::fcntl, 3, F_GETFL)},
      {cloning(call(nr::fork), 0), cloning(call(nr::clone, SIGCHLD), 0)},
      {cloning(call(nr::vfork), 0),
       cloning(call(nr::clone, CLONE_VM | CLONE_VFORK | SIGCHLD), 0x9000)},
      {cloning(call(nr::clone3, &thread, sizeof thread), 0x7000),
       cloning(call(nr::clone, CLONE_VM | CLONE_THREAD), 0x9000)},
  };
}

TEST(Canonical, MakesEachOlderCallAgreeWithItsCounterpartAlone) {
  const auto pairs = equivalent_calls();
  for (const auto& [older, counterpart] : pairs) {
    EXPECT_TRUE(has_rule(older.number));
    for (const auto& [unused, newer] : pairs) {
      EXPECT_EQ(agree(older, newer), &newer == &counterpart)
          << syscalls::call_name(older.number) << " and " << syscalls::call_name(newer.number);
    }
  }
}

// Only what is listed here may be lost.
TEST(Canonical, KeepsEveryPartOfAnOlderCall) {
  const std::set<uint64_t> lossy{nr::epoll_create, nr::time, nr::fork, nr::vfork, nr::clone3};
  for (const auto& [older, newer] : equivalent_calls()) {
    for (size_t at = 0; at < older.args.size() && !lossy.contains(older.number); ++at) {
      for (size_t index = 0; index < older.args[at].size(); ++index) {
        Form changed = older;
        Part& part = changed.args[at][index];
        // A structure implies its pointer.
        if (index == 0 && older.args[at].size() == 2) continue;
        part.kind == Kind::Bytes ? part.bytes[0] ^= 1 : part.value ^= 1U << 31;
        EXPECT_FALSE(agree(changed, newer)) << syscalls::call_name(older.number) << ' ' << at;
      }
    }
  }
}

TEST(Canonical, HasARuleForEveryCallThatArm64Lacks) {
  // The follower passes over the first, and no C library of today uses the others.
  std::set<uint64_t> covered{nr::arch_prctl, nr::getdents, nr::sysfs, nr::ustat};
  for (const auto& [older, newer] : equivalent_calls()) covered.insert(older.number);
  for (const syscalls::Call& row : syscalls::all_calls()) {
    if (row.runs_in == syscalls::Runs::Nowhere) continue;
    const uint16_t on_arm = syscalls::find_number(Isa::X86, row.number)->on(Isa::Arm);
    EXPECT_TRUE(!is_stand_in(Isa::Arm, on_arm) || covered.contains(row.number)) << row.name;
  }
}

TEST(Canonical, TranslatesTheFlagsOfOpen) {
  const open_how on_x86{.flags = O_DIRECTORY | O_CLOEXEC};
  const open_how on_arm{.flags = kArmDirectory | O_CLOEXEC};
  EXPECT_TRUE(
      agree(call(nr::openat2, 3, "f", &on_x86, 24), call(nr::openat2, 3, "f", &on_arm, 24)));
  EXPECT_TRUE(agree(call(nr::openat, 3, "f", O_NOFOLLOW), call(nr::openat, 3, "f", kArmNoFollow)));
  EXPECT_TRUE(
      agree(call(nr::fcntl, 3, F_SETFL, O_DIRECT), call(nr::fcntl, 3, F_SETFL, kArmDirect)));
  EXPECT_TRUE(agree(call(nr::pipe2, 8, O_DIRECT), call(nr::pipe2, 8, kArmDirect)));
  // The same bits mean something else.
  EXPECT_FALSE(agree(call(nr::openat, 3, "f", O_DIRECTORY), call(nr::openat, 3, "f", O_DIRECTORY)));
  EXPECT_TRUE(agree(call(nr::fcntl, 3, F_DUPFD, O_DIRECT), call(nr::fcntl, 3, F_DUPFD, O_DIRECT)));
  std::set<uint64_t> images;
  for (unsigned bit = 0; bit < 32; ++bit) images.insert(open_flags_on_arm(uint64_t{1} << bit));
  EXPECT_EQ(images.size(), 32U);
}

TEST(Canonical, LetsOnlyALookNameTheLibraryFolder) {
  const auto agrees = [](const std::string& prefix, int flags) {
    return agree(call(nr::openat, 3, (prefix + "/lib/x86_64-linux-gnu/a").c_str(), flags),
                 call(nr::openat, 3, (prefix + "/lib/aarch64-linux-gnu/a").c_str(), flags));
  };
  EXPECT_TRUE(agrees("", O_RDONLY) && agrees("/usr", O_RDONLY));
  EXPECT_FALSE(agrees("/usr", O_WRONLY) || agrees("/usr", O_TRUNC) || agrees("/home", O_RDONLY));
}

TEST(Canonical, DropsTheRestorerAndNothingElseOfAnAction) {
  const uint64_t on_x86[] = {0x5000, SA_RESTART | 0x04000000, 0x6000, 3};
  const auto agrees = [&](std::array<uint64_t, 4> on_arm) {
    return agree(call(nr::rt_sigaction, 2, on_x86, 0, 8),
                 call(nr::rt_sigaction, 2, on_arm.data(), 0, 8));
  };
  EXPECT_TRUE(agrees({0x5000, SA_RESTART, 0, 3}));
  EXPECT_FALSE(agrees({1, SA_RESTART, 0, 3}) || agrees({0x5000, 0, 0, 3}) ||
               agrees({0x5000, SA_RESTART, 0, 1}));
}

TEST(Canonical, TakesAnyRecordAndChangesNoneWithoutARule) {
  std::mt19937_64 random(11);
  for (int round = 0; round < 20000; ++round) {
    Form form{random() % syscalls::kNumberLimit};
    for (Argument& argument : form.args) {
      argument.resize(random() % 5);
      for (Part& part : argument) {
        part.kind = static_cast<Kind>(random() % 4);
        if (part.kind == Kind::Bytes) part.bytes.assign(random() % 34, static_cast<char>(random()));
        if (part.kind != Kind::Bytes) part.value = random() >> random() % 64;
      }
    }
    std::string items = form.items();
    ASSERT_EQ(Form::of(form.number, items), form);
    ASSERT_TRUE(canonical(form, Isa::X86) == form || has_rule(form.number)) << form.number;
    const int64_t result = static_cast<int64_t>(random() % 0100002) - 1;
    const bool changes =
        outputs_on_arm(form, result, [&] { return std::string(random() % 300, 1); }) ||
        result_on_arm(form, result) != result;
    ASSERT_TRUE(!changes || changes_reply(form.number)) << form.number;
    if (!items.empty()) items[random() % items.size()] = static_cast<char>(random());
    ASSERT_LE(Form::of(form.number, items).items().size(), items.size());
  }
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Also checks that it takes exactly the leader's spans.
Spans outputs(const Form& form, int64_t result, const Spans& leaders) {
  size_t taken = 0;
  const auto spans = outputs_on_arm(form, result, [&] { return leaders.at(taken++); });
  EXPECT_EQ(taken, leaders.size());
  return spans.value();
}

TEST(Reply, HasArm64sStat) {
  struct {
    uint64_t device = 1, inode = 2;
    uint32_t mode = 3, links = 4, user = 5, group = 6;
    uint64_t special = 7, padding = 0, size = 8;
    uint32_t block_size = 9, more_padding = 0;
    uint64_t blocks = 10;
    timespec times[3] = {{11, 12}, {13, 14}, {15, 16}};
    uint64_t unused = 0;
  } on_arm;
  const struct stat on_x86 = {.st_dev = 1,
                              .st_ino = 2,
                              .st_nlink = 4,
                              .st_mode = 3,
                              .st_uid = 5,
                              .st_gid = 6,
                              .st_rdev = 7,
                              .st_size = 8,
                              .st_blksize = 9,
                              .st_blocks = 10,
                              .st_atim = {11, 12},
                              .st_mtim = {13, 14},
                              .st_ctim = {15, 16}};
  EXPECT_EQ(outputs(call(nr::lstat, "f", 8), 0, {bytes_of(on_x86)}), Spans{bytes_of(on_arm)});
  EXPECT_EQ(outputs(call(nr::newfstatat, 3, "f", 8, 0), 0, {bytes_of(on_x86)}),
            Spans{bytes_of(on_arm)});
  EXPECT_EQ(outputs(call(nr::stat, "f", 8), -ENOENT, {}), Spans{});
}

TEST(Reply, HasArm64sEpollEventsAndSemaphoreStatus) {
  const epoll_event events[] = {{EPOLLIN, {.u64 = 5}}, {EPOLLOUT, {.u64 = UINT64_MAX}}};
  const uint64_t padded[] = {EPOLLIN, 5, EPOLLOUT, UINT64_MAX};
  EXPECT_EQ(outputs(call(nr::epoll_wait, 3, 8, 4, 0), 2, {bytes_of(events)}),
            Spans{bytes_of(padded)});
  const semid_ds status{.sem_perm = {.__key = 1}, .sem_otime = 2, .sem_ctime = 3, .sem_nsems = 4};
  const uint64_t shorter[] = {1, 0, 0, 0, 0, 0, 2, 3, 4, 0, 0};
  EXPECT_EQ(outputs(call(nr::semctl, 1, 0, IPC_STAT, 8), 0, {bytes_of(status)}),
            Spans{bytes_of(shorter)});
}

TEST(Reply, MovesAResultIntoTheOutputOfTheNewerCall) {
  EXPECT_EQ(outputs(call(nr::time, 0), 99, {}), Spans{bytes_of(timespec{99, 0})});
  EXPECT_EQ(outputs(call(nr::time, 8), 99, {bytes_of(99L)}), Spans{bytes_of(timespec{99, 0})});
  EXPECT_EQ(outputs(call(nr::alarm, 1), 6, {}), Spans{bytes_of(itimerval{{}, {6, 0}})});
  EXPECT_EQ(result_on_arm(call(nr::time, 0), 99), 0);
  EXPECT_EQ(result_on_arm(call(nr::fcntl, 3, F_GETFL), O_RDWR | O_DIRECTORY),
            O_RDWR | kArmDirectory);
  EXPECT_EQ(result_on_arm(call(nr::fcntl, 3, F_GETFL), -EBADF), -EBADF);
}

TEST(Reply, GivesTheTimeThatSelectHasLeft) {
  const uint64_t set = 8;
  const timeval time{2, 5};
  const Form form = call(nr::select, 4, &set, 0, 0, &time);
  const std::string left = bytes_of(timespec{2, 5000});
  EXPECT_EQ(outputs(form, 1, {bytes_of(set), bytes_of(time)}), (Spans{bytes_of(set), left}));
  EXPECT_EQ(outputs(form, -EINTR, {bytes_of(time)}), Spans{left});
}

}  // namespace
}  // namespace mvee::translation
