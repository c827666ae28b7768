// What the threads of one process share, in all variants. Only their tracer uses it.
#pragma once

#include <memory>
#include <set>

#include "ghumvee/process/address_space.h"

namespace mvee {

// struct sigaction as the kernel has it.
struct SignalAction {
  uint64_t handler = 0;
  uint64_t flags = 0;
  uint64_t restorer = 0;
  uint64_t mask = 0;

  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kIgnore = 1;
  [[nodiscard]] bool has_handler() const { return handler > kIgnore; }
};

// The leader's; a follower's differ only in their addresses.
using SignalActions = std::array<SignalAction, NSIG>;

// An open file of /proc that describes the address space, as each variant reads it.
struct LocalFile {
  enum class Kind : uint8_t {
    Maps,
    Auxv,
    Mem,
    OthersMaps,  // of another monitored process
    Call,        // a leader's `syscall`
    PageMap,
    MapFiles,
    Status,     // a follower's or the monitor's `stat`
    Forbidden,  // anything else that leads into those
  };
  Kind kind;
  uint64_t position = 0;
  std::vector<std::string> contents;
};

// One end of a pipe or socket pair that the process has made, or a descriptor that returns a
// sigval.
struct Channel {
  uint32_t peer = 0;
  uint64_t forks_checked = 0;  // no child made before that count has it too
  bool returns_pointers = false;
};

struct Process {
  [[nodiscard]] pid_t pid() const { return pids[0]; }

  std::vector<pid_t> pids;
  std::shared_ptr<AddressSpace> space;
  std::shared_ptr<Group> group;
  std::shared_ptr<SignalActions> actions;
  std::set<Thread*> threads;  // that have not finished

  std::string path;  // of the executable
  bool is_first_program = false;
  // What each variant has passed to the exec in progress, under --variant-env.
  std::vector<std::vector<std::string>> environments;
  // It runs in its parent's address space, whose descriptor kinds and IP-MON are not its own.
  bool borrows_space = false;
  std::weak_ptr<Thread> suspended_parent;  // waits in vfork
  bool dumpable = true;
  std::map<uint32_t, LocalFile> local_files;
  std::map<uint32_t, Channel> channels;
  std::unordered_map<uint64_t, PerVariant> sent_pointers, older_pointers;  // by their stand-ins
  bool has_pointer_channels = false;
  uint64_t forks = 0;

  // ld.so maps each file several times in a row, so the followers keep the last one open.
  struct Lent {
    FileId id;
    std::shared_ptr<const Code> code;
    std::string path;
    PerVariant fd{};
  };
  std::optional<Lent> lent;

  enum class State : uint8_t {
    Running,
    Executing,  // one thread's execve is ending the others
    Draining,   // the leader was killed, and the followers are catching up with its last call
    Ending,
  };
  State state = State::Running;
  const Thread* executing = nullptr;
  bool is_moving = false;  // to the group into which its own has been merged
  bool followers_killed = false;
  std::optional<int> status;  // the leader's, once its main thread is dead
  std::vector<replication::Seat> vacated_seats;
};

}  // namespace mvee
