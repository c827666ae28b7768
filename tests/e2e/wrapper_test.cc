// mvee stands between a program and whoever starts it, and neither should notice.
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <csignal>
#include <filesystem>

#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {
namespace {

TEST(Wrapper, IsSilentAndPassesOnTheStatus) {
  for (const int status : {0, 1, 122, 255}) {
    const Outcome outcome = expect_as_native(shell("exit " + std::to_string(status)), status);
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.report.result, "exited");
  }
}

TEST(Wrapper, PassesArgumentsByteForByte) {
  const Outcome outcome = expect_as_native(
      {.command = {"printf", "<%s>", "a b", "", "'\"", "--", "-N", "*", "$HOME", "\n\xff", ""}});
  EXPECT_EQ(outcome.out, "<a b><><'\"><--><-N><*><$HOME><\n\xff><>");
}

TEST(Wrapper, PassesAMegabyteOfArguments) {
  Words command = {"sh", "-c", "echo $#", "sh"};
  command.resize(command.size() + 10000, std::string(100, 'x'));
  EXPECT_EQ(expect_as_native({.command = command}).out, "10000\n");
}

TEST(Wrapper, KeepsTheNameAsTypedThroughASymlink) {
  const Outcome outcome =
      expect_as_native({.command = {"./alias", "/proc/self/cmdline"},
                        .prepare = [] { std::filesystem::create_symlink("/bin/cat", "alias"); }});
  EXPECT_THAT(outcome.out, testing::StartsWith(std::string("./alias\0", 8)));
}

TEST(Wrapper, KeepsTheProgramsIdentityInProc) {
  expect_as_native({.command = {"readlink", "/proc/self/exe"}});
  expect_as_native({.command = {"cat", "/proc/self/comm", "/proc/self/environ"}});
}

TEST(Wrapper, RunsScriptsWithAndWithoutAnInterpreterLine) {
  const Scratch scratch;
  for (const std::string first_line : {"#!/bin/sh -e\n", "#!/usr/bin/env sh\n", ""}) {
    scratch.write("script", first_line + "echo \"$0 <$1>\"\n", 0755);
    const Outcome outcome = run(scratch, {.command = {"./script", "a b"}, .mvee = Words{}});
    EXPECT_EQ(outcome.out, "./script <a b>\n") << outcome;
  }
}

TEST(Wrapper, LeavesTheEnvironmentAlone) {
  const Outcome outcome =
      expect_as_native({.command = {"env"}, .environment = {"EMPTY=", "ODD=a=b\n\xff"}});
  EXPECT_THAT(outcome.out, testing::HasSubstr("ODD=a=b\n\xff"));
}

TEST(Wrapper, LeavesLimitsUmaskAndAffinityAlone) {
  Invocation invocation = shell("ulimit -a; umask; nproc");
  invocation.prepare = [] {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 200;
    setrlimit(RLIMIT_NOFILE, &files);
    umask(027);
  };
  EXPECT_THAT(expect_as_native(invocation).out, testing::HasSubstr("0027"));
}

TEST(Wrapper, ReadsInputOnce) {
  std::string input;
  for (int line = 0; line < 100000; ++line) input += std::to_string(line) + '\n';
  EXPECT_TRUE(expect_as_native({.command = {"cat"}, .input = input}).out == input);
}

TEST(Wrapper, PassesExactlyTheInheritedDescriptors) {
  const Outcome outcome = expect_as_native(
      {.command = {"ls", "/proc/self/fd"}, .prepare = [] { dup2(STDERR_FILENO, 7); }});
  EXPECT_EQ(outcome.out, "0\n1\n2\n3\n7\n");  // 3 is the directory that ls reads
}

TEST(Wrapper, LeavesClosedStandardDescriptorsClosed) {
  Invocation invocation =
      shell("for n in 0 1 2; do test -e /proc/$$/fd/$n && exit 1; done; exit 0");
  invocation.prepare = [] { close_range(0, 2, 0); };
  EXPECT_EQ(expect_as_native(invocation).report.result, "exited");
}

