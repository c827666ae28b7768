#include "ghumvee/cli/config_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <array>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"
#include "ghumvee/cli/option_table.h"

namespace mvee {
namespace {

constexpr size_t kLargestConfig = 1 << 20;

// toml::parse_file seeks, so it cannot read a pipe, and it does not say why a file is unreadable.
std::string read_config(const std::string& path) {
  const std::string action = "read the config file " + path;
  const Descriptor file(check(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action.c_str()));
  std::string text;
  std::array<char, 4096> block;
  while (const size_t size =
             check(::read(file.get(), block.data(), block.size()), action.c_str())) {
    text.append(block.data(), size);
    if (text.size() > kLargestConfig) throw Failure("cannot " + action + ": it is over 1 MiB");
  }
  return text;
}

toml::table parse_config(const std::string& path) {
  try {
    return toml::parse(read_config(path));
  } catch (const toml::parse_error& error) {
    throw Failure(fmt::format("{}:{}: not valid TOML: {}", path, error.source().begin.line,
                              error.description()));
  }
}

const OptionRow& row_for(std::string_view key, const std::string& place) {
  std::string keys;
  for (const OptionRow& row : option_table()) {
    if (key == row.name) return row;
    keys += keys.empty() ? "" : ", ";
    keys += row.name;
  }
  if (is_planned_option(key))
    throw Failure(fmt::format("{}: {} is not implemented yet", place, key));
  throw Failure(fmt::format("{}: unknown key '{}'; the keys are {}", place, key, keys));
}

// The value as it would be typed on the command line.
std::string text_of(const toml::node& node, OptionRow::Type type, const std::string& origin) {
  switch (type) {
    case OptionRow::Type::Flag:
      if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
      throw Failure(origin + " must be true or false, without quotes");
    case OptionRow::Type::Integer:
      if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
      throw Failure(origin + " must be a whole number, without quotes");
    case OptionRow::Type::Number:
      if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
      if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
      throw Failure(origin + " must be a number, without quotes");
    case OptionRow::Type::Text:
      break;
  }
  if (const auto* text = node.as_string()) return text->get();
  throw Failure(origin + " must be a string in quotes");
}

}  // namespace

void apply_config_file(const std::string& path, Options& options) {
  const toml::table config = parse_config(path);
  for (const auto& [key, node] : config) {
    const std::string place = fmt::format("{}:{}", path, key.source().begin.line);
    const OptionRow& row = row_for(key.str(), place);
    const std::string origin = place + ": " + row.name;
    apply_option(row, text_of(node, row.type, origin), origin, options);
  }
}

}  // namespace mvee
