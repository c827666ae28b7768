#include "ghumvee/handlers/channels.h"

#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "ghumvee/base/listing.h"
#include "ghumvee/base/random.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/handlers/spans.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/tracee/lending.h"
#include "syscalls/abi/numbers.h"

namespace mvee {
namespace {

using replication::DescriptorKind;

constexpr uint32_t kSignals = UINT32_MAX;            // the peer of a signalfd
constexpr uint32_t kNotifications = UINT32_MAX - 1;  // of the netlink socket for mq_notify
constexpr size_t kRememberedPointers = 16384;        // more than a channel holds

bool is_open(const Thread& thread, uint32_t fd) {
  const auto channel = thread.process->channels.find(fd);
  if (channel == thread.process->channels.end()) return false;
  // IP-MON closes descriptors without telling us, except special ones.
  return channel->second.returns_pointers ||
         is_own_channel(thread.space().block->descriptors.get(fd));
}

bool is_held_by_another_process(const Thread& thread, uint32_t fd) {
  const std::string name = read_link(descriptor_path(thread.leader(), fd));
  for (const pid_t pid : thread.run.processes()) {
    if (pid == thread.process->pid()) continue;
    for (const int held : numbered_entries(fmt::format("/proc/{}/fd", pid))) {
      if (read_link(fmt::format("/proc/{}/fd/{}", pid, held)) == name) return true;
    }
  }
  return false;
}

// The descriptor from which this process alone will read what it writes to `fd`.
std::optional<uint32_t> own_reader(const Thread& thread, uint32_t fd) {
  Process& process = *thread.process;
  if (!is_open(thread, fd)) return std::nullopt;
  const uint32_t peer = process.channels[fd].peer;
  if (peer == fd || !is_open(thread, peer) || process.channels[peer].peer != fd)
    return std::nullopt;
  uint64_t& checked = process.channels[peer].forks_checked;
  if (checked != process.forks && is_held_by_another_process(thread, peer)) return std::nullopt;
  checked = process.forks;
  return peer;
}

DescriptorKind kind_of_reader(const Channel& channel) {
  return channel.peer == kSignals ? DescriptorKind::Signals : DescriptorKind::Special;
}

void mark_reader(Thread& thread, uint32_t fd) {
  thread.process->channels[fd].returns_pointers = true;
  thread.process->has_pointer_channels = true;
  thread.space().block->descriptors.set(fd, kind_of_reader(thread.process->channels[fd]));
}

struct Message {
  using Words = std::array<uint64_t, replication::kLongestPointerMessage / sizeof(uint64_t)>;

