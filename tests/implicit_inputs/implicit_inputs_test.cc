// Each way to replicate an implicit input, and the divergence that happens without it.
#include <filesystem>

#include "tests/e2e/configurations.h"

namespace mvee::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kLibcrypto = "/usr/lib/x86_64-linux-gnu/libcrypto.so.3";
constexpr const char* kGlib = "/usr/lib/x86_64-linux-gnu/libglib-2.0.so.0";

std::string own(const std::string& name) { return built("tests/implicit_inputs/" + name); }

std::string result_hook(const std::string& function) {
  return "[[hook]]\nfunction = '" + function + "'\nresult = true\n";
}

// The parameter is the value of --ipmon.
class ImplicitInput : public testing::TestWithParam<std::string> {
 protected:
  Outcome monitored(const Words& command, const std::string& config = "",
                    const std::string& library = "") {
    scratch_.write("hooks.toml", config);
    return run(scratch_, {.command = command,
                          .mvee = Words{"-N", "3", "--ipmon", GetParam(), "-f", "hooks.toml"},
                          .environment = {"LIBRARY=" + library}});
  }

  static void expect_agreement(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.report.divergences, IsEmpty());
    EXPECT_THAT(outcome.report.gap_codes(), Not(Contains(testing::StartsWith("hook"))));
  }

  static void expect_divergence(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 122) << outcome;
    ASSERT_THAT(outcome.report.divergences, Not(IsEmpty()));
    EXPECT_EQ(outcome.report.divergences[0].call, "write");
  }

  void expect_cured(const Words& command, const std::string& config) {
    SCOPED_TRACE(command.back());
    expect_divergence(monitored(command));
    const Outcome outcome = monitored(command, config);
    expect_agreement(outcome);
    EXPECT_EQ(outcome.report.in_process > 0, GetParam() != "off");
  }

  // A copy of the library that works as before, but in which no hook finds `function`.
  std::string disguised(const std::string& library, const std::string& function) {
    std::string bytes = read_file(library);
    const size_t end = bytes.find(function + '\0') + function.size();
    // The new name has the same hash, so that the library still finds it.
    bytes.at(end - 2) += 1;
    bytes.at(end - 1) -= 33;
    scratch_.write("disguised.so", bytes);
    return scratch_.path("disguised.so");
  }

  Scratch scratch_;
};

INSTANTIATE_TEST_SUITE_P(, ImplicitInput, testing::Values("full", "off"), ParameterName());

TEST(ImplicitInputHeader, ChangesNothingNatively) {
  EXPECT_EQ(run({.command = {own("strict_c")}}).status, 0);
  EXPECT_EQ(run({.command = {own("requests"), "seeds"}}).status, 0);
}

TEST_P(ImplicitInput, RequestGivesAllVariantsTheLeadersBytes) {
  expect_divergence(monitored({own("requests"), "omitted"}));
  for (const char* which : {"seeds", "sizes"}) {
    const Outcome outcome = monitored({own("requests"), which});
    expect_agreement(outcome);
    EXPECT_EQ(outcome.report.in_process > 0, GetParam() != "off");
  }
}

TEST_P(ImplicitInput, RequestCoversNoOtherBytesAndNoLaterCall) {
  expect_divergence(monitored({own("requests"), "neighbour"}));
  expect_divergence(monitored({own("requests"), "plain_getppid"}));
}

TEST_P(ImplicitInput, HookReplicatesTheResultHoweverTheFunctionBegins) {
  for (const char* name : {"tiny", "jumps", "calls", "calls_indirectly", "branches", "loads"}) {
    expect_cured({own("hooked"), name}, result_hook(name));
  }
}

TEST_P(ImplicitInput, HookReplicatesExactlyTheBuffer) {
  expect_cured({own("hooked"), "buffer"}, "[[hook]]\nfunction = 'fill'\nbuffer = 6\nlength = 5\n");
}

TEST_P(ImplicitInput, HookKeepsRegisters) {
  expect_cured({own("hooked"), "registers"}, result_hook("tiny"));
}

TEST_P(ImplicitInput, HookWorksInThreadsAndChildren) {
  expect_cured({own("hooked"), "tasks"}, result_hook("tiny"));
}

TEST_P(ImplicitInput, HookWorksUnderAFilterThatForbidsGetppid) {
  expect_cured({own("hooked"), "confined"}, result_hook("tiny"));
}

TEST_P(ImplicitInput, HookWorksInAnImageThatCannotBeMoved) {
  expect_cured({own("hooked_static"), "calls"}, result_hook("calls"));
}

TEST_P(ImplicitInput, HookLetsExceptionsThrough) {
  expect_divergence(monitored({own("unwinding")}));
  expect_agreement(monitored({own("unwinding")}, result_hook("address_or_throw")));
}

TEST_P(ImplicitInput, HookAttachesAtEveryLoadOfTheNamedLibraryOnly) {
  const Words command = {own("libraries"), "reloaded"};
  const std::string hook = result_hook("library_seed");
  expect_agreement(monitored(command, hook + "object = 'libhook'", own("libhooked.so")));

  const Outcome other = monitored(command, hook + "object = 'libother'", own("libhooked.so"));
  expect_divergence(other);
  EXPECT_THAT(other.report.gap_codes(), Contains("hook-unmatched"));
  EXPECT_THAT(other.err, HasSubstr("hooks.toml:1: no object named libother* that was loaded"));
}

