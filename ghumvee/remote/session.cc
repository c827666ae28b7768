#include "ghumvee/remote/session.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <thread>

#include "ghumvee/debug/text.h"
#include "ghumvee/lockstep/launch.h"
#include "ghumvee/policy/names.h"
#include "ghumvee/remote/replay.h"
#include "ghumvee/remote/starts.h"
#include "ghumvee/remote/verdicts.h"

namespace mvee::remote {
namespace {

using namespace std::chrono_literals;

constexpr const char* kDead = "the variant is dead";

Settings settings_for(const Setup& setup, const Dialect& dialect,
                      const std::function<void(Settings&)>& adapt) {
  const auto level = std::ranges::find(kLevelNames, setup.ipmon, &Named<syscalls::Level>::name);
  if (level == kLevelNames.end()) throw Failure("it has sent a garbled message: an unknown level");
  Settings settings{.variants = 1,
                    .ipmon = dialect.is_twin() ? level->value : syscalls::Level::Off,
                    .threads = ThreadMode::Serial};
  for (const Hook& hook : setup.hooks) {
    settings.hooks.push_back({hook.function, hook.object, hook.buffer, hook.length});
  }
  adapt(settings);
  return settings;
}

std::optional<uint64_t> stream_of(const Message& message) {
  if (const auto* cue = std::get_if<Cue>(&message)) return cue->stream;
  if (const auto* batch = std::get_if<Batch>(&message)) return batch->stream;
  if (const auto* mark = std::get_if<Mark>(&message)) return mark->stream;
  if (const auto* end = std::get_if<End>(&message)) return end->stream;
  return std::nullopt;
}

}  // namespace

Session::Session(Link& link, std::string peer, Setup setup, std::string folder,
                 const std::function<void(Settings&)>& adapt)
    : link_(link),
      peer_(std::move(peer)),
      setup_(std::move(setup)),
      dialect_(make_dialect(link.peer(), setup_)),
      run_(settings_for(setup_, *dialect_, adapt), *this),
      store_(link, std::move(folder)) {
  run_.origin = this;
  if (dialect_->is_foreign()) run_.code.drop_seeds();
  run_.on_job_stop = [](int) {};
  run_.on_process_end = [this] { has_news_.notify_one(); };
}

void Session::serve() {
  try {
    start_thread(run_.cores.allowed(), [this] { read_link(); });
    start_thread(run_.cores.allowed(), [this] {
      sigset_t ending;
      sigemptyset(&ending);
      for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&ending, signal);
      while (sigwaitinfo(&ending, nullptr) < 0) {
      }
      complain("the node has been stopped");
    });
    for (;;) {
      const timespec pause = run_.patrol.make_round();
      const bool is_idle = run_.processes().empty();
      std::unique_lock lock(mutex_);
      if (starts_.empty() || !is_idle) {
        has_news_.wait_for(lock, starts_.empty() ? std::chrono::nanoseconds(pause.tv_nsec) : 1ms);
        continue;
      }
      start_ = std::move(starts_.front());
      starts_.pop_front();
      lock.unlock();
      start(start_);
    }
  } catch (const std::exception& failure) {
    complain(failure.what());
  }
  _exit(kExitFailure);
}

void Session::start(const Start& start) {
  const replication::AddressMap own{start.own.code, start.own.data};
  dialect_->set_maps({start.leader.code, start.leader.data}, own);
  run_.renew();
  run_.variants[0].map = own;
  run_.variants[0].runtime = {own.at(start.runtime)};
  say({fmt::format("{}: following {} as variant {}", peer_, start.execution.program.path,
                   setup_.variant)});
  first_program_ = program_for(start.execution, [] { std::this_thread::sleep_for(1ms); });

  sigset_t none;
  sigemptyset(&none);
  Heritage heritage(run_.settings, none);
  for (int signal = 1; signal < NSIG; ++signal) {
    const bool is_ignored = (start.ignored_signals & signal_bit(signal)) != 0;
    heritage.actions[signal] = {is_ignored ? SignalAction::kIgnore : SignalAction::kDefault};
  }
  const std::string path =
      mvee::read_link(fmt::format("/proc/self/fd/{}", first_program_.file.get()));
  launch(run_, {path, {path}}, heritage)();
}

Program Session::program_for(const Execution& execution, const std::function<void()>& wait) {
  if (dialect_->is_twin()) return leaders_program(execution, store_, wait);
  const bool has_build = execution.is_first_program && !setup_.build.empty();
  return own_program(has_build ? setup_.build : execution.program.path);
}