  uint32_t reader;
  Words words;                            // the leader's
  std::map<size_t, PerVariant> pointers;  // by their index
};

// Nothing unless the call is a write to the process itself that differs in pointers alone.
// Precondition: may_carry_pointers.
std::optional<Message> read_message(const Thread& thread) {
  const syscalls::Arguments args = thread.args();
  const std::optional<uint32_t> reader = own_reader(thread, args[0]);
  if (!reader) return std::nullopt;
  std::vector<Message::Words> sent(thread.size());
  for (unsigned v = 0; v < thread.size(); ++v) {
    constexpr unsigned kBuffer = 1 << 1;
    if ((v > 0 && thread.difference_from(v, kBuffer)) ||
        !thread.task(v).memory().read(thread.args(v)[1], sent[v].data(), args[2])) {
      return std::nullopt;
    }
  }
  Message message{*reader, sent[0]};
  for (size_t index = 0; index < message.words.size(); ++index) {
    const uint64_t word = message.words[index];
    const auto is_equal = [&](const Message::Words& words) { return words[index] == word; };
    // A remote follower has its own there.
    const bool is_address = thread.run.nodes != nullptr && (index + 1) * sizeof word <= args[2] &&
                            thread.run.variants[0].map.contains(word);
    if (!is_address && std::ranges::all_of(sent, is_equal)) continue;
    if ((index + 1) * sizeof word > args[2]) return std::nullopt;
    for (unsigned v = 0; v < thread.size(); ++v) {
      const uint64_t own = message.pointers[index][v] = sent[v][index];
      if (!thread.space().is_same_place(v, word, own)) return std::nullopt;
    }
  }
  return message;
}

int64_t send_stand_ins(Thread& thread, const Message& message) {
  Process& process = *thread.process;
  if (process.sent_pointers.size() > kRememberedPointers) {
    process.older_pointers = std::exchange(process.sent_pointers, {});
  }
  Message::Words words = message.words;
  for (const auto& [index, values] : message.pointers) {
    words[index] = secret_random() | uint64_t{1} << 63;
    process.sent_pointers[words[index]] = values;
    if (Nodes* nodes = thread.run.nodes) nodes->sent_stand_in(thread, index, words[index]);
  }
  syscalls::Arguments args = thread.args();
  args[1] = thread.staging;
  thread.leader().memory().put(thread.staging, words);
  return run_blocking(thread, thread.call().number, args);
}

}  // namespace

void note_new_channel(Thread& thread, int64_t result) {
  const uint64_t number = thread.call().number;
  replication::DescriptorKinds& kinds = thread.space().block->descriptors;
  if (result < 0 || thread.process->borrows_space) return;
  if (number == syscalls::nr::signalfd || number == SYS_signalfd4) {
    thread.process->channels[result] = {.peer = kSignals};
    return mark_reader(thread, result);
  }
  if (number == SYS_mq_notify) {
    const auto event = thread.leader().memory().get<sigevent>(thread.args()[1]);
    if (!event || event->sigev_notify != SIGEV_THREAD) return;
    thread.process->channels[event->sigev_signo] = {.peer = kNotifications};
    return mark_reader(thread, event->sigev_signo);
  }
  if (number != syscalls::nr::pipe && number != SYS_pipe2 && number != SYS_socketpair) return;
  const bool is_pipe = number != SYS_socketpair;
  const auto ends =
      thread.leader().memory().get<std::array<uint32_t, 2>>(thread.args()[is_pipe ? 0 : 3]);
  for (unsigned end = 0; ends && end < 2; ++end) {
    thread.process->channels[(*ends)[end]] = {(*ends)[1 - end], thread.process->forks};
    kinds.set((*ends)[end], is_pipe ? DescriptorKind::OwnPipe : DescriptorKind::OwnSocket);
  }
}

bool sends_pointers_to_itself(Thread& thread) {
  Arrival& arrival = thread.arrivals[0];
  if (!replication::may_carry_pointers(arrival.number, thread.args())) return false;
  if (arrival.send_instead) return true;
  const std::optional<Message> message = read_message(thread);
  if (!message || message->pointers.empty() || !ensure_staging(thread)) return false;
  mark_reader(thread, message->reader);
  arrival.send_instead = [&thread, sent = *message] { return send_stand_ins(thread, sent); };
  return true;
}

void inherit_channels(const Process& parent, Process& child) {
  for (const auto& [fd, channel] : parent.channels) {
    if (!channel.returns_pointers || child.borrows_space) continue;
    // The parent has it too, so the child may read pointers from it but send none.
    child.channels[fd] = {channel.peer == kSignals ? kSignals : fd, 0, true};
    child.has_pointer_channels = true;
    child.space->block->descriptors.set(fd, kind_of_reader(channel));
  }
  child.sent_pointers = parent.sent_pointers;
  child.older_pointers = parent.older_pointers;
}

void restore_pointers(Thread& thread, int64_t result) {
  const Process& process = *thread.process;
  const syscalls::Call* call = thread.arrivals[0].call;
  if (!process.has_pointer_channels || result <= 0 || call == nullptr ||
      call->args[0].kind != syscalls::Kind::Descriptor) {
    return;
  }
  const auto channel = process.channels.find(thread.args()[0]);
  if (channel == process.channels.end() || !channel->second.returns_pointers) return;
  const bool is_signalfd = channel->second.peer == kSignals;
  if (Nodes* nodes = thread.run.nodes) {
    using enum Nodes::Words;
    const bool has_cookies = channel->second.peer == kNotifications;
    nodes->received_pointers(thread,
                             is_signalfd   ? Signals
                             : has_cookies ? Cookies
                                           : StandIns,
                             result);
  }
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Memory memory = thread.task(v).memory();
    for_each_output(thread, v, result, [&](const Span& span) {
      std::vector<uint64_t> words(std::min<uint64_t>(span.filled, 1 << 20) / sizeof(uint64_t));
      const size_t size = words.size() * sizeof(uint64_t);
      if (!memory.read(span.address, words.data(), size)) return;
      for (size_t index = 0; index < words.size(); ++index) {
        uint64_t& word = words[index];
        if (is_signalfd) {
          const size_t offset = index * sizeof word % sizeof(signalfd_siginfo);
          if (offset == offsetof(signalfd_siginfo, ssi_ptr)) {
            word = thread.run.counterparts.of(thread, word, v);
          }
        } else if (channel->second.peer == kNotifications) {
          word = thread.run.counterparts.of(thread, word, v);
        } else if (process.sent_pointers.contains(word)) {
          word = process.sent_pointers.at(word)[v];
        } else if (process.older_pointers.contains(word)) {
          word = process.older_pointers.at(word)[v];
        }
      }
      memory.write(span.address, words.data(), size);
    });
  }
}

}  // namespace mvee
