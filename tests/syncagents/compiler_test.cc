// mvee-cc, and the search for the atomics that it has not seen.
#include <elf.h>
#include <fcntl.h>

#include <random>

#include "ghumvee/image/atomics.h"
#include "syncagents/protocol/slots.h"
#include "tests/syncagents/support.h"

namespace mvee::test {
namespace {

using image::first_unordered_atomic;
using image::uses_agents;

std::shared_ptr<const image::Object> object_at(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  auto object = image::Object::open(file.get());
  if (!object) throw std::runtime_error(path + " is no ELF file");
  return object;
}

class Compiler : public testing::Test {
 protected:
  Compiler() {
    scratch_.write("main.c", "int next(void); int main(void) { next(); return next() - 1; }\n");
    scratch_.write("next.c", "_Atomic int count; int next(void) { return count++; }\n");
  }

  Outcome shell(const std::string& script) {
    return run(scratch_, {.command = {"sh", "-ec", script},
                          .environment = {"PATH=" + build_directory() + ":/usr/bin:/bin",
                                          "SOURCE=" + source_directory()}});
  }

  std::string output_of(const std::string& script) {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 0) << script << outcome;
    EXPECT_EQ(outcome.err, "") << script;
    return outcome.out;
  }

  std::shared_ptr<const image::Object> object(const std::string& name) {
    return object_at(scratch_.path(name));
  }

  // The function that holds the first unordered atomic, or "none".
  std::string culprit_in(const std::string& name) {
    const auto file = object(name);
    const auto address = first_unordered_atomic(*file);
    return address ? std::string(file->symbols().containing(*address).value().name) : "none";
  }

  std::string culprit_among(const std::string& instructions) {
    scratch_.write("code.s", ".type f,@function\nf: " + instructions + "\nret\n.size f,.-f\n");
    output_of("gcc -shared -nostdlib -Wl,-z,noexecstack code.s -o code.so");
    return culprit_in("code.so");
  }

  Scratch scratch_;
};

TEST_F(Compiler, ReportsEachAtomicOnceAndNoOrdinaryAccess) {
  for (const std::string flags :
       {"-O0", "-O2", "-Os -fPIC", "-O3 -flto -Wl,--gc-sections",
        "-O2 -fnon-call-exceptions -fexceptions -fchecking",
        "-O2 -fno-asynchronous-unwind-tables -s", "-O2 -fmvee-order=atomics"}) {
    const char* const pairs = flags.ends_with("atomics") ? "0 " : "1 ";
    output_of(
        "mvee-cc -fopenmp -mcx16 -I$SOURCE $SOURCE/tests/syncagents/programs/counted.c "
        "-DVOLATILE_PAIRS=" +
        (pairs + flags) + "; ./a.out");
    EXPECT_TRUE(uses_agents(*object("a.out"))) << flags;
    EXPECT_EQ(first_unordered_atomic(*object("a.out")), std::nullopt) << flags;
  }
}

TEST_F(Compiler, LeavesCodeWithoutAtomicsAsItIs) {
  scratch_.write("sum.c", "void add(int* a, int* b, int n) { while (n--) a[n] += b[n]; }\n");
  const std::string disassemble = " -O3 -c sum.c; objdump -d sum.o";
  EXPECT_EQ(output_of("mvee-cc" + disassemble), output_of("gcc" + disassemble));
}

TEST_F(Compiler, OrdersEveryAccessInTheNamedFunctionsAlone) {
  scratch_.write("race.c",
                 "int word;\n"
                 "static void bump(void) { ++word; }\n"
                 "static void bum(void) { word *= 3; }\n"
                 "void bumps(void) { bump(); bum(); }\n");
  for (const std::string compiler : {"mvee-cc", "mvee-c++", "mvee-cc -flto"}) {
    EXPECT_EQ(output_of(compiler + " -O2 -fPIC -shared -fmvee-order-in=absent,bump race.c;" +
                        "objdump -d a.out | grep -c 'call .*%fs:0x38'"),
              "2\n")
        << compiler;
  }
  const Outcome outcome = shell("mvee-c++ -fmvee-order-in=Tree::grow -c race.c");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("without class"));
}

TEST_F(Compiler, AnswersAsGccDoes) {
  for (const std::string arguments :
       {" -E -dM next.c", " -M next.c", " -dumpmachine", " -print-search-dirs",
        " -fsyntax-only next.c", " -E -x c - <main.c"}) {
    EXPECT_EQ(output_of("mvee-cc" + arguments), output_of("gcc" + arguments));
  }
  const Outcome outcome = shell("mvee-cc absent.c");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("absent.c"));
}

TEST_F(Compiler, ItsObjectsNeedNothingElseToLink) {
  output_of("mvee-cc -masm=intel -fPIC -c next.c; gcc -shared -Wl,-z,defs next.o -o libnext.so");
  output_of("gcc main.c ./libnext.so; ./a.out");
  EXPECT_TRUE(uses_agents(*object("libnext.so")));
  EXPECT_EQ(culprit_in("libnext.so"), "none");
  EXPECT_FALSE(uses_agents(*object("a.out")));
}

TEST_F(Compiler, TakesPrecompiledHeaders) {
  scratch_.write("next.h",
                 "inline int next() { static int n; return __sync_add_and_fetch(&n, 1); }");
  scratch_.write("main.cc", "#include \"next.h\"\nint main() { return next() - 1; }\n");
  output_of("mvee-c++ next.h; echo '#error' >next.h; mvee-c++ -Winvalid-pch main.cc; ./a.out");
  EXPECT_EQ(culprit_in("a.out"), "none");
}

