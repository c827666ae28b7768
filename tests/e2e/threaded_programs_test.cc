// Threaded programs from the distribution, with default options.
#include <filesystem>
#include <sstream>

#include "tests/e2e/configurations.h"
#include "tests/e2e/workload.h"

namespace mvee::test {
namespace {

constexpr auto kThreadedWorkloads = std::to_array<Workload>({
    {"xz",
     "seq 100000 >numbers; xz -T4 -0 --block-size=64KiB numbers; xz -T4 -dc numbers.xz | cksum"},
    {"zstd", "seq 600000 >numbers; zstd -q -T4 -1 -B1M numbers; zstd -dc numbers.zst | cksum"},
    {"sort", "seq 300000 >numbers; sort --parallel=4 -r numbers | cksum"},
    {"x264", R"sh(
        seq 100000 >video.yuv; truncate -s 368640 video.yuv
        x264 --threads 4 --quiet --no-progress --input-res 128x96 -o - video.yuv 2>/dev/null | cksum)sh"},
    {"git_gc", R"sh(
        export GIT_{AUTHOR,COMMITTER}_{NAME=Tester,EMAIL=tester@example.org,DATE='1000000000 +0000'}
        git init -q repository; cd repository; seq 3000 | split -l 50; git add .; git commit -qm First
        git -c pack.threads=4 gc -q; git fsck; git count-objects; git rev-parse HEAD; rm -rf .git)sh"},
    {"python_threads", R"sh(
        exec /usr/bin/python3 -B -c 'if True:
          from concurrent.futures import ThreadPoolExecutor
          with ThreadPoolExecutor(4) as pool:
            print(sum(pool.map(lambda n: sum(range(n * 1000)), range(50))))')sh"},
    {"python_processes", R"sh(
        exec /usr/bin/python3 -B -c 'if True:
          import multiprocessing
          total = multiprocessing.Value("i")
          def add(n):
            with total.get_lock(): total.value += n
          with multiprocessing.Pool(3) as pool: pool.map(add, range(100))
          print(total.value)')sh"},
    {"sqlite_wal", R"sh(
        sqlite3 data.db 'pragma journal_mode = wal; create table t(n)'
        insert() { seq -f 'insert into t values(%g);' 50 | sqlite3 -cmd '.timeout 30000' -cmd 'pragma synchronous = off' data.db; }
        insert & insert; wait $!
        sqlite3 data.db 'select count(*), sum(n) from t; pragma integrity_check'; rm data.db)sh"},
    {"openssl", "openssl rand -hex 32 | wc -c"},
});

using ThreadedProgram = testing::TestWithParam<Workload>;

TEST_P(ThreadedProgram, RunsAsNatively) {
  const Words command = {"bash", "-e", "-o", "pipefail", "-c", GetParam().script};
  EXPECT_NE(expect_as_native({.command = command}).out, "");
}

INSTANTIATE_TEST_SUITE_P(, ThreadedProgram, testing::ValuesIn(kThreadedWorkloads), ParameterName());

// Large programs, which the scripts do not install for a quick run, or at all.
class LargeProgram : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_full_run()) GTEST_SKIP() << "slow: scripts/test --full runs it";
  }

  // In the developer's own search path; empty if it is not there.
  static std::string find(const std::string& name) {
    std::istringstream directories(getenv("PATH"));
    for (std::string directory; std::getline(directories, directory, ':');) {
      if (std::filesystem::exists(directory + '/' + name)) return directory + '/' + name;
    }
    return "";
  }

  static std::string source(const std::string& name) {
    return source_directory() + "/tests/programs/" + name;
  }

  void build(const Words& command) {
    const Outcome outcome = run(products, {.command = command, .timeout = std::chrono::minutes(5)});
    ASSERT_EQ(outcome.status, 0) << outcome;
  }

  Scratch products;
};

TEST_F(LargeProgram, Ffmpeg) {
  if (find("ffmpeg").empty()) GTEST_SKIP() << "ffmpeg is not installed";
  const Outcome outcome = expect_as_native(
      {.command = {find("ffmpeg"), "-v", "error", "-nostdin", "-f", "lavfi", "-i",
                   "testsrc=d=1:s=160x120", "-threads", "4", "-c:v", "mpeg4", "-f", "md5", "-"}});
  EXPECT_THAT(outcome.out, testing::StartsWith("MD5="));
}

TEST_F(LargeProgram, Node) {
  if (find("node").empty()) GTEST_SKIP() << "node is not installed";
  EXPECT_EQ(expect_as_native({.command = {find("node"), source("workers.js")}}).out, "400000\n");
}

TEST_F(LargeProgram, Java) {
  if (find("javac").empty()) GTEST_SKIP() << "no JDK is installed";
  build({find("javac"), "-d", ".", source("Workers.java")});
  EXPECT_EQ(expect_as_native({.command = {find("java"), "-cp", products.path(), "Workers"}}).out,
            "400000\n");
}

TEST_F(LargeProgram, Go) {
  if (find("go").empty()) GTEST_SKIP() << "go is not installed";
  build({find("go"), "build", "-o", "workers", source("workers.go")});
  const Words command = {products.path("workers")};
  EXPECT_EQ(expect_as_native({.command = command, .mvee = Words{"--layout", "code"}}).out,
            "400000\n");

  // Its runtime computes with the upper bits of its addresses.
  const Outcome mirrored = run({.command = command, .mvee = Words{}});
  if (mirrored.status == 0) return;
  ASSERT_FALSE(mirrored.report.divergences.empty()) << mirrored;
  EXPECT_THAT(mirrored.report.divergences[0].hint, testing::HasSubstr("--layout code"));
}

}  // namespace
}  // namespace mvee::test
