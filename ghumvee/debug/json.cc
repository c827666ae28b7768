#include "ghumvee/debug/json.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "ghumvee/policy/names.h"

namespace mvee {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kReportedFrames = 128;
constexpr size_t kLongestName = 1024;

// Pure ASCII, so that even `cat` of the file sends no control character to a terminal.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

// As a string, since many readers of JSON round large numbers.
std::string hexadecimal(uint64_t value) { return fmt::format("{:#x}", value); }

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void add_text(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text.substr(0, kLongestName);
}

Json backtrace_json(const Backtrace& frames) {
  Json list = Json::array();
  for (const image::Frame& frame :
       std::span(frames).first(std::min(frames.size(), kReportedFrames))) {
    Json entry = Json::object();
    add_text(entry, "function", frame.function);
    add_text(entry, "file", frame.file.substr(frame.file.rfind('/') + 1));
    if (frame.line != 0) entry["line"] = frame.line;
    add_text(entry, "path", frame.file);
    entry["address"] = hexadecimal(frame.address);
    add_text(entry, "object", frame.object);
    if (!frame.object.empty()) entry["offset"] = hexadecimal(frame.offset);
    if (frame.is_inlined) entry["inlined"] = true;
    if (frame.is_signal_frame) entry["signal_frame"] = true;
    list.push_back(std::move(entry));
  }
  return list;
}

Json variant_json(const VariantFinding& variant) {
  Json entry{{"pid", variant.pid}, {"tid", variant.tid}};
  add_text(entry, "state", variant.state);
  add_text(entry, "excerpt", variant.excerpt);
  add_text(entry, "meaning", variant.meaning);
  if (variant.has_run_on) entry["ran_ahead"] = true;
  add_text(entry, "instruction", variant.instruction);
  for (const auto& [name, value] : variant.registers) entry["registers"][name] = hexadecimal(value);
  entry["backtrace"] = backtrace_json(variant.backtrace);
  return entry;
}

Json finding_json(const Finding& finding) {
  Json entry{{"program", finding.program},
             {"summary", finding.headline},
             {"call", finding.call.empty() ? Json() : Json(finding.call)},
             {"argument", or_null(finding.argument)},
             {"offset", or_null(finding.offset)},
             {"in_process", finding.in_process},
             {"effect_performed", finding.effect_performed},
             {"recovered", finding.recovered},
             {"kind", finding.kind},
             {"hint", finding.notes.empty() ? finding.hint
                                            : finding.hint + ". " + joined(finding.notes, " ")},
             {"recent_calls", finding.recent_calls},
             {"replication_buffer", finding.replication_buffer}};
  for (const VariantFinding& variant : finding.variants) {
    entry["variants"].push_back(variant_json(variant));
  }
  return entry;
}

Json calls_json(const CallCounts& calls) {
  uint64_t monitored = 0;
  uint64_t in_process = 0;
  Json by_call = Json::object();
  for (unsigned number = 0; number < replication::kCallNumbers; ++number) {
    const uint64_t trapped = calls.monitored[number];
    const uint64_t fast = calls.in_process[number];
    if (trapped + fast == 0) continue;
    by_call[call_name(number)] = {{"monitored", trapped}, {"in_process", fast}};
    monitored += trapped;
    in_process += fast;
  }
  return {{"monitored", monitored},
          {"in_process", in_process},
          {"deferred", calls.deferred},
          {"by_call", by_call}};
}

void add_recoveries(Json& report, const RecoveryNotes& notes) {
  report["recovery"] = {{"checkpoints", notes.checkpoints},
                        {"rollbacks", notes.rollbacks},
                        {"restarts", notes.restarts},
                        {"workers_ended", notes.workers_ended}};
  Json& list = report["recoveries"] = Json::array();
  for (const Recovery& recovery : notes.latest) {
    Json entry{{"action", recovery.action},     {"pid", recovery.pid},
               {"time", recovery.time},         {"seconds", recovery.seconds},
               {"injected", recovery.injected}, {"divergence", or_null(recovery.finding)}};
    if (recovery.lost) {
      entry["checkpoint_age"] = *recovery.lost;
      entry["closed"] = recovery.closed;
    }
    add_text(entry, "reason", recovery.reason);
    list.push_back(std::move(entry));
  }
  report["recoveries_omitted"] =
      notes.rollbacks + notes.restarts + notes.workers_ended - notes.latest.size();
}

Json hardening_json(const Hardening& hardening) {
  return {{"protection_keys", hardening.protection_keys},
          {"kernel_patch", hardening.kernel_patch},
          {"hidden_gs", hardening.hidden_gs}};
}

const char* result_of(const Outcome& outcome) {
  if (outcome.diverged) return "diverged";
  if (outcome.stalled) return "stalled";
  if (outcome.failure) return "error";
  return outcome.first_status && WIFSIGNALED(*outcome.first_status) ? "signalled" : "exited";
}

}  // namespace

std::string report_as_json(const Settings& settings, const Outcome& outcome, int exit_status,
                           const Notes& notes) {
  Json report{{"schema", 1},
              {"result", result_of(outcome)},
              {"exit_status", exit_status},
              {"variants", settings.variants},
              {"layout", name(settings.layout)},
              {"threads", name(outcome.threads)},
              {"ipmon", name(settings.ipmon)},
              {"policy", name(settings.policy)},
              {"relax_temporal", settings.relax_temporal},
              {"hardening", hardening_json(outcome.hardening.value_or(Hardening{}))},
              {"calls", calls_json(outcome.calls)},
              {"refused", notes.refused},
              {"errors", notes.errors},
              {"gaps", Json::array()},
              {"divergences", Json::array()},
              {"divergences_omitted", notes.omitted_findings}};
  for (const Gap& gap : notes.gaps) {
    report["gaps"].push_back({{"code", gap.code}, {"path", gap.path}, {"message", gap.message}});
  }
  for (const Finding& finding : notes.findings) {
    report["divergences"].push_back(finding_json(finding));
  }
  add_recoveries(report, notes.recovery);
  return dump(report, 2);
}

std::string event_as_json(const Event& event, double seconds) {
  Json line{{"time", seconds},
            {"task", event.task},
            {"variant", or_null(event.variant)},
            {"event", event.kind}};
  if (event.call) {
    line["call"] = event.call->name;
    line["arguments"] = event.call->arguments;
    line["result"] = or_null(event.result);
    line["in_process"] = event.in_process;
  } else {
    line["text"] = event.text;
  }
  if (!event.backtrace.empty()) line["backtrace"] = backtrace_json(event.backtrace);
  return dump(line, -1);
}

}  // namespace mvee