TEST(Wrapper, HoldsNoDescriptorThatTheProgramClosed) {
  const Scratch scratch;
  Process process(scratch, shell("exec >&-; read line; exit 5"));
  process.await_end_of_output();
  EXPECT_EQ(process.finish().status, 5);
}

TEST(Wrapper, GivesTheProgramAPidOfItsOwn) {
  const Scratch scratch;
  Process process(scratch, {.command = {program("hold")}, .mvee = Words{"-N", "3"}});
  const pid_t leader = std::stoi(process.read_line());
  EXPECT_NE(leader, process.pid());
  const std::vector<pid_t> variants = variants_of(leader, process.pid());
  EXPECT_EQ(variants.size(), 3U);
  for (const pid_t pid : variants) {
    EXPECT_EQ(status_number(pid, "PPid"), process.pid());
    EXPECT_EQ(getpgid(pid), pid == leader ? process.pid() : pid);
  }
}

TEST(Wrapper, WaitsForTheLastProcessAndTakesTheFirstOnesStatus) {
  const Scratch scratch;
  Process process(scratch, shell("(sleep 0.2; echo late >file; exit 9) >/dev/null 2>&1 & exit 3"));
  process.await_exit();
  EXPECT_EQ(scratch.read("file"), "late\n");
  EXPECT_EQ(process.finish().status, 3);
}

TEST(Wrapper, TakesEveryVariantAlongWhenKilled) {
  const Scratch scratch;
  Process process(scratch, shell(program("hold") + "; exit", {"-N", "3"}));
  const pid_t leader = std::stoi(process.read_line());
  std::vector<Descriptor> exit_notices;
  for (const pid_t one : {leader, static_cast<pid_t>(status_number(leader, "PPid"))}) {
    for (const pid_t pid : variants_of(one, process.pid())) {
      exit_notices.emplace_back(syscall(SYS_pidfd_open, pid, 0));
    }
  }
  ASSERT_EQ(exit_notices.size(), 6U);
  kill(process.pid(), SIGKILL);
  for (const Descriptor& notice : exit_notices) {
    pollfd event{notice.get(), POLLIN};
    EXPECT_EQ(poll(&event, 1, 30000), 1);
  }
}

// A copy of a program that belongs to root, run by an ordinary user.
class PrivilegedProgram : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can make a privileged program";
  }
  void install(const std::string& original, mode_t mode) {
    scratch.write("privileged", read_file(original), mode);
  }
  // It must print what the original prints, with one warning.
  void expect_warning(const Words& original, const std::string& cause) {
    Words command = original;
    command[0] = "./privileged";
    const Outcome outcome =
        run(scratch, {.command = command, .mvee = Words{}, .user = User::Ordinary});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, run({.command = original, .user = User::Ordinary}).out);
    EXPECT_THAT(outcome.err, is_message_about(cause));
    EXPECT_EQ(outcome.report.gap_codes(), Words{"setuid"});
  }

  Scratch scratch;
};

TEST_F(PrivilegedProgram, LosesItsSetuidBit) {
  install("/usr/bin/id", 04755);
  expect_warning({"id"}, "setuid");
}

TEST_F(PrivilegedProgram, LosesItsSetgidBit) {
  install("/usr/bin/id", 02755);
  expect_warning({"id"}, "setgid");
}

TEST_F(PrivilegedProgram, LosesItsFileCapabilities) {
  install("/bin/grep", 0755);
  vfs_cap_data capabilities{.magic_etc = VFS_CAP_REVISION_2};
  capabilities.data[0].permitted = 1U << CAP_NET_BIND_SERVICE;
  if (setxattr(scratch.path("privileged").c_str(), "security.capability", &capabilities,
               sizeof capabilities, 0) != 0) {
    GTEST_SKIP() << "file capabilities cannot be set here";
  }
  expect_warning({"grep", "CapPrm", "/proc/self/status"}, "capabilit");
}

}  // namespace
}  // namespace mvee::test
