// Read-only mappings of the files that GHUMVEE has lent to the followers, as a web server makes one
// for each request. They go among private memory, so that unmapping them needs no rendezvous
// either.
#include <fcntl.h>
#include <sys/stat.h>

#include "ipmon/log_reader.h"
#include "ipmon/log_writer.h"
#include "ipmon/roles.h"

namespace mvee::ipmon {
namespace {

using replication::Entry;
using replication::Item;
using replication::LentFiles;
using syscalls::Arguments;

// The record that the row of mmap gives.
struct Request {
  explicit Request(const Arguments& values) : args(values) {
    for (uint8_t index = 0; index < uint8_t{syscalls::kMaxArguments}; ++index) {
      const bool is_int = index >= 2 && index <= 4;
      items[index] = {index == 0 ? Item::Kind::Address : Item::Kind::Value, index,
                      is_int ? static_cast<uint32_t>(values[index]) : values[index]};
    }
  }

  Arguments args;
  std::array<Item, syscalls::kMaxArguments> items;
};

int64_t map(ThreadBlock& thread, const Arguments& args, uint64_t fd) {
  return thread.process->private_memory[thread.variant].mappings.place(
      args[1], replication::kPageSize, [&](uint64_t address) {
        return own_call(thread, SYS_mmap,
                        {address, args[1], PROT_READ, args[3] | MAP_FIXED_NOREPLACE, fd, args[5]});
      });
}

bool lead_mapping(ThreadBlock& thread, const Arguments& args, int64_t& result) {
  struct stat status;
  if (thread.attention != 0 || own_call(thread, SYS_fstat, {args[4], address_of(&status)}) != 0) {
    return false;
  }
  const uint32_t slot = LentFiles::slot_for(status.st_ino);
  const LentFiles::File& lent = thread.process->lent_files.files[slot];
  if (lent.inode != status.st_ino || lent.device != status.st_dev ||
      thread.group->may_be_shadowed(status.st_ino) ||
      (own_call(thread, SYS_fcntl, {args[4], F_GETFL}) & O_ACCMODE) != O_RDONLY) {
    return false;
  }
  LogWriter log(thread);
  *reinterpret_cast<Request*>(log.begin_entry(Entry::Kind::Call, SYS_mmap).payload()) =
      Request(args);
  log.end_entry(sizeof(Request));
  if (thread.policy == replication::Policy::Comprehensive) log.await_agreement();
  result = map(thread, args, args[4]);
  log.begin_entry(Entry::Kind::Result, result).extra = slot;
  log.end_entry(0);
  log.publish();
  ++thread.group->in_process_calls[SYS_mmap];
  return true;
}

bool follow_mapping(ThreadBlock& thread, const Arguments& args, int64_t& result) {
  LogReader log(thread);
  const Entry& entry = log.await_entry();
  if (entry.kind != Entry::Kind::Call || entry.value != SYS_mmap) return false;
  const Request own(args);
  const auto& leader = *reinterpret_cast<const Request*>(entry.payload());
  for (unsigned index = 0; index < own.items.size(); ++index) {
    if (own.items[index].value != leader.items[index].value) return false;
  }
  log.consume(entry);
  const Entry& answer = log.await_entry();
  if (answer.kind != Entry::Kind::Result) return false;
  const LentFiles::File& lent = thread.process->lent_files.files[answer.extra % LentFiles::kSlots];
  result = answer.value < 0 ? answer.value : map(thread, args, lent.descriptors[thread.variant]);
  log.consume(answer);
  return true;
}

}  // namespace

bool map_lent_file(ThreadBlock& thread, const Arguments& args, int64_t& result) {
  return thread.leads() ? lead_mapping(thread, args, result) : follow_mapping(thread, args, result);
}

}  // namespace mvee::ipmon
