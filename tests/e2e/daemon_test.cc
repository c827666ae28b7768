// --daemon returns with the first process, and the rest stay monitored.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"

namespace mvee::test {
namespace {

// Leaves a process behind in a session of its own, which runs `rest` once the test lets it.
class Daemon : public testing::Test {
 protected:
  Outcome start(const std::string& rest, const std::string& end_of_first_process) {
    EXPECT_EQ(mkfifo(scratch.path("gate").c_str(), 0666), 0);
    gate_ = Descriptor(open(scratch.path("gate").c_str(), O_RDWR | O_CLOEXEC));
    // The substitution ends once the daemon has left the group, which the harness will kill.
    const std::string script = "exec 3<gate; : $(setsid sh -c 'exec >output 2>&1; read line <&3; " +
                               rest + "' &); echo $PPID; " + end_of_first_process;
    Outcome outcome = run(scratch, shell(script, {"--daemon"}));
    monitor = std::stoi(outcome.out);
    exit_notice_ = Descriptor(syscall(SYS_pidfd_open, monitor, 0));
    return outcome;
  }

  void open_gate() { gate_ = Descriptor(); }

  Report final_report() {
    pollfd event{exit_notice_.get(), POLLIN};
    EXPECT_EQ(poll(&event, 1, 30000), 1);
    return read_report(scratch.report_path());
  }

  Scratch scratch;
  pid_t monitor = 0;

 private:
  Descriptor gate_, exit_notice_;
};

TEST_F(Daemon, GoesOnAfterTheCallerHasItsStatusAndOutput) {
  const Outcome outcome = start("echo late", "exit 3");
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_EQ(outcome.err, "");
  open_gate();
  EXPECT_EQ(final_report().result, "exited");
  EXPECT_EQ(scratch.read("output"), "late\n");
}

TEST_F(Daemon, StaysMonitored) {
  EXPECT_EQ(start(program("leaks") + " heap; :", "exit 0").status, 0);
  open_gate();
  EXPECT_EQ(final_report().result, "diverged");
  EXPECT_EQ(scratch.read("output"), "Killed\n");
}

TEST_F(Daemon, DiesOfTheSignalThatKilledTheFirstProcess) {
  EXPECT_EQ(start(":", "kill -USR1 $$").status, killed_by(SIGUSR1));
  open_gate();
  EXPECT_EQ(final_report().result, "signalled");
}

TEST_F(Daemon, ReturnsAnEarlyDivergence) {
  EXPECT_EQ(start(":", program("leaks") + " heap; exit 0").status, 122);
  open_gate();
  EXPECT_EQ(final_report().result, "diverged");
}

TEST_F(Daemon, GetsTheSignalsThatAreSentToTheMonitor) {
  EXPECT_EQ(start("echo late", "exit 0").status, 0);
  kill(monitor, SIGTERM);
  EXPECT_EQ(final_report().result, "exited");
  EXPECT_EQ(scratch.read("output"), "");
}

TEST(DaemonOption, ChangesNothingForAProgramThatLeavesNothingBehind) {
  const Outcome outcome = expect_as_native(shell("ls /proc/self/fd; exit 4", {"--daemon"}), 4);
  EXPECT_EQ(outcome.report.exit_status, 4);
  EXPECT_EQ(run({.command = {"no-such-program"}, .mvee = Words{"--daemon"}}).status, 127);
}

TEST(DaemonOption, TakesTheProgramAlongWhenKilledEarly) {
  const Scratch scratch;
  Process process(scratch, {.command = {program("hold")}, .mvee = Words{"--daemon"}});
  EXPECT_EQ(variants_of(std::stoi(process.read_line()), process.pid()).size(), 2U);
  kill(process.pid(), SIGKILL);
  process.await_end_of_output();
}

}  // namespace
}  // namespace mvee::test
