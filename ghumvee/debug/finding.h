// A divergence as plain values, from which both the message and the report are made.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ghumvee/debug/history.h"
#include "ghumvee/debug/variant_view.h"

namespace mvee {

struct VariantFinding {
  pid_t pid = 0;
  pid_t tid = 0;
  std::string state;        // what it was about to do
  std::string excerpt;      // what it holds where the arguments differ
  std::string meaning;      // of that, or of a fault's address, if it is an address
  bool has_run_on = false;  // so the backtrace is of a later place
  Backtrace backtrace;
  // After a crash.
  std::string instruction;
  std::vector<std::pair<const char*, uint64_t>> registers;
};

struct Finding {
  std::string program;
  std::string headline;  // completes "variants of PROGRAM (pid N) ..."
  std::string call;
  std::optional<std::string> argument;
  std::optional<uint64_t> offset;
  bool in_process = false;
  bool effect_performed = false;
  bool recovered = false;
  std::string consequence;  // a sentence on whether anything left
  std::string kind;         // a word for the hint, for scripts
  std::string hint;
  Lines notes;  // circumstances that are known to cause false alarms
  std::vector<VariantFinding> variants;
  Lines recent_calls;
  Lines replication_buffer;
};

Finding explain(const Thread& thread, const Divergence& divergence, const History& history,
                image::Symbolizer& symbolizer);

Lines message_for(const Finding& finding);

// "  label      first line", with further lines indented alike.
void add_labelled(Lines& message, const std::string& label, const Lines& lines);

}  // namespace mvee
