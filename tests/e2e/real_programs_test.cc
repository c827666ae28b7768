// Unmodified programs from the distribution give the results that they give natively.
#include "tests/e2e/configurations.h"
#include "tests/e2e/workload.h"

namespace mvee::test {
namespace {

// Each avoids what would differ between two native runs: times, inode numbers, directory order.
constexpr auto kWorkloads = std::to_array<Workload>({
    {"coreutils", R"sh(
        mkdir -p a/b; seq 3000 >a/numbers; cp -a a c; ln -s numbers a/link; mv c/numbers c/moved
        chmod 640 c/moved; touch -d 2001-02-03 c/moved; ls -l c/moved; ls -R; id
        sort -S 16K --parallel=1 -T . -r a/link -o sorted; sha256sum sorted
        rm -r c "$(mktemp -p .)"; cat missing || echo "status $?")sh"},
    {"bash_pipelines", R"sh(
        seq 20000 | grep 7 | tr 7 x | tail -n 2
        yes | head -n 1; echo "${PIPESTATUS[@]}"
        while read -r word; do echo "<$word>"; done < <(printf '%s\n' one two)
        trap 'echo trapped' USR1; kill -USR1 $$
        (exit 3) & wait $! || echo "status $?"
        cat <<<"$(echo nested)" >file)sh"},
    {"sed", R"sh(
        seq 500 >one; cp one two; sed -i.old 's/1/one/g' one two; sed -n '10,12p' two)sh"},
    {"awk", R"sh(
        seq 5000 | gawk '{ sum[$1 % 3] += $1 }
          END { for (key in sum) print key, sum[key] | "cat >sums"; "echo child" | getline; print }')sh"},
    {"tar_with_gzip", R"sh(
        mkdir -p tree/deep out; seq 30000 >tree/deep/numbers; ln -s deep tree/link
        tar --sort=name --mtime=2001-02-03 -czf tree.tgz tree; tar -xzvf tree.tgz -C out)sh"},
    {"find", R"sh(
        mkdir -p a/b/c; touch a/b/{x,y}.tmp; echo text >a/b/c/kept
        find . -name '*.tmp' -delete; find . -type f -exec wc -c {} +
        find /usr/include/linux -name 'if*.h' -size +8k -printf '%p %s\n')sh"},
    {"perl", R"sh(
        exec perl -e 'my %count; $count{$_ % 7}++ for 1 .. 5000;
          open my $file, ">", "counts" or die; print $file "$_ $count{$_}\n" for sort keys %count;
          close $file; print `cat counts`; if (fork) { wait; print $? >> 8, "\n" } else { exit 4 }')sh"},
    {"python", R"sh(
        exec /usr/bin/python3 -B -c 'if True:
          import json, os, subprocess, tempfile
          with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
            json.dump({str(n): n * n for n in range(100)}, file)
          os.rename(file.name, "squares")
          print(subprocess.check_output(["wc", "-c", "squares"]), len({object() for _ in "abc"}))')sh"},
    {"sqlite", R"sh(
        exec sqlite3 data.db 'create table t(n); insert into t select value from generate_series(1, 3000);
          create index i on t(n); delete from t where n % 3; select count(*), sum(n) from t')sh"},
    {"git", R"sh(
        export GIT_{AUTHOR,COMMITTER}_{NAME=Tester,EMAIL=tester@example.org,DATE='1000000000 +0000'}
        git init -q -b main repository; cd repository; seq 100 >numbers
        git add numbers; git commit -m First; git log --stat
        rm .git/index)sh"},
    {"gcc_under_make", R"sh(
        echo 'int answer(void) { return 42; }' >answer.c
        printf '#include <stdio.h>\nint answer(void);\nint main() { printf("%%d\\n", answer()); }' >main.c
        echo 'main: main.o answer.o' >Makefile
        make -s -j2 CC=gcc; ./main)sh"},
});

using RealProgramCase = std::tuple<Workload, std::string, std::string, std::string>;
using RealProgram = testing::TestWithParam<RealProgramCase>;

TEST_P(RealProgram, RunsAsNatively) {
  const auto& [workload, ipmon, variants, user] = GetParam();
  if (user == "root" && geteuid() != 0) GTEST_SKIP() << "the tests do not run as root";
  const Outcome outcome =
      expect_as_native({.command = {"bash", "-ec", workload.script},
                        .mvee = Words{"-N", variants, "--ipmon", ipmon},
                        .user = user == "root" ? User::Current : User::Ordinary});
  EXPECT_NE(outcome.out, "");
}

INSTANTIATE_TEST_SUITE_P(, RealProgram,
                         testing::Combine(testing::ValuesIn(kWorkloads),
                                          testing::Values("full", "off"), testing::Values("2", "3"),
                                          testing::Values("root", "ordinary")),
                         ParameterName());

using OtherOptions = testing::TestWithParam<Words>;

TEST_P(OtherOptions, RunAPipeline) {
  const Outcome outcome = expect_as_native(
      shell("seq 50000 | gzip | gzip -d >numbers; sed -i 1d numbers; wc -l numbers", GetParam()));
  EXPECT_EQ(outcome.out, "49999 numbers\n");
}

INSTANTIATE_TEST_SUITE_P(
    , OtherOptions,
    testing::Values(Words{"-N", "1"}, Words{"-N", "4"}, Words{"-N", "5"}, Words{"-N", "6"},
                    Words{"-N", "7"}, Words{"-N", "8"}, Words{"-N", "8", "--ipmon", "off"},
                    Words{"--ipmon", "base"}, Words{"--ipmon", "nonsocket-ro"},
                    Words{"--ipmon", "nonsocket-rw"}, Words{"--ipmon", "socket-ro"},
                    Words{"--ipmon", "socket-rw"}, Words{"--policy", "comprehensive"},
                    Words{"--policy", "execution"}, Words{"--layout", "code"},
                    Words{"--layout", "identical"}, Words{"--stall-timeout", "30"}),
    ParameterName());

TEST(StaticProgram, RunsItsOwnShellAndTools) {
  const Outcome outcome =
      expect_as_native({.command = {"busybox", "sh", "-c",
                                    "busybox seq 100 | busybox sort -rn | busybox head -n 1"}});
  EXPECT_EQ(outcome.out, "100\n");
}

}  // namespace
}  // namespace mvee::test
