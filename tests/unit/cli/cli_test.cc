// The command line, and the search for the program.
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "ghumvee/cli/program.h"
#include "ghumvee/policy/names.h"
#include "tests/unit/cli/support.h"

namespace mvee {
namespace {

std::string lookup_error(const std::string& name) {
  return failure_of([&] { find_program({name}); });
}

TEST(CommandLine, HasTheDocumentedDefaults) {
  const Options options = parse({"ls"});
  EXPECT_EQ(options.settings.variants, 2U);
  EXPECT_EQ(name(options.settings.layout), "mirrored");
  EXPECT_EQ(name(options.settings.ipmon), "full");
  EXPECT_EQ(name(options.settings.policy), "disclosure");
  EXPECT_FALSE(options.settings.require_pie);
  EXPECT_FALSE(options.settings.stall_timeout);
  EXPECT_FALSE(options.report);
}

TEST(CommandLine, TakesValuesInEverySpelling) {
  const Options options =
      parse({"-N3", "--require-pie", "--stall-timeout=0.25", "--report", "[a,b]", "ls"});
  EXPECT_EQ(options.settings.variants, 3U);
  EXPECT_TRUE(options.settings.require_pie);
  EXPECT_EQ(options.settings.stall_timeout, std::chrono::milliseconds(250));
  EXPECT_EQ(options.report, "[a,b]");
  EXPECT_EQ(parse({"-N", "1", "--variants", "8", "ls"}).settings.variants, 8U);
}

TEST(CommandLine, AcceptsEveryNamedChoice) {
  EXPECT_TRUE(parse({"--threads", "serial", "--daemon", "ls"}).settings.daemon);
  EXPECT_TRUE(
      parse({"--threads", "auto", "--shared-memory", "deny", "ls"}).settings.deny_shared_memory);
  EXPECT_FALSE(parse({"--shared-memory", "shadow", "ls"}).settings.deny_shared_memory);
  for (const auto& [word, value] : kLayoutNames) {
    EXPECT_EQ(parse({"--layout", std::string(word), "ls"}).settings.layout, value);
  }
  for (const auto& [word, value] : kLevelNames) {
    EXPECT_EQ(parse({"--ipmon", std::string(word), "ls"}).settings.ipmon, value);
  }
  for (const auto& [word, value] : kPolicyNames) {
    EXPECT_EQ(parse({"--policy", std::string(word), "ls"}).settings.policy, value);
  }
}

TEST(CommandLine, LeavesTheProgramsWordsAlone) {
  const Words command = {"echo", "-N", "5", "", "--", "++", "[a,b]", "'a b'", "--help", "\xff"};
  for (Words words : {Words{}, Words{"--"}, Words{"-N", "2"}, Words{"--require-pie"}}) {
    words.insert(words.end(), command.begin(), command.end());
    const Options options = parse(words);
    EXPECT_EQ(options.command, command);
    EXPECT_EQ(options.settings.variants, 2U);
  }
  EXPECT_EQ(parse({"--", "--help"}).command, Words{"--help"});
  EXPECT_EQ(parse({"--", "node"}).command, Words{"node"});
}

TEST(CommandLine, NamesTheCauseOfBadUsage) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "no program"},
      {{"-N", "2", "--"}, "no program"},
      {{"--frobnicate", "ls"}, "unknown option '--frobnicate'"},
      {{"--varients=3", "ls"}, "unknown option '--varients=3'; did you mean '--variants'?"},
      {{"-layout", "code", "ls"}, "did you mean '--layout'?"},
      {{"-x", "ls"}, "unknown option '-x'"},
      {{"-N"}, "-N needs a value"},
      {{"--report=", "ls"}, "--report needs a value"},
      {{"--report", "", "ls"}, "--report must be the name of a file"},
      {{"-N", "0", "ls"}, "from 1 to 8, not '0'"},
      {{"-N", "9", "ls"}, "from 1 to 8, not '9'"},
      {{"-N", "-1", "ls"}, "from 1 to 8, not '-1'"},
      {{"-N", "2x", "ls"}, "from 1 to 8, not '2x'"},
      {{"-N", "ls"}, "from 1 to 8, not 'ls'"},
      {{"--layout", "odd", "ls"},
       "--layout must be mirrored, scattered, code or identical, not 'odd'"},
      {{"--ipmon", "never", "ls"}, "base or off, not 'never'"},
      {{"--require-pie=maybe", "ls"}, "true or false"},
      {{"--stall-timeout", "0", "ls"}, "above 0"},
      {{"--stall-timeout", "nan", "ls"}, "above 0"},
      {{"--stall-timeout", "inf", "ls"}, "above 0"},
      {{"--stall-timeout", "5s", "ls"}, "not '5s'"},
      {{"--variant-exec", "ls", "ls"}, "must be K=PATH"},
      {{"--variant-exec", "1=", "ls"}, "must be K=PATH"},
      {{"--variant-exec", "2=ls", "ls"}, "numbered from 0 to 1"},
      {{"--variant-exec", "1=ls", "--break", "main", "ls"}, "rules out breakpoints"},
      {{"--variant-env", "1=NAME", "ls"}, "must be K=NAME=VALUE"},
      {{"--variant-env", "-1=A=b", "ls"}, "K is a variant's number"},
      {{"--variant-env", "2=A=b", "ls"}, "numbered from 0 to 1"},
      {{"--threads", "4", "ls"}, "must be auto, serial, clocks, partial or total, not '4'"},
      {{"--relax-temporal", "1.5", "ls"}, "must be a chance from 0 to 1, not '1.5'"},
      {{"--relax-temporal", "nan", "ls"}, "must be a chance from 0 to 1"},
      {{"--shared-memory", "allow", "ls"}, "must be shadow or deny"},
      {{"--remote=host:1", "ls"}, "--remote needs --key-file"},
      {{"--key-file=k", "ls"}, "--key-file needs --remote"},
      {{"--remote=::1:7400", "ls"}, "must be HOST:PORT"},
      {{"--remote=host:65536", "ls"}, "must be HOST:PORT"},
      {{"--remote=a:1", "--remote=b:1", "--key-file=k", "ls"}, "need -N 3 or more"},
      {{"--remote=a:1", "--key-file=k", "--layout=scattered", "ls"}, "--remote rules out --layout"},
      {{"--remote=a:1", "--key-file=k", "--variant-exec=1=x", "ls"}, "needs an absolute path"},
  };
  for (const auto& [words, cause] : cases) EXPECT_THAT(usage_error(words), fails(125, cause));
}

