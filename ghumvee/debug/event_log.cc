#include "ghumvee/debug/event_log.h"

#include <fmt/core.h>

#include "ghumvee/base/error.h"
#include "ghumvee/debug/json.h"
#include "syscalls/codec/outputs.h"

namespace mvee {
namespace {

using replication::Entry;

constexpr size_t kShownFrames = 32;

uint64_t now() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

struct OutputSink {
  const Memory& memory;
  CallText& call;

  void span(uint8_t argument, uint64_t address, uint64_t filled, uint64_t /*capacity*/) const {
    std::vector<uint8_t> start(std::min<uint64_t>(filled, CallText::kShownBytes));
    start.resize(memory.read_some(address, start.data(), start.size()));
    call.add_output(argument, start, filled);
  }
};

Lines event_as_text(const Event& event, double seconds) {
  std::string text = event.text;
  if (event.call) {
    text = fmt::format("{} = {}{}", event.call->str(),
                       event.result ? describe_result(*event.result) : "?",
                       event.in_process ? "  [in-process]" : "");
  }
  Lines lines = {fmt::format("{:.6f} {} {} {}", seconds, event.task,
                             event.variant ? std::to_string(*event.variant) : "*", text)};
  for (const std::string& frames : wrap_backtrace(event.backtrace, kShownFrames)) {
    lines.push_back("    " + frames);
  }
  return lines;
}

}  // namespace

EventLog::EventLog() : start_(now()) {}

void EventLog::open(const std::string& path) {
  file_ = create_private_file(path, "log");
  is_json_ = path.ends_with(".jsonl");
}

void EventLog::add(const Thread& thread, Event event) {
  thread.group().show_log();
  event.task = thread.visible_tid;
  const std::lock_guard lock(mutex_);
  flush(thread.group());
  write(event);
}

Event EventLog::begin_call(const Thread& thread) {
  const Arrival& arrival = thread.arrivals[0];
  return {.call = CallText(arrival.number, thread.args(), &arrival.record)};
}

void EventLog::finish_call(const Thread& thread, Event event) {
  const int64_t result = thread.leader().registers.result();
  event.result = result;
  // A handler may have replaced the registers that held the arguments.
  const syscalls::Call* row = event.call ? event.call->row : nullptr;
  if (row != nullptr && row->runs_in != syscalls::Runs::Handler) {
    const Memory memory = thread.memory(0);
    OutputSink sink{memory, *event.call};
    walk_outputs(*row, thread.args(), result, memory, sink);
  }
  add(thread, std::move(event));
}

void EventLog::add_entry(const Group& group, pid_t tid, const Entry& entry,
                         std::span<const uint8_t> payload) {
  const std::lock_guard lock(mutex_);
  if (entry.kind == Entry::Kind::Output) {
    const auto event = finished_.find(&group);
    if (event == finished_.end()) return;
    if (auto& call = event->second.call) {
      call->add_output(entry.extra, payload, payload.size() + static_cast<uint64_t>(entry.value));
    }
    return;
  }
  flush(group);
  // A call that is followed by anything but its result has gone to GHUMVEE.
  auto begun = begun_.extract({&group, entry.seat});
  if (entry.kind == Entry::Kind::Call) {
    const Record record = Record::of_entry({payload.begin(), payload.end()});
    begun_[{&group, entry.seat}] = {.task = tid,
                                    .call = CallText(entry.value, record.arguments(), &record),
                                    .in_process = true};
  } else if (entry.kind == Entry::Kind::Sync) {
    Event event{.kind = "sync",
                .task = tid,
                .text = describe_operation(entry, payload),
                .in_process = true};
    event.time = entry.time;
    write(event);
  } else if (entry.kind == Entry::Kind::Result && begun && (entry.flags & Entry::kNotRun) == 0) {
    begun.mapped().result = entry.value;
    begun.mapped().time = entry.time;
    finished_.emplace(&group, std::move(begun.mapped()));
  }
}

void EventLog::abandon(const Thread& thread) {
  thread.group().show_log();
  const std::lock_guard lock(mutex_);
  flush(thread.group());
  if (const auto begun = begun_.extract({&thread.group(), thread.seat})) write(begun.mapped());
}

std::optional<std::string> EventLog::take_failure() {
  const std::lock_guard lock(mutex_);
  return std::exchange(failure_, std::nullopt);
}

void EventLog::flush(const Group& group) {
  if (const auto event = finished_.extract(&group)) write(event.mapped());
}

void EventLog::write(const Event& event) {
  const auto microseconds =
      static_cast<int64_t>((event.time != 0 ? event.time : now()) - start_) / 1000;
  const double seconds = static_cast<double>(microseconds) / 1e6;
  if (!file_) return say(event_as_text(event, seconds));
  if (has_failed_) return;
  has_failed_ = !(is_json_ ? write_all(file_.get(), event_as_json(event, seconds))
                           : write_lines(file_.get(), event_as_text(event, seconds)));
  if (has_failed_)
    say({failure_.emplace("cannot write the log, which ends here: " + error_text(errno))});
}

}  // namespace mvee
