#include "tests/e2e/harness/scratch.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "ghumvee/base/error.h"

namespace mvee::test {
namespace {

namespace fs = std::filesystem;

void make_open_directory(const std::string& path) {
  fs::create_directory(path);
  fs::permissions(path, fs::perms::all);
}

std::string describe(const fs::path& path) {
  struct stat status {};
  check(lstat(path.c_str(), &status), "examine a scratch file");
  std::ostringstream text;
  text << "mode " << std::oct << status.st_mode << std::dec << ", owner " << status.st_uid;
  if (S_ISLNK(status.st_mode)) text << ", target " << fs::read_symlink(path);
  if (S_ISREG(status.st_mode)) {
    text << ", " << status.st_size << " bytes, hash " << std::hash<std::string>()(read_file(path));
  }
  return text.str();
}

}  // namespace

Scratch::Scratch() : base_("/tmp/mvee-test-XXXXXX") {
  if (mkdtemp(base_.data()) == nullptr) check(-1, "make a scratch directory");
  make_open_directory(base_);
  make_open_directory(path());
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(base_, ignored);
}

void Scratch::write(const std::string& name, const std::string& bytes, mode_t mode) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
  check(chmod(path(name).c_str(), mode), "write a scratch file");
}

std::string Scratch::read(const std::string& name) const { return read_file(path(name)); }

bool Scratch::has(const std::string& name) const { return fs::exists(path(name)); }

void Scratch::clear() const {
  fs::remove_all(path());
  make_open_directory(path());
}

std::map<std::string, std::string> Scratch::snapshot() const {
  std::map<std::string, std::string> files;
  for (const fs::path& entry : fs::recursive_directory_iterator(path())) {
    files[entry.lexically_relative(path())] = describe(entry);
  }
  return files;
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Failure("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

std::string source_directory() { return MVEE_SOURCE_DIRECTORY; }

std::string build_directory() { return MVEE_BUILD_DIRECTORY; }

std::string built(const std::string& path_in_build_directory) {
  static const Scratch kCopies;
  const fs::path original = fs::path(build_directory()) / path_in_build_directory;
  std::string copy = kCopies.path(original.filename());
  if (fs::copy_file(original, copy, fs::copy_options::skip_existing)) chmod(copy.c_str(), 0755);
  return copy;
}

std::string program(const std::string& name) { return built("tests/programs/" + name); }

std::string mvee_binary() {
  const char* const other = getenv("MVEE_TEST_BINARY");
  return built(other ? fs::absolute(other).string() : "mvee");
}

}  // namespace mvee::test