TEST(CommandLine, PrintsHelpAndVersion) {
  testing::internal::CaptureStdout();
  EXPECT_FALSE(try_parse({"--version"}));
  EXPECT_FALSE(try_parse({"--help"}));
  EXPECT_THAT(testing::internal::GetCapturedStdout(),
              AllOf(StartsWith("mvee 0."), HasSubstr("[--] program"), HasSubstr("--stall-timeout"),
                    HasSubstr("--remote"), HasSubstr("scattered")));
}

using Lookup = InScratch;

std::string real_binary() {
  std::ostringstream bytes;
  bytes << std::ifstream("/bin/true", std::ios::binary).rdbuf();
  return bytes.str();
}

std::string patched_binary(size_t offset, const std::string& bytes) {
  return real_binary().replace(offset, bytes.size(), bytes);
}

TEST_F(Lookup, PassesOverEntriesThatExecvpPassesOver) {
  write("file", "");
  write("directory/tool/x", "");
  write("plain/tool", real_binary(), 0644);
  write("orphan/tool", "#!/no/such/interpreter\n");
  write("good/tool", real_binary());
  write("later/tool", real_binary());
  setenv("PATH", "none:file:directory:plain:orphan:good:later", 1);
  const Command command = find_program({"tool", "a b", ""});
  EXPECT_EQ(command.path, "good/tool");
  EXPECT_EQ(command.arguments, (Words{"tool", "a b", ""}));

  setenv("PATH", "none:plain", 1);
  EXPECT_THAT(lookup_error("tool"), fails(126, "plain/tool: Permission denied"));
}

