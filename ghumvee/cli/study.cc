#include "ghumvee/cli/study.h"

#include <unistd.h>

#include "ghumvee/base/error.h"
#include "ghumvee/base/folders.h"

namespace mvee {
namespace {

// Another Python in PATH would not see Debian's packages.
constexpr const char* kPython = "/usr/bin/python3";

std::string find_study() {
  const std::string folder = own_folder();
  const std::string built = folder + "/study/source/__main__.py";
  const std::string installed = folder + "/../share/mvee/study/__main__.py";
  for (const std::string& path : {built, installed}) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  throw Failure("cannot find " + installed +
                "; a study needs mvee in its build directory, or installed with meson install");
}

}  // namespace

void study(const std::vector<std::string>& arguments) {
  const std::string self = read_link("/proc/self/exe");
  if (self.empty()) throw Failure("cannot read /proc/self/exe; is /proc mounted?");
  // -I keeps the user's own modules out, and -B writes nothing beside ours. A suite is UTF-8
  // whatever the locale.
  std::vector<std::string> words = {kPython, "-IB", "-Xutf8", find_study(), self};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(kPython, pointers.data());
  throw Failure(std::string("cannot run ") + kPython + ": " + error_text(errno) +
                "; a study needs Debian's package python3");
}

}  // namespace mvee
