// Stores reach a mapped file once the variants agree on them, and not otherwise.
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <thread>

#include "tests/containment/support.h"

namespace mvee::test {
namespace {

using namespace std::chrono_literals;

const std::string kEmpty(8, 0);
const std::string kAgreed("agreed\0\0", 8);

class MappedFile : public testing::Test {
 protected:
  void create(off_t size, const std::string& name = "data") {
    name_ = name;
    file_ = Descriptor(open(scratch_.path(name).c_str(), O_RDWR | O_CREAT | O_TRUNC, 0666));
    ASSERT_EQ(ftruncate(file_.get(), size), 0);
  }

  [[nodiscard]] Invocation storing(const std::string& what, const std::string& point,
                                   const Words& options = {}) const {
    return {.command = {built("tests/containment/storing"), name_, what, point}, .mvee = options};
  }

  [[nodiscard]] std::string first_word() const {
    std::string word(8, 0);
    EXPECT_EQ(pread(file_.get(), word.data(), word.size(), 0), 8);
    return word;
  }

  void expect_gap_and_direct_stores(const Words& options) {
    const Outcome outcome = run(scratch_, storing("address", "msync", options));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.report.gap_codes(), testing::Contains("shared-memory"));
    EXPECT_NE(first_word(), kEmpty);
  }

  Scratch scratch_;
  std::string name_;
  Descriptor file_;
};

class DueStores : public MappedFile, public testing::WithParamInterface<std::string> {};

TEST_P(DueStores, AreStoppedIfTheyDiffer) {
  create(4096);
  run(scratch_, natively(storing("address", GetParam())));
  EXPECT_NE(first_word(), kEmpty);
  create(4096);
  scratch_.write("copy", "");
  const Outcome outcome = run(scratch_, storing("address", GetParam()));
  EXPECT_EQ(outcome.status, 122) << outcome;
  EXPECT_EQ(outcome.out, "stored\n");
  EXPECT_THAT(outcome.err, testing::HasSubstr("stores into " + scratch_.path("data") + " differ"));
  EXPECT_EQ(first_word(), kEmpty);
  EXPECT_EQ(scratch_.read("copy"), "");
}

// The file is too large to be looked at on every occasion.
TEST_P(DueStores, ReachTheFileIfTheyAgree) {
  create(32 << 20);
  Process process(scratch_, storing("text", GetParam()));
  ASSERT_EQ(process.read_line(), "stored");
  process.send("\n");
  if (GetParam() == "exit" || GetParam() == "exec") {
    process.await_end_of_output();
  } else {
    ASSERT_EQ(process.read_line(), "passed");
  }
  EXPECT_EQ(first_word(), kAgreed);
  const Outcome outcome = process.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.report.gaps, testing::IsEmpty());
  if (scratch_.has("copy")) {
    EXPECT_EQ(scratch_.read("copy"), kAgreed);
  }
}

INSTANTIATE_TEST_SUITE_P(, DueStores,
                         testing::Values("msync", "fsync", "unlock", "flock", "munmap", "exit",
                                         "exec", "read", "sendfile", "reading_child"),
                         ParameterName());

TEST_F(MappedFile, NeverShowsAnAddressMeanwhile) {
  create(4096);
  Process process(scratch_, storing("address", "nothing", {"-N", "3"}));
  ASSERT_EQ(process.read_line(), "stored");
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(first_word(), kEmpty);
  EXPECT_EQ(process.finish().status, 122);
}

TEST_F(MappedFile, GetsAgreedStoresWhileTheProgramWaits) {
  create(4096);
  Process process(scratch_, storing("text", "nothing"));
  ASSERT_EQ(process.read_line(), "stored");
  for (int look = 0; look < 2000 && first_word() != kAgreed; ++look)
    std::this_thread::sleep_for(10ms);
  EXPECT_EQ(first_word(), kAgreed);
}

TEST_F(MappedFile, KeepsAgreedStoresThroughACrash) {
  create(32 << 20);
  EXPECT_EQ(run(scratch_, storing("text", "crash")).status, killed_by(SIGILL));
  EXPECT_EQ(first_word(), kAgreed);
  create(4096);
  const Outcome outcome = run(scratch_, storing("address", "crash"));
  EXPECT_EQ(first_word(), kEmpty);
  EXPECT_THAT(outcome.err, is_message_about("stores into that page are lost"));
}

TEST_F(MappedFile, ShowsAnOutsideChangeToAllVariants) {
  create(4096);
  Process process(scratch_, storing("text", "outside_change"));
  ASSERT_EQ(process.read_line(), "stored");
  process.send("\n");
  std::this_thread::sleep_for(20ms);
  ASSERT_EQ(pwrite(file_.get(), "x", 1, 100), 1);
  EXPECT_EQ(process.finish().status, 0);
  EXPECT_EQ(first_word(), kAgreed);
  EXPECT_EQ(scratch_.read("data")[100], 'x');
}

TEST_F(MappedFile, LooksLikeItselfToTheProgram) {
  create(4096);
  const Outcome outcome = run(scratch_, storing("text", "look"));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(MappedFile, IsAGapIfAnotherProcessHasMappedIt) {
  create(4096);
  void* const view = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, file_.get(), 0);
  ASSERT_NE(view, MAP_FAILED);
  expect_gap_and_direct_stores({});
  munmap(view, 4096);
}

TEST_F(MappedFile, IsAGapIfToleratedOrLargeOrALockTable) {
  create(4096);
  expect_gap_and_direct_stores({"--tolerate", "data"});
  create(65 << 20);
  expect_gap_and_direct_stores({});
  create(4096, "lock.mdb");
  expect_gap_and_direct_stores({});
}

// Each side sees what the other has committed, in turns.
TEST_F(MappedFile, OfSqliteCanBeSharedWithALaterOutsider) {
  Process inside(scratch_, {.command = {"sqlite3", "db"}, .mvee = Words{}});
  inside.send("pragma journal_mode=wal; create table t(x); select count(*) from t;\n");
  ASSERT_EQ(inside.read_line(), "wal");
  ASSERT_EQ(inside.read_line(), "0");
  Process outside(scratch_, {.command = {"sqlite3", "db"}});
  for (int count = 1; count <= 40; ++count) {
    Process& writer = count % 2 == 0 ? inside : outside;
    writer.send("insert into t values(zeroblob(5000)); select count(*) from t;\n");
    ASSERT_EQ(writer.read_line(), std::to_string(count));
  }
  outside.send("pragma integrity_check;\n");
  EXPECT_EQ(outside.read_line(), "ok");
  const Outcome outcome = inside.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace mvee::test