TEST_F(Compiler, RefusesAnUnknownScope) {
  const Outcome outcome = shell("mvee-cc -fmvee-order=some -c next.c");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("atomics, volatile or all"));
}

TEST_F(Compiler, AStaticProgramRunsButHoldsTheAtomicsOfTheSystemsLibc) {
  output_of("mvee-cc -static main.c next.c; ./a.out");
  EXPECT_TRUE(uses_agents(*object("a.out")));
  EXPECT_THAT(culprit_in("a.out"), testing::Not(testing::AnyOf("none", "next")));
}

using UnorderedAtomics = Compiler;

TEST_F(UnorderedAtomics, AreFoundInAStaticLibraryFromAnotherCompiler) {
  output_of("gcc -c next.c; ar rc libnext.a next.o; mvee-cc main.c libnext.a");
  EXPECT_EQ(culprit_in("a.out"), "next");
}

TEST_F(UnorderedAtomics, AreFoundRightAfterAnOrderedOne) {
  scratch_.write("next.c",
                 "_Atomic int count; int other;\n"
                 "int next(void) { count++; asm(\"lock incl %0\" : \"+m\"(other)); return 1; }\n");
  output_of("mvee-cc -O2 main.c next.c");
  EXPECT_EQ(culprit_in("a.out"), "next");
}

TEST_F(UnorderedAtomics, AreEveryLockedInstructionAndXchgWithMemory) {
  for (const char* code :
       {"xchg %al, (%rdi)", "xchg %rax, 8(%rsp)", "lock cmpxchg16b (%rdi)", "lock xadd %ax, (%rdi)",
        "lock btsl $1, (%rdi)", "lock negl (%rdi)", "lock orl $0, (%rdi)", "lock orl $1, (%rsp)",
        "lock subq %rax, %fs:8", "vpaddd %zmm1, %zmm2, %zmm3; lock decb (%rdi)"}) {
    EXPECT_EQ(culprit_among(code), "f") << code;
  }
}

TEST_F(UnorderedAtomics, AreNeitherFencesNorLookalikes) {
  EXPECT_EQ(culprit_among("lock orq $0, (%rsp); lock addl $0, -4(%rsp); mfence; xchg %rax, %rbx;"
                          "cmpxchg %eax, (%rdi); mov $0x0787f0ff, %eax; mov $0x0007fff0, %eax"),
            "none");
}

TEST_F(UnorderedAtomics, AreFoundInAFunctionThatFollowsData) {
  scratch_.write("code.s",
                 ".byte 0x48, 0xb8\n.type f,@function\n"
                 "f: .cfi_startproc; lock incl (%rdi); .nops 8; ret; .cfi_endproc; .size f,.-f\n");
  output_of("gcc -shared -nostdlib -Wl,-z,noexecstack code.s -o code.so");
  EXPECT_EQ(culprit_in("code.so"), "f");
}

TEST_F(UnorderedAtomics, InTheSystemsLibraries) {
  const std::string folder = "/usr/lib/x86_64-linux-gnu/";
  for (const char* name : {"libc.so.6", "libstdc++.so.6", "libgomp.so.1"}) {
    EXPECT_FALSE(uses_agents(*object_at(folder + name))) << name;
    EXPECT_NE(first_unordered_atomic(*object_at(folder + name)), std::nullopt) << name;
  }
  for (const char* name : {"libm.so.6", "libgcc_s.so.1", "ld-linux-x86-64.so.2"}) {
    EXPECT_EQ(first_unordered_atomic(*object_at(folder + name)), std::nullopt) << name;
  }
}

TEST_F(UnorderedAtomics, ADamagedFileGivesAnAddressWithinItOrNone) {
  output_of("gcc -c next.c; mvee-cc main.c next.o");
  const std::string intact = scratch_.read("a.out");
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<uint8_t> bytes(intact.begin(), intact.end());
    for (int change = 0; change < 40; ++change) bytes[random() % bytes.size()] = random();
    const auto file = image::Object::from_bytes(std::move(bytes));
    const auto address = file ? first_unordered_atomic(*file) : std::nullopt;
    EXPECT_TRUE(!address || !file->layout().bytes_from(*address).empty());
  }
}

class RuntimeLibraries : public WithRuntime {};

// Their note spares them the search, so this changes it into the note of ordinary compiled code.
TEST_F(RuntimeLibraries, CallTheAgentAroundEveryLockedInstruction) {
  for (const auto& link : std::filesystem::directory_iterator(runtime_folder() + "/replaces")) {
    SCOPED_TRACE(std::filesystem::canonical(link));
    const auto library = object_at(link.path());
    EXPECT_TRUE(uses_agents(*library));
    const image::Section* const note = library->layout().section(".note.mvee");
    ASSERT_NE(note, nullptr);
    std::vector<uint8_t> bytes(library->bytes().begin(), library->bytes().end());
    bytes[note->bytes.data() - library->bytes().data() + offsetof(Elf64_Nhdr, n_type)] =
        MVEE_NOTE_COMPILED;
    EXPECT_EQ(first_unordered_atomic(*image::Object::from_bytes(std::move(bytes))), std::nullopt);
  }
}

}  // namespace
}  // namespace mvee::test
