// From a Finding to the lines that the user reads.
#include <fmt/core.h>

#include "ghumvee/debug/finding.h"

namespace mvee {
namespace {

constexpr size_t kShownFrames = 12;
constexpr size_t kWidth = 100;

void add_paragraph(Lines& message, std::string_view text) {
  while (text.size() > kWidth && text.rfind(' ', kWidth) != std::string_view::npos) {
    const size_t end = text.rfind(' ', kWidth);
    message.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  message.emplace_back(text);
}

Lines register_lines(const VariantFinding& variant) {
  constexpr size_t kPerLine = 4;
  Lines lines;
  for (size_t index = 0; index < variant.registers.size(); ++index) {
    const auto& [name, value] = variant.registers[index];
    if (index % kPerLine == 0) lines.emplace_back();
    lines.back() += fmt::format("{}{:<3} {:016x}", index % kPerLine == 0 ? "" : "  ", name, value);
  }
  return lines;
}

void add_states(Lines& message, const Finding& finding) {
  bool has_shown_crash = false;
  for (size_t v = 0; v < finding.variants.size(); ++v) {
    const VariantFinding& variant = finding.variants[v];
    Lines lines = {variant.excerpt.empty() ? variant.state : variant.excerpt};
    if (!variant.meaning.empty()) lines.push_back(variant.meaning);
    if (!variant.instruction.empty()) lines.push_back("instruction: " + variant.instruction);
    if (!variant.registers.empty() && !std::exchange(has_shown_crash, true)) {
      std::ranges::copy(register_lines(variant), std::back_inserter(lines));
    }
    add_labelled(message, fmt::format("variant {}", v), lines);
  }
}

// Variants that stand at the same place share one backtrace.
void add_backtraces(Lines& message, const Finding& finding) {
  std::vector<std::pair<Lines, Lines>> places;  // the variants' numbers, and their frames
  for (size_t v = 0; v < finding.variants.size(); ++v) {
    const VariantFinding& variant = finding.variants[v];
    Lines frames = wrap_backtrace(variant.backtrace, kShownFrames);
    if (variant.has_run_on) frames.emplace(frames.begin(), "a later place, having run ahead:");
    auto place = std::ranges::find(places, frames, &std::pair<Lines, Lines>::second);
    if (place == places.end()) place = places.insert(place, {{}, frames});
    place->first.push_back(std::to_string(v));
  }
  for (const auto& [numbers, frames] : places) {
    const char* everyone = numbers.size() == 2 ? "both" : "all";
    add_labelled(message, (places.size() == 1 ? everyone : joined(numbers, ",")) + " in", frames);
  }
}

}  // namespace

void add_labelled(Lines& message, const std::string& label, const Lines& lines) {
  for (const std::string& line : lines) {
    message.push_back(fmt::format("  {:<10} {}", &line == lines.data() ? label : "", line));
  }
}

Lines message_for(const Finding& finding) {
  const VariantFinding& leader = finding.variants[0];
  const std::string thread = leader.tid == leader.pid ? "" : fmt::format(", thread {}", leader.tid);
  Lines message = {fmt::format("variants of {} (pid {}{}) {}", finding.program, leader.pid, thread,
                               finding.headline)};
  add_states(message, finding);
  add_backtraces(message, finding);
  add_labelled(message, "after", finding.recent_calls);

  std::string hint = finding.hint + '.';
  hint[0] = static_cast<char>(std::toupper(hint[0]));
  add_paragraph(message, finding.consequence + ' ' + hint);
  for (const std::string& note : finding.notes) add_paragraph(message, note);
  return message;
}

}  // namespace mvee
