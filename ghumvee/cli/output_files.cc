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

}  // namespace

void refuse_overwriting_inputs(const Options& options, const std::string& config_path) {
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
