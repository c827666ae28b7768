#include "ghumvee/cli/output_files.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"

namespace mvee {
namespace {

// Not by its mode: on some file systems every file is executable.
bool is_program(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4> bytes{};
  if (!file || read(file.get(), bytes.data(), bytes.size()) <= 0) return false;
  const std::string_view start(bytes.data(), bytes.size());
  return start == "\177ELF" || start.starts_with("#!");
}

// A terminal, a pipe or /dev/null can take both.
bool are_one_file(const std::string& first, const std::string& second) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(first, error)) {
    return fs::is_regular_file(first, error) && fs::equivalent(first, second, error);
  }
  const fs::path place = fs::weakly_canonical(fs::absolute(first, error), error);
  return !place.empty() && place == fs::weakly_canonical(fs::absolute(second, error), error);
}

}  // namespace

void refuse_overwriting(const Options& options, const std::string& config_path) {
  if (options.report && options.debug.log && are_one_file(*options.report, *options.debug.log))
    throw Failure(fmt::format("--report and --log would both write {}", *options.report));
  for (const auto& [option, output] :
       {std::pair{"--report", options.report}, {"--log", options.debug.log}}) {
    std::error_code error;
    if (!output || !std::filesystem::is_regular_file(*output, error)) continue;
    const char* what = nullptr;
    if (std::filesystem::equivalent(*output, config_path, error)) {
      what = "the config file";
    } else if (std::filesystem::equivalent(*output, options.remote.key_file.value_or(""), error)) {
      what = "the key file";
    } else if (is_program(*output)) {
      what = "a program";
    }
    if (what != nullptr)
      throw Failure(fmt::format("{} would overwrite {}, which is {}", option, *output, what));
  }
}

}  // namespace mvee
