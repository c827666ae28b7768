#include "ghumvee/cli/config_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <array>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"
#include "ghumvee/cli/option_table.h"
#include "ghumvee/cli/spelling.h"

namespace mvee {
namespace {

constexpr size_t kLargestConfig = 1 << 20;
constexpr size_t kMostDotsInLine = 1000;
constexpr auto kHookKeys =
    std::to_array<std::string_view>({"function", "object", "result", "buffer", "length"});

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

// toml++ limits the nesting of values, but overflows the stack on a key with very many parts.
void refuse_deep_keys(const std::string& path, std::string_view text) {
  size_t line = 1;
  size_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
      dots = 0;
    } else if (letter == '.' && ++dots > kMostDotsInLine) {
      throw Failure(fmt::format("{}:{}: a line may not have over 1,000 dots", path, line));
    }
  }
}

toml::table parse_toml(const std::string& path, std::string_view text) {
  refuse_deep_keys(path, text);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Failure(fmt::format("{}:{}: not valid TOML: {}", path, error.source().begin.line,
                              error.description()));
  }
}

Failure unknown_key(const std::string& place, std::string_view key, std::string_view where,
                    std::span<const std::string_view> keys) {
  const std::string all = fmt::format("; the keys are {}", fmt::join(keys, ", "));
  return Failure(fmt::format("{}: unknown key '{}'{}{}", place, key, where,
                             suggestion(key, keys).value_or(all)));
}

const OptionRow& row_for(std::string_view key, const std::string& place) {
  for (const OptionRow& row : option_table()) {
    if (key == row.name) return row;
  }
  std::vector<std::string_view> keys = option_names();
  keys.emplace_back("hook");
  throw unknown_key(place, key, "", keys);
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

std::string place_of(const std::string& path, const toml::source_region& source) {
  return fmt::format("{}:{}", path, source.begin.line);
}

// Only arguments in registers, which are the first six.
unsigned argument_position(const toml::node& node, const std::string& origin) {
  const auto* position = node.as_integer();
  if (position == nullptr || position->get() < 1 || position->get() > 6) {
    throw Failure(origin + " must be the position of an argument, from 1 to 6, without quotes");
  }
  return position->get();
}

DeclaredHook read_hook(const std::string& path, const toml::table& table) {
  DeclaredHook hook{.place = place_of(path, table.source())};
  bool result = false;
  for (const auto& [key, node] : table) {
    const std::string place = place_of(path, key.source());
    const std::string origin = fmt::format("{}: {}", place, key.str());
    if (key == "function") {
      hook.function = text_of(node, OptionRow::Type::Text, origin);
    } else if (key == "object") {
      hook.object = text_of(node, OptionRow::Type::Text, origin);
      if (hook.object.find('/') != std::string::npos) {
        throw Failure(origin + " must be the start of a file name, without a directory");
      }
    } else if (key == "result") {
      result = text_of(node, OptionRow::Type::Flag, origin) == "true";
    } else if (key == "buffer") {
      hook.buffer = argument_position(node, origin);
    } else if (key == "length") {
      hook.length = argument_position(node, origin);
    } else {
      throw unknown_key(place, key.str(), " in a hook", kHookKeys);
    }
  }
  if (hook.function.empty()) throw Failure(hook.place + ": a hook needs the name of a function");
  if ((hook.buffer == 0) != result || (hook.length == 0) != result) {
    throw Failure(hook.place + ": a hook needs either result = true, or both buffer and length");
  }
  if (!result && hook.buffer == hook.length) {
    throw Failure(hook.place + ": buffer and length must be different arguments");
  }
  return hook;
}

std::vector<DeclaredHook> read_hooks(const std::string& path, const toml::node& node) {
  if (!node.is_array_of_tables()) {
    throw Failure(place_of(path, node.source()) + ": each hook must be a table under [[hook]]");
  }
  std::vector<DeclaredHook> hooks;
  for (const toml::node& table : *node.as_array()) {
    hooks.push_back(read_hook(path, *table.as_table()));
  }
  return hooks;
}

}  // namespace

Config read_config_file(const std::string& path) { return parse_config(path, read_config(path)); }

Config parse_config(const std::string& source, std::string_view text) {
  Config config{source};
  const toml::table table = parse_toml(source, text);
  for (const auto& [key, node] : table) {
    if (key == "hook") {
      config.hooks = read_hooks(source, node);
      continue;
    }
    const OptionRow& row = row_for(key.str(), place_of(source, key.source()));
    const auto add = [&](const toml::node& value) {
      const std::string origin = place_of(source, value.source()) + ": " + row.name;
      if (!row.words.empty() && !value.is_string()) {
        throw Failure(fmt::format("{} must be a string in quotes: one of \"{}\"", origin,
                                  fmt::join(row.words, "\", \"")));
      }
      config.choices.push_back({&row, text_of(value, row.type, origin), origin});
    };
    if (row.is_repeatable && node.is_array()) {
      for (const toml::node& value : *node.as_array()) add(value);
    } else {
      add(node);
    }
  }
  return config;
}

}  // namespace mvee