TEST_F(Lookup, SearchesTheCurrentDirectoryOnlyForAnEmptyEntry) {
  write("tool", real_binary());
  setenv("PATH", "/none:", 1);
  EXPECT_EQ(find_program({"tool"}).path, "tool");
  unsetenv("PATH");
  EXPECT_EQ(find_program({"sh"}).path, "/bin/sh");
  EXPECT_THAT(lookup_error("tool"), fails(127, "tool: not found in PATH"));
}

TEST_F(Lookup, LeavesScriptsToTheKernelAndOtherTextToTheShell) {
  write("script", "#! /bin/sh -e\n");
  write("nested", "#!./script");
  EXPECT_EQ(find_program({"./script"}).path, "./script");
  EXPECT_EQ(find_program({"./nested"}).path, "./nested");
  for (const std::string& text : Words{"echo hello\n", "", "#!\n", std::string("exit\n\0", 6)}) {
    write("text", text);
    const Command command = find_program({"./text", "x"});
    EXPECT_EQ(command.path, "/bin/sh");
    EXPECT_EQ(command.arguments, (Words{"/bin/sh", "./text", "x"}));
  }
}

TEST_F(Lookup, NamesWhatIsNoProgram) {
  ASSERT_EQ(mkfifo("fifo", 0755), 0);
  EXPECT_THAT(lookup_error(""), fails(127, "name is empty"));
  EXPECT_THAT(lookup_error("./none"), fails(127, "./none: No such file"));
  EXPECT_THAT(lookup_error("/"), fails(126, "directory"));
  EXPECT_THAT(lookup_error("./fifo"), fails(126, "not a regular file"));
}

TEST_F(Lookup, NamesWhatIsWrongWithTheContents) {
  struct Case {
    std::string bytes;
    int status;
    std::string cause;
  };
  const std::vector<Case> cases = {
      {real_binary().substr(0, 3), 126, "truncated"},
      {real_binary().substr(0, 40), 126, "truncated"},
      {real_binary().substr(0, 100), 126, "truncated"},
      {real_binary().substr(0, 9000), 126, "truncated"},
      {patched_binary(EI_CLASS, {ELFCLASS32}), 126, "32-bit"},
      {patched_binary(offsetof(Elf64_Ehdr, e_machine), {char(EM_AARCH64)}), 126, "(arm64)"},
      {patched_binary(offsetof(Elf64_Ehdr, e_type), {ET_REL}), 126, "object file"},
      {patched_binary(offsetof(Elf64_Ehdr, e_phentsize), {1}), 126, "damaged"},
      {patched_binary(0, "MZ"), 126, "not a valid ELF"},
      {patched_binary(real_binary().find("/ld-linux"), "/no"), 127, "bad interpreter /lib64/no-"},
      {"#!/no/such\x1b\n", 127, "bad interpreter /no/such\\x1b: No such file"},
      {"#!/bin/sh\r\necho\r\n", 127, "CRLF"},
      {"#!/etc/passwd\n", 126, "bad interpreter /etc/passwd: Permission denied"},
      {"#!./bad\n", 126, "too many levels"},
  };
  for (const auto& [bytes, status, cause] : cases) {
    write("bad", bytes);
    EXPECT_THAT(lookup_error("./bad"), fails(status, cause));
  }
}

TEST_F(Lookup, RefusesAProgramThatItCannotRead) {
  write("hidden", real_binary(), 0111);
  const uid_t self = geteuid();
  ASSERT_EQ(seteuid(self == 0 ? 65534 : self), 0);  // root can read anything
  const std::string error = lookup_error("./hidden");
  ASSERT_EQ(seteuid(self), 0);
  EXPECT_THAT(error, fails(126, "not readable"));
}

}  // namespace
}  // namespace mvee
