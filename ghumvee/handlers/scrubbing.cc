#include "ghumvee/handlers/scrubbing.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/tracee/lending.h"
#include "loader/plan/twins.h"
#include "replication/staging.h"
#include "syscalls/abi/layouts.h"

namespace mvee {
namespace {

using syscalls::abi::ControlHeader;
using syscalls::abi::IoVector;
using syscalls::abi::MessageHeader;

constexpr unsigned kMessageArgument = 1;
constexpr uint64_t kLongestData = 1 << 20;
constexpr uint64_t kLongestControl = 1 << 16;

// How the message lies in the leader's staging area.
struct Staged {
  MessageHeader header;
  IoVector vector;
  std::array<uint8_t, kLongestControl> control;
};
static_assert(sizeof(Staged) + kLongestData <= replication::kStagingSize);

// The kernel knows who made the pair, or who listened or connected. That end may have been handed
// on since, which discloses nothing, because the data is scrubbed.
bool leads_to_monitored_process(const Thread& thread) {
  const Descriptor socket = take_copy(thread.process->pid(), thread.args()[0]);
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         thread.run.monitors(peer.pid);
}

struct Message {
  std::vector<uint8_t> data;
  std::vector<uint8_t> control;  // with zeros for its padding
};

void clear_padding(std::span<uint8_t> control) {
  for (ControlHeader header; control.size() >= sizeof header;) {
    std::memcpy(&header, control.data(), sizeof header);
    if (header.length < sizeof header || header.length > control.size()) return;  // refused later
    const size_t next = std::min<size_t>(CMSG_ALIGN(header.length), control.size());
    std::ranges::fill(control.first(next).subspan(header.length), 0);
    control = control.subspan(next);
  }
  std::ranges::fill(control, 0);
}

std::optional<Message> read_message(const Thread& thread, unsigned variant) {
  const Memory memory = thread.memory(variant);
  const auto header = memory.get<MessageHeader>(thread.args(variant)[kMessageArgument]);
  if (!header || header->name != 0 || header->control_length > kLongestControl ||
      header->vector_count > syscalls::abi::kIoVectorMax) {
    return std::nullopt;
  }
  std::vector<IoVector> vectors(header->vector_count);
  if (!memory.read(header->vectors, vectors.data(), vectors.size() * sizeof vectors[0])) {
    return std::nullopt;
  }
  Message message;
  const auto append = [&](std::vector<uint8_t>& bytes, uint64_t from, uint64_t size) {
    bytes.resize(bytes.size() + size);
    return memory.read(from, bytes.data() + bytes.size() - size, size);
  };
  // A sender that does not wait must reckon with a short write.
  const bool may_cut = (thread.args()[2] & MSG_DONTWAIT) != 0;
  for (const IoVector& vector : vectors) {
    const uint64_t size = std::min(vector.length, kLongestData - message.data.size());
    if ((size < vector.length && !may_cut) || !append(message.data, vector.base, size)) {
      return std::nullopt;
    }
  }
  if (!append(message.control, header->control, header->control_length)) return std::nullopt;
  clear_padding(message.control);
  return message;
}

bool is_part_of_address(const Thread& thread, const std::vector<Message>& messages, size_t index) {
  if (thread.run.settings.match_hashes) {
    return loader::are_twin_bytes(messages[0].data[index], messages[1].data[index]);
  }
  const auto address_in = [&](unsigned v) { return messages[v].data[index] * replication::kTiB; };
  for (unsigned v = 1; v < thread.size(); ++v) {
    if (thread.run.translate(address_in(0), v) != address_in(v)) return false;
  }
  return true;
}

// What all variants agree on, once scrubbed.
std::optional<Message> scrubbed_message(Thread& thread) {
  if (!thread.run.settings.scrub_messages || thread.arrivals[0].number != SYS_sendmsg ||
      !leads_to_monitored_process(thread) || !ensure_staging(thread)) {
    return std::nullopt;
  }
  std::vector<Message> messages;
  for (unsigned v = 0; v < thread.size(); ++v) {
    if (v > 0 && thread.difference_from(v, 1 << kMessageArgument)) return std::nullopt;
    std::optional<Message> message = read_message(thread, v);
    if (!message) return std::nullopt;
    messages.push_back(std::move(*message));
    if (messages[v].control != messages[0].control ||
        messages[v].data.size() != messages[0].data.size()) {
      return std::nullopt;
    }
  }
  std::vector<uint8_t>& data = messages[0].data;
  for (const Message& other : std::span(messages).subspan(1)) {
    auto next = std::ranges::mismatch(data, other.data);
    for (; next.in1 != data.end();
         next = std::ranges::mismatch(next.in1, data.end(), next.in2, other.data.end())) {
      const size_t index = next.in1 - data.begin();
      if (!is_part_of_address(thread, messages, index)) return std::nullopt;
      for (Message& message : messages) message.data[index] = 0;
    }
  }
  return std::move(messages[0]);
}

// InputCopies cannot serve, since the data is not the program's, and may have been cut short.
int64_t send_scrubbed(Thread& thread, const Message& message) {
  thread.run.observer.gap(
      {"scrubbed", thread.process->path,
       "it sent parts of addresses to another monitored process, which got zeros instead"},
      false);
  const Memory memory = thread.leader().memory();
  syscalls::Arguments args = thread.args();
  const IoVector vector{thread.staging + sizeof(Staged), message.data.size()};
  const MessageHeader header{.vectors = thread.staging + offsetof(Staged, vector),
                             .vector_count = 1,
                             .control = thread.staging + offsetof(Staged, control),
                             .control_length = message.control.size()};
  memory.put(thread.staging, header);
  memory.put(header.vectors, vector);
  memory.write(header.control, message.control.data(), message.control.size());
  memory.write(vector.base, message.data.data(), message.data.size());
  args[kMessageArgument] = thread.staging;
  return run_blocking(thread, SYS_sendmsg, args);
}

}  // namespace

bool scrub_message(Thread& thread) {
  std::optional<Message> scrubbed = scrubbed_message(thread);
  if (!scrubbed) return false;
  thread.arrivals[0].send_instead = [&thread, message = std::move(*scrubbed)] {
    return send_scrubbed(thread, message);
  };
  return true;
}

}  // namespace mvee