void Session::read_link() {
  try {
    while (std::optional<Message> message = link_.receive()) receive(std::move(*message));
    store_.remove_all();
    _exit(0);
  } catch (const CannotStore& failure) {
    complain(failure.what());
  } catch (const std::exception& failure) {
    end(failure.what(), "the node says of this mvee: ");
  }
}

void Session::receive(Message message) {
  if (const std::optional<uint64_t> stream = stream_of(message)) {
    inbox_for(*stream)->add(std::move(message));
  } else if (const auto* ended = std::get_if<End>(&message)) {
    end_process(ended->process);
  } else if (const auto* close = std::get_if<Close>(&message)) {
    const std::shared_ptr<Inbox> inbox = inbox_for(close->stream);
    inbox->close();
    forget_if_over(*inbox);
  } else if (const auto* chunk = std::get_if<Chunk>(&message)) {
    store_.take(*chunk);
  } else if (auto* start = std::get_if<Start>(&message)) {
    const std::lock_guard lock(mutex_);
    starts_.push_back(std::move(*start));
    has_news_.notify_one();
  } else if (const auto* rewind = std::get_if<Rewind>(&message); rewind != nullptr && recovers()) {
    order(rewind->stream, *rewind);
  } else if (const auto* roles = std::get_if<Reassign>(&message); roles != nullptr && recovers()) {
    order(roles->stream, *roles);
  } else {
    throw Failure("it has sent a garbled message: that type is out of place");
  }
}

void Session::order(uint64_t stream, Message message) {
  const std::shared_ptr<Inbox> inbox = inbox_for(stream);
  const bool is_rewind = std::holds_alternative<Rewind>(message);
  if (is_rewind) inbox->freeze();
  {
    const std::lock_guard lock(mutex_);
    orders_[stream].push_back(std::move(message));
  }
  if (!inbox->send_errand(Rewinder::recall) && is_rewind) send(Rewound{stream, kDead});
}

std::optional<Message> Session::take_order(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  const auto found = orders_.find(stream);
  if (found == orders_.end()) return std::nullopt;
  Message message = std::move(found->second.front());
  found->second.pop_front();
  if (found->second.empty()) orders_.erase(found);
  return message;
}

std::shared_ptr<Inbox> Session::inbox_for(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Inbox>& inbox = inboxes_[stream];
  if (!inbox)
    inbox =
        std::make_shared<Inbox>(link_, dialect(), stream, [this](uint64_t id) { end_process(id); });
  return inbox;
}

void Session::forget_if_over(Inbox& inbox) {
  if (!inbox.is_over()) return;
  const std::lock_guard lock(mutex_);
  orders_.erase(inbox.stream());
  inboxes_.erase(inbox.stream());
}

void Session::end_process(uint64_t id) {
  const std::lock_guard lock(mutex_);
  Life& life = lives_[id];
  life.is_doomed = life.is_expected_to_end = true;
  if (life.is_over) {
    lives_.erase(id);
  } else if (life.pid != 0) {
    kill(life.pid, SIGKILL);
  }
}

std::shared_ptr<GuestProcess> Session::add_process(uint64_t id, pid_t pid) {
  const std::lock_guard lock(mutex_);
  Life& life = lives_[id];
  life.pid = pid;
  if (life.is_doomed) kill(pid, SIGKILL);
  auto process = std::make_shared<GuestProcess>();
  process->id = id;
  return process;
}

void Session::expect_end(const GuestProcess& process) {
  const std::lock_guard lock(mutex_);
  lives_[process.id].is_expected_to_end = true;
}

void Session::admit(Thread& thread, std::shared_ptr<GuestProcess> process, uint64_t stream) {
  const auto guest = std::make_shared<Guest>(Guest{std::move(process)});
  thread.observer_state = guest;
  thread.leader().signal_policy = nullptr;  // only the leader gets signals
  guest->next_stream = stream;
  if (!thread.process->space) return;
  const std::shared_ptr<Inbox> inbox = inbox_for(stream);
  inbox->join(thread, guest->process->id);
  guest->inbox = inbox;
}

void Session::leave_stream(Thread& thread) {
  if (const std::shared_ptr<Inbox> inbox = std::exchange(Guest::of(thread).inbox, nullptr)) {
    inbox->leave(thread);
    forget_if_over(*inbox);
  }
}