TEST_P(ImplicitInput, EveryHookThatCannotBeAttachedIsReported) {
  const Outcome outcome =
      monitored({own("hooked"), "loops"}, result_hook("loops") + result_hook("cramped") +
                                              result_hook("strlen") + "object = 'libc'");
  expect_divergence(outcome);
  EXPECT_THAT(outcome.report.gap_codes(), Contains("hook-not-attached"));
  EXPECT_THAT(outcome.err, HasSubstr("loops cannot be hooked, since it branches"));
  EXPECT_THAT(outcome.err, HasSubstr("cramped cannot be hooked, since it is shorter"));
  EXPECT_THAT(outcome.err, HasSubstr("strlen cannot be hooked, since it is an indirect"));
}

TEST_P(ImplicitInput, OpensslGenerator) {
  if (!std::filesystem::exists(kLibcrypto)) GTEST_SKIP() << "OpenSSL 3 is not installed";
  const Words command = {own("libraries"), "openssl"};
  expect_divergence(monitored(command, "", disguised(kLibcrypto, "EVP_RAND_generate")));
  expect_agreement(monitored(command, "", kLibcrypto));
}

TEST_P(ImplicitInput, OldOpensslGenerator) {
  const Words command = {own("libraries"), "openssl"};
  const std::string library = own("libhooked.so");
  expect_divergence(monitored(command, "", disguised(library, "RAND_DRBG_generate")));
  expect_agreement(monitored(command, "", library));
}

TEST_P(ImplicitInput, GlibPointerHash) {
  if (!std::filesystem::exists(kGlib)) GTEST_SKIP() << "glib is not installed";
  const Words command = {own("libraries"), "glib"};
  expect_divergence(monitored(command, "", disguised(kGlib, "g_direct_hash")));
  expect_agreement(monitored(command, "", kGlib));
}

TEST_P(ImplicitInput, OpensslRand) {
  const Outcome outcome = monitored({"openssl", "rand", "-hex", "16"});
  expect_agreement(outcome);
  EXPECT_THAT(outcome.out, testing::MatchesRegex("[0-9a-f]{32}\n"));
}

TEST_P(ImplicitInput, TlsHandshakeInPython) {
  expect_agreement(monitored({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                              "/CN=localhost", "-keyout", "key.pem", "-out", "cert.pem"}));
  const Outcome outcome = monitored({"python3", "-c", R"(
import os, socket, ssl
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain("cert.pem", "key.pem")
    peer = server.wrap_socket(listener.accept()[0], server_side=True)
    peer.sendall(ssl.RAND_bytes(16).hex().encode())
    os._exit(0)
client = ssl.create_default_context(cafile="cert.pem")
plain = socket.create_connection(listener.getsockname())
print(client.wrap_socket(plain, server_hostname="localhost").recv(32).decode())
os.wait()
)"});
  expect_agreement(outcome);
  EXPECT_THAT(outcome.out, testing::MatchesRegex("[0-9a-f]{32}\n"));
}

TEST_P(ImplicitInput, NodeCrypto) {
  if (!std::filesystem::exists("/usr/bin/node")) GTEST_SKIP() << "node is not installed";
  const Outcome outcome =
      monitored({"node", "-p", "require('crypto').randomBytes(16).toString('hex')"});
  expect_agreement(outcome);
  EXPECT_THAT(outcome.out, testing::MatchesRegex("[0-9a-f]{32}\n"));
}

// Under mvee these run on any processor, since they are never executed.
TEST_P(ImplicitInput, RandomInstructionsGiveOneValue) {
  expect_agreement(monitored({own("processor"), "random_reads"}));
  expect_agreement(monitored({own("processor"), "lookalike"}));
  expect_agreement(monitored({own("random_device")}));
}

TEST_P(ImplicitInput, RandomInstructionInGeneratedCodeDiverges) {
  if (!__builtin_cpu_supports("rdrnd")) GTEST_SKIP() << "this processor lacks rdrand";
  expect_divergence(monitored({own("processor"), "generated"}));
}

TEST_P(ImplicitInput, TransactionsAbort) {
  expect_agreement(monitored({own("processor"), "transactions"}));
}

TEST(HookTables, MistakesAreNamedWithTheirLine) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"hook = 'f'", ":1: each hook must be a table under [[hook]]"},
      {"\n[hook]\nfunction = 'f'", ":2: each hook must be a table under [[hook]]"},
      {"[[hook]]\nresult = true", ":1: a hook needs the name of a function"},
      {"[[hook]]\nfunction = 1", ":2: function must be a string"},
      {"[[hook]]\nfunction = 'f'", ":1: a hook needs either result"},
      {"[[hook]]\nfunction = 'f'\nbuffer = 1", ":1: a hook needs either result"},
      {result_hook("f") + "buffer = 1\nlength = 2", ":1: a hook needs either result"},
      {result_hook("f") + "[[hook]]\nbuffer = 0", ":5: buffer must be the position"},
      {"[[hook]]\nlength = 7", ":2: length must be the position"},
      {"[[hook]]\nfunction = 'f'\nbuffer = 2\nlength = 2", ":1: buffer and length must be"},
      {result_hook("f") + "object = '/lib/x'", ":4: object must be the start of a file name"},
      {result_hook("f") + "size = 1", ":4: unknown key 'size' in a hook"},
  };
  const Scratch scratch;
  for (const auto& [config, message] : mistakes) {
    scratch.write("hooks.toml", config);
    const Outcome outcome = run(scratch, {.command = {mvee_binary(), "-f", "hooks.toml", "true"}});
    EXPECT_EQ(outcome.status, 125) << config;
    EXPECT_THAT(outcome.err, is_message_about("hooks.toml" + message));
  }
}

}  // namespace
}  // namespace mvee::test
