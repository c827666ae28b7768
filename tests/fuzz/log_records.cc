// The replication buffer, which a variant can fill with anything, as GHUMVEE reads it for --log and
// after a divergence. The input is the start of the ring.
// Instrumented: ghumvee/process/group.cc ghumvee/process/record.cc ghumvee/debug/call_text.cc
// Instrumented: ghumvee/debug/event_log.cc ghumvee/debug/history.cc ghumvee/debug/text.cc
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ghumvee/debug/history.h"
#include "ghumvee/debug/reporter.h"
#include "tests/fuzz/fuzz.h"

namespace mvee::fuzz {
namespace {

std::string log_of(std::span<const uint8_t> ring, const char* extension) {
  const std::string path = std::filesystem::temp_directory_path() /
                           ("mvee-fuzz-" + std::to_string(getpid()) + extension);
  const Settings settings;
  Reporter reporter(settings, std::nullopt, {.log = path});
  Run run(settings, reporter);
  Group group(run);
  std::ranges::copy(ring, group.block->ring.bytes.begin());
  group.block->head = group.block->end = ring.size();
  group.show_log();
  (void)has_effect_since(group, 0);

  const Record record = Record::of_entry(group.entry_at(0).payload);
  const auto are_equal = [](const replication::Item& a, const replication::Item& b) {
    return a.kind == b.kind && a.argument == b.argument && a.value == b.value;
  };
  require(!first_difference(record, record, are_equal), "a record agrees with itself");

  std::string log = read_file(path);
  unlink(path.c_str());
  return log;
}

}  // namespace
}  // namespace mvee::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using mvee::fuzz::require;
  if (size > mvee::replication::Ring::kSize) return 0;
  const std::string text = mvee::fuzz::log_of({data, size}, ".log");
  require(std::ranges::none_of(text, [](uint8_t byte) { return byte < ' ' && byte != '\n'; }),
          "the log cannot steer a terminal");

  std::istringstream json(mvee::fuzz::log_of({data, size}, ".jsonl"));
  int64_t events = 0;
  for (std::string line; std::getline(json, line); ++events) {
    require(nlohmann::json::accept(line), "each line is JSON");
  }
  require(events == std::ranges::count(text, '\n'), "an event is one line in either form");
  return 0;
}