void Session::thread_started(Thread& thread, const Thread* parent) {
  if (parent != nullptr) return;
  if (thread.seat != start_.seat)
    throw Failure("the first thread has another seat than the leader's");
  thread.visible_tid = static_cast<pid_t>(start_.tid);
  admit(thread, add_process(start_.process, thread.process->pid()), start_.execution.stream);
  Guest::of(thread).program = std::move(first_program_);
  // No leader here would gain from a follower that waits for its turn on a core.
  const sched_param priority{};
  if (sched_getscheduler(0) == SCHED_OTHER)
    sched_setscheduler(thread.process->pid(), SCHED_OTHER, &priority);
  for (size_t index = 0; index < kSharedLimits.size(); ++index) {
    adopt_limit(thread.process->pid(), kSharedLimits[index], start_.limits[index]);
  }
}

loader::Places Session::adopt_start(Thread& thread, loader::StartInfo& info) {
  Guest& guest = Guest::of(thread);
  const std::shared_ptr<Inbox> inbox = inbox_for(guest.next_stream);
  inbox->join(thread, guest.process->id);
  guest.inbox = inbox;
  const Event event = await_event(thread);
  const auto* image = std::get_if<Image>(&event);
  if (image == nullptr) throw out_of_turn();
  inbox->consume();
  adopt_image(*image, dialect_->is_twin(), info);
  return places_of(*image);
}

void Session::program_loaded(Thread& thread) {
  const Program program = std::exchange(Guest::of(thread).program, {});
  thread.leader().patch(thread.space().executable.start + program.name_offset,
                        {reinterpret_cast<const uint8_t*>(program.original_name.data()),
                         program.original_name.size()});
}

void Session::follow(Thread& thread) { replay(*this, thread); }

void Session::attached_ipmon(Thread& thread) {
  Guest::of(thread).inbox->start_watcher(run_.cores.allowed());
}

void Session::thread_ended(Thread& thread) {
  if (!thread.observer_state) return complain("the follower was killed as it started");
  const Guest& guest = Guest::of(thread);
  const bool is_last = thread.process->threads.size() == 1;
  const int status = thread.leader().death().value_or(0);
  const bool is_killed = status != Mailbox::kReplaced && WIFSIGNALED(status) &&
                         thread.process->state != Process::State::Executing;
  std::unique_lock lock(mutex_);
  Life& life = lives_[guest.process->id];
  const bool is_news = is_killed && !std::exchange(life.is_expected_to_end, true);
  life.is_over = is_last;
  if (is_last && life.is_doomed) lives_.erase(guest.process->id);
  lock.unlock();
  if (is_news) pass_verdict(thread, killed_verdict(setup_.variant));
  const std::optional<uint64_t> stream =
      guest.inbox ? std::optional(guest.inbox->stream()) : std::nullopt;
  leave_stream(thread);
  guest.process->rewinder.thread_ended(thread);
  if (is_last && stream && (take_order(*stream) || guest.process->rewinder.owes_answer())) {
    send(Rewound{*stream, kDead});
  }
}

void Session::pass_verdict(const Thread& thread, Verdict verdict) {
  const Guest& guest = Guest::of(thread);
  if (!guest.inbox) return complain("the follower was lost as it executed a program");
  verdict.stream = guest.inbox->stream();
  verdict.seat = thread.seat;
  verdict.has_later_events = guest.inbox->has_later_events();
  verdict.pid = thread.process->pid();
  verdict.tid = thread.leader().tid();
  send(verdict);
}

void Session::diverged(Thread& thread, const Divergence& divergence) {
  Verdict verdict = explain_dispute({thread, divergence, Guest::of(thread).expected, setup_.variant,
                                     leader_map(), store_.has_made_copies()},
                                    symbolizer_);
  if (!recovers()) expect_end(*Guest::of(thread).process);
  pass_verdict(thread, std::move(verdict));
}

void Session::recover(Thread& thread, const std::optional<Divergence>& divergence) {
  thread.leader().start_over();
  if (divergence) diverged(thread, *divergence);
  Guest::of(thread).process->rewinder.park(*this, thread);
}

void Session::send(const Message& message) {
  try {
    link_.send(message);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the link's reader finds that too
  }
}

void Session::complain(const std::string& message) { end(message, ""); }

// The variants die with their tracer.
void Session::end(const std::string& cause, const char* preface) {
  say({fmt::format("{}: {}", peer_, cause)});
  store_.remove_all();
  try {
    link_.send_last(Complaint{preface + cause});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the link may be the trouble
  }
  _exit(kExitFailure);
}

}  // namespace mvee::remote
