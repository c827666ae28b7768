// Temporary files for a test. Everything here is open to the ordinary user that tests run as.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace mvee::test {

// A working directory that is removed with its contents.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string path() const { return base_ + "/work"; }
  [[nodiscard]] std::string path(const std::string& name) const { return path() + '/' + name; }
  // Outside the working directory, so that the program does not see it.
  [[nodiscard]] std::string report_path() const { return base_ + "/report.json"; }

  void write(const std::string& name, const std::string& bytes, mode_t mode = 0666) const;
  [[nodiscard]] std::string read(const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const;
  void clear() const;

  // Type, mode, owner and a digest of the contents, by relative path.
  [[nodiscard]] std::map<std::string, std::string> snapshot() const;

 private:
  std::string base_;
};

std::string read_file(const std::string& path);

std::string source_directory();
std::string build_directory();

// Copies of built files, since an ordinary user may have no way into the checkout.
std::string built(const std::string& path_in_build_directory);
std::string program(const std::string& name);  // from tests/programs/
std::string mvee_binary();                     // the variable MVEE_TEST_BINARY names another

}  // namespace mvee::test
