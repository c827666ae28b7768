#include "ghumvee/lockstep/serve.h"

#include <fmt/core.h>

#include <future>
#include <thread>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/lockstep/ending.h"
#include "ghumvee/lockstep/rendezvous.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/signals.h"

namespace mvee {
namespace {

void live(const std::shared_ptr<Thread>& thread, Station& station,
          std::function<void(Thread&)> prepare);

// A task can only change tracers by being let go and seized again. Meanwhile it is parked in the
// stub, where its filter fails every call, and where it dies if the monitor does. That takes the
// monitor's pid, so a process in another pid namespace stays with its parent's tracer.
bool move_to_own_tracer(const std::shared_ptr<Thread>& thread) {
  thread->wants_own_tracer = false;
  if (thread->visible_tid != thread->leader().tid()) return false;
  auto parked = std::make_shared<std::promise<void>>();
  try {
    start_tracer(thread->run, [thread, is_parked = parked->get_future().share()](Station& station) {
      is_parked.wait();
      station.tracer.start([thread, &station] {
        for (const auto& task : thread->tasks) task->seize_parked(station.tracer);
        live(thread, station, [](Thread& self) {
          for (const auto& task : self.tasks) task->unpark();
        });
      });
    });
  } catch (const Failure&) {
    return false;  // no more threads or timers can be had, and sharing a tracer is merely slower
  }
  thread->leave();
  for (const auto& task : thread->tasks) task->park();  // never throws
  parked->set_value();
  return true;
}

// Returns once the thread has moved to another tracer.
void keep_in_step(const std::shared_ptr<Thread>& thread) {
  if (Origin* origin = thread->run.origin) return origin->follow(*thread);
  Rendezvous rendezvous(*thread);
  for (;;) {
    if (thread->wants_own_tracer && move_to_own_tracer(thread)) return;
    resume_all(*thread, rendezvous.waiting_mask());
    while (!rendezvous.meet()) {
    }
  }
}

void live(const std::shared_ptr<Thread>& thread, Station& station,
          std::function<void(Thread&)> prepare) {
  thread->settle(station);
  std::optional<Divergence> divergence;
  std::optional<Failure> failure;
  const auto recover = [&](const std::optional<Divergence>& cause) {
    prepare = [cause](Thread& self) { self.run.observer.recover(self, cause); };
  };
  while (prepare) {
    try {
      std::exchange(prepare, nullptr)(*thread);
      return keep_in_step(thread);
    } catch (const Divergence& found) {
      if (Nodes* nodes = thread->run.nodes) nodes->diverged(*thread);
      if (thread->run.observer.recovers()) {
        recover(found);
      } else {
        divergence = found;
      }
    } catch (const Recalled&) {
      recover(std::nullopt);
    } catch (const Failure& found) {
      failure = found;
    } catch (const std::exception& found) {
      failure = Failure(fmt::format("internal error: {}", found.what()));
    } catch (const TaskGone&) {      // NOLINT(bugprone-empty-catch): bury finds out why
    } catch (const ThreadExited&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  thread->leave_monitor();
  if (divergence) end_group(*thread, *divergence);
  if (failure) fail_process(*thread, *failure);
  bury(*thread);
}

}  // namespace

void serve(std::shared_ptr<Thread> thread, std::function<void(Thread&)> prepare) {
  Station& station = thread->station();
  station.placement.adopt(*thread);
  station.tracer.start(
      [thread = std::move(thread), &station, prepare = std::move(prepare)]() mutable {
        live(thread, station, std::move(prepare));
      });
}

void start_tracer(Run& run, std::function<void(Station&)> begin) {
  std::promise<void> created;
  std::future<void> creation = created.get_future();
  auto body = [&run, created = std::move(created), begin = std::move(begin)]() mutable {
    std::optional<Station> station;
    try {
      station.emplace(run.cores);
    } catch (const Failure&) {
      return created.set_exception(std::current_exception());
    }
    created.set_value();
    std::exchange(begin, nullptr)(*station);
    station->tracer.run();
  };
  try {
    std::thread(std::move(body)).detach();
  } catch (const std::system_error& error) {
    throw Failure(fmt::format("cannot start a thread of the monitor: {}", error.what()));
  }
  creation.get();
}

}  // namespace mvee
