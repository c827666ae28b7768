// Calls that would go round comparison as the kernel runs them, and that GHUMVEE runs in its place.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kIoContext = address("ctx_id");
inline constexpr Element kPlaceAndLength{16, {address_at(0), data_at(8, 8)}};

constexpr Row get_events(uint16_t number, const Argument& mask = kUnused) {
  return handler(number, {kIoContext, int64("min_nr"), int64("nr"), pointer("events"),
                          in("timeout", kTimespec), mask})
      .blocks();
}

constexpr Row process_memory(uint16_t number) {
  const auto vector = [](const char* name, uint8_t count) {
    return array(in(name, kPlaceAndLength), capacity_in(count).rejected_above(abi::kIoVectorMax));
  };
  return handler(number, {int32("pid"), vector("local_iov", 2), size("liovcnt"),
                          vector("remote_iov", 4), size("riovcnt"), int64("flags")})
      .caveat(
          "Only for the caller's own process, or one that shares memory with it; otherwise EPERM.");
}

inline constexpr Call kEmulatedCalls[] = {
    handler(nr::io_setup, {int32("nr_events"), in("ctx_idp", {8, {address_at(0)}})}),
    handler(nr::io_destroy, {kIoContext}),
    handler(nr::io_submit, {kIoContext, int64("nr"), pointer("iocbpp")})
        .caveat("Each request is compared and completed before the call returns. IOCB_CMD_POLL "
                "gives EINVAL."),
    handler(nr::io_cancel, {kIoContext, pointer("iocb")}),
    get_events(nr::io_getevents),
    get_events(nr::io_pgetevents, Argument{"usig", Kind::SignalMaskPair}),
    handler(nr::vmsplice, {descriptor(), pointer("iov"), size("nr_segs"), kFlags})
        .blocks()
        .caveat("The bytes are compared and copied, as by writev or readv."),
    process_memory(nr::process_vm_readv),
    process_memory(nr::process_vm_writev),
};

}  // namespace mvee::syscalls::table
