// One leader's follower on a node: a monitor of its own, in a process of its own.
#pragma once

#include <condition_variable>

#include "ghumvee/image/symbolizer.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/remote/dialect.h"
#include "ghumvee/remote/guest.h"

namespace mvee::remote {

class Session : public Observer, public Origin {
 public:
  // `adapt` fits the settings to this host, or throws Failure.
  Session(Link& link, std::string peer, Setup setup, std::string folder,
          const std::function<void(Settings&)>& adapt);

  // Precondition: all signals are blocked. It ends the process when the link ends.
  [[noreturn]] void serve();

  // For the tracer.
  [[nodiscard]] Dialect& dialect() const { return *dialect_; }
  Store& store() { return store_; }
  Program program_for(const Execution& execution, const std::function<void()>& wait);
  // For a thread that is new here.
  void admit(Thread& thread, std::shared_ptr<GuestProcess> process, uint64_t stream);
  std::shared_ptr<GuestProcess> add_process(uint64_t id, pid_t pid);
  void leave_stream(Thread& thread);
  // Its death is then no news to the leader.
  void expect_end(const GuestProcess& process);
  void send(const Message& message);

  [[nodiscard]] const replication::AddressMap& leader_map() const override {
    return dialect_->leader_map();
  }
  void follow(Thread& thread) override;
  loader::Places adopt_start(Thread& thread, loader::StartInfo& info) override;
  void attached_ipmon(Thread& thread) override;

  void diverged(Thread& thread, const Divergence& divergence) override;
  [[nodiscard]] bool recovers() const override { return setup_.rolls_back; }
  void recover(Thread& thread, const std::optional<Divergence>& divergence) override;
  void gap(const Gap& /*gap*/, bool /*announce*/) override {}
  void refused(Thread& /*thread*/, uint64_t /*number*/, const syscalls::Call* /*call*/) override {}
  void complain(const std::string& message) override;
  void thread_started(Thread& thread, const Thread* parent) override;
  void thread_ended(Thread& thread) override;
  void program_loaded(Thread& thread) override;

  // What the leader has ordered for a rollback of that stream, in turn.
  std::optional<Message> take_order(uint64_t stream);

 private:
  // The leader ends each process once, perhaps before or after the follower lives.
  struct Life {
    pid_t pid = 0;
    bool is_doomed = false;
    bool is_expected_to_end = false;
    bool is_over = false;
  };

  void start(const Start& start);
  void read_link();
  void receive(Message message);
  void order(uint64_t stream, Message message);
  void end_process(uint64_t id);
  std::shared_ptr<Inbox> inbox_for(uint64_t stream);
  void forget_if_over(Inbox& inbox);
  void pass_verdict(const Thread& thread, Verdict verdict);
  [[noreturn]] void end(const std::string& cause, const char* preface);

  Link& link_;
  const std::string peer_;
  const Setup setup_;
  std::unique_ptr<Dialect> dialect_;
  Run run_;
  Store store_;
  image::Symbolizer symbolizer_;
  Start start_;
  Program first_program_;

  std::mutex mutex_;  // guards the members below; an inbox's lock may be held
  std::condition_variable has_news_;
  std::deque<Start> starts_;
  std::map<uint64_t, std::shared_ptr<Inbox>> inboxes_;
  std::map<uint64_t, Life> lives_;
  std::map<uint64_t, std::deque<Message>> orders_;
};

}  // namespace mvee::remote
