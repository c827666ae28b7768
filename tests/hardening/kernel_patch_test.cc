// What the kernel patch changes for mvee. Each fault is also shown to do harm without the patch.
#include "tests/hardening/support.h"

namespace mvee::test {
namespace {

using KernelPatch = NeedsKernelPatch;

enum class GateFault : uint8_t { MissingToken, ReusedToken, OtherCall, UnlistedCall, OtherAddress };

// Damages the gate of a leader that is about to write one byte.
void damage_gate(const Waiting& waiting, GateFault fault) {
  constexpr uint8_t kNop = 0x90;
  const uint64_t code = IpmonPlaces(waiting.leader()).code;
  const auto header = waiting.peek<ipmon::Header>(code);
  const uint32_t check_size = header.gate_return - 2 - header.gate_check;
  const auto replace_check = [&](std::vector<uint8_t> bytes) {
    bytes.resize(check_size, kNop);
    waiting.poke(code + header.gate_check, bytes);
  };
  switch (fault) {
    case GateFault::MissingToken:
      return replace_check({0x45, 0x31, 0xff});  // xor %r15d, %r15d
    case GateFault::OtherCall:
      return replace_check({0xb8, SYS_pwrite64, 0, 0, 0});  // mov $number, %eax
    case GateFault::UnlistedCall:
      return replace_check({0xb8, SYS_creat, 0, 0, 0});
    case GateFault::OtherAddress:
      return replace_check({0x0f, 0x05, 0xc3});  // syscall; ret
    case GateFault::ReusedToken:
      // btc $0, %r8; jnc gate_check; ret. The result, 1, is also the call's number.
      return waiting.poke(code + header.gate_return, {0x49, 0x0f, 0xba, 0xf8, 0, 0x73,
                                                      static_cast<uint8_t>(-check_size - 9), 0xc3});
  }
}

void expect_stopped_by_ghumvee(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_THAT(outcome.report.text, testing::HasSubstr(R"("kind": "tampering")"));
}

void expect_refused(GateFault fault, const std::string& written) {
  Waiting waiting(guarded("one_write"));
  damage_gate(waiting, fault);
  expect_stopped_by_ghumvee(waiting.finish());
  EXPECT_EQ(waiting.output_file(), written);
}

// Has the program itself run the `syscall` before `after`, knowing the filter's key.
Outcome call_from_program(Waiting& waiting, uint32_t ipmon::Header::*after, uint64_t number) {
  const IpmonPlaces places(waiting.leader());
  const auto header = waiting.peek<ipmon::Header>(places.code);
  const auto key = waiting.peek<uint64_t>(places.porch - ipmon::kPorchOffset +
                                          offsetof(ipmon::ThreadBlock, key));
  return waiting.finish({places.code + header.*after - 2, number, key});
}

TEST_F(KernelPatch, IsReported) {
  const Outcome outcome = run(guarded("registers"));
  EXPECT_TRUE(reports(outcome, "kernel_patch") && reports(outcome, "hidden_gs")) << outcome;
  EXPECT_FALSE(reports(run(guarded("registers", {"--ipmon", "off"})), "kernel_patch"));
}

TEST_F(KernelPatch, HandsCallsOverWithoutRewriting) {
  const Outcome outcome = run(guarded("unchanged_code"));
  EXPECT_EQ(outcome.out, "unchanged\n");
  EXPECT_GT(outcome.report.in_process, kGuardedRounds / 2);
  EXPECT_GT(expect_as_native(guarded("generated_site")).report.in_process, kGuardedRounds / 2);
}

TEST_F(KernelPatch, RefusesAMissingToken) { expect_refused(GateFault::MissingToken, ""); }
TEST_F(KernelPatch, RefusesAReusedToken) { expect_refused(GateFault::ReusedToken, "x"); }
TEST_F(KernelPatch, RefusesTheTokenForAnotherCall) { expect_refused(GateFault::OtherCall, ""); }
TEST_F(KernelPatch, RefusesACallOutsideTheWhitelist) {
  expect_refused(GateFault::UnlistedCall, "");
}
TEST_F(KernelPatch, RefusesTheTokenAtAnotherAddress) {
  expect_refused(GateFault::OtherAddress, "");
}

TEST_F(KernelPatch, RefusesACallFromOutsideIpmon) {
  for (const auto& [after, number] : {std::pair{&ipmon::Header::gate_return, SYS_write},
                                      {&ipmon::Header::own_return, SYS_fstat},
                                      {&ipmon::Header::leave_return, SYS_write}}) {
    Waiting waiting(guarded("call", {"-N", "1"}));
    expect_stopped_by_ghumvee(call_from_program(waiting, after, number));
    EXPECT_EQ(waiting.output_file(), "");
  }
}

TEST_F(KernelPatch, KeepsTheProgramFromReadingIpmonsGs) {
  const Outcome outcome = expect_as_native(guarded("read_gs"));
  EXPECT_GT(outcome.report.in_process, 0U);
}

TEST_F(KernelPatch, KeepsTheProgramFromSettingIpmonsGs) {
  EXPECT_GT(expect_as_native(guarded("write_gs")).report.in_process, kGuardedRounds * 3 / 4);
}

TEST(WithoutKernelPatch, DoctorAndReportSaySo) {
  EXPECT_FALSE(doctor_finds("kernel-patch", without_patch));
  const Outcome outcome = run(guarded("unchanged_code", {}, without_patch));
  EXPECT_EQ(outcome.out, "rewritten\n");
  EXPECT_FALSE(reports(outcome, "kernel_patch") || reports(outcome, "hidden_gs")) << outcome;
}

TEST(WithoutKernelPatch, TheProgramCanReadIpmonsGs) {
  EXPECT_EQ(run(guarded("read_gs", {}, without_patch)).out, "IP-MON's\n");
}

TEST(WithoutKernelPatch, TheGateNeedsNoToken) {
  for (const auto& [fault, written] : {std::pair{GateFault::MissingToken, "x"},
                                       {GateFault::ReusedToken, "xx"},
                                       {GateFault::OtherCall, "x"}}) {
    Waiting waiting(guarded("one_write", {}, without_patch));
    damage_gate(waiting, fault);
    EXPECT_EQ(waiting.finish().status, 0);
    EXPECT_EQ(waiting.output_file(), written);
  }
}

TEST(WithoutKernelPatch, TheKeyAloneAdmitsACall) {
  for (const auto& [after, number] : {std::pair{&ipmon::Header::gate_return, SYS_write},
                                      {&ipmon::Header::own_return, SYS_fstat}}) {
    Waiting waiting(guarded("call", {"-N", "1"}, without_patch));
    EXPECT_EQ(call_from_program(waiting, after, number).status, 0);
  }
}

}  // namespace
}  // namespace mvee::test
