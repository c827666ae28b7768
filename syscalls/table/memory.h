// Calls that shape the address space.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kLength = size("length");
inline constexpr uint32_t kMapAnonymous = 0x20;
inline constexpr uint32_t kRemapFixed = 0x2;

constexpr Capacity node_bits_in(uint8_t argument) {
  return {Count::NodeBits, argument, abi::kPageSize * 8};
}
constexpr Argument node_mask(const char* name, uint8_t maxnode_argument) {
  return array(in(name, kLong), node_bits_in(maxnode_argument));
}

inline constexpr Call kMemoryCalls[] = {
    handler(nr::mmap, {address(), kLength, int32("prot"), kFlags, kUnused, int64("offset")})
        .when("MAP_ANONYMOUS", 3, kMapAnonymous, kMapAnonymous),
    handler(nr::mmap, {address(), kLength, int32("prot"), kFlags, descriptor(), int64("offset")}),
    handler(nr::remap_file_pages,
            {address(), kLength, int64("prot"), int64("pgoff"), int64("flags")}),
    handler(nr::munmap, {address(), kLength}),
    handler(nr::mprotect, {address(), kLength, int64("prot")}),
    handler(nr::pkey_mprotect, {address(), kLength, int64("prot"), int32("pkey")}),
    handler(nr::mremap, {address("old_address"), size("old_size"), size("new_size"), int64("flags"),
                         address("new_address")})
        .when("MREMAP_FIXED", 3, kRemapFixed, kRemapFixed),
    handler(nr::mremap,
            {address("old_address"), size("old_size"), size("new_size"), int64("flags")}),
    handler(nr::madvise, {address(), kLength, int32("advice")}),
    handler(nr::brk, {address()}),
    everywhere(nr::mseal, {address(), kLength, int64("flags")}),
    everywhere(nr::pkey_alloc, {int64("flags"), int64("access_rights")}),
    everywhere(nr::pkey_free, {int32("pkey")}),
    leader(nr::msync, {address(), kLength, kFlags}),
    leader(nr::mincore,
           {address(), kLength,
            out_bytes("vec", Capacity{Count::Pages, 1}.clamped_to(uint64_t{1} << 47), Fill::Whole)})
        .input(),
    leader(nr::membarrier, {int32("cmd"), kFlags, int32("cpu_id")})
        .when("MEMBARRIER_CMD_FLAG_CPU", 1, 1, 1),
    leader(nr::membarrier, {int32("cmd"), kFlags}),

    // Where pages lie does not change what a program computes, so the leader's placement is enough.
    leader(nr::mlock, {address(), kLength}).caveat("Only the leader's pages are locked."),
    leader(nr::mlock2, {address(), kLength, kFlags}).caveat("Only the leader's pages are locked."),
    leader(nr::mlockall, {kFlags}).caveat("Only the leader's pages are locked."),
    leader(nr::munlock, {address(), kLength}),
    leader(nr::munlockall),
    leader(nr::mbind,
           {address(), kLength, int32("mode"), node_mask("nodemask", 4), size("maxnode"), kFlags}),
    leader(nr::set_mempolicy, {int32("mode"), node_mask("nodemask", 2), size("maxnode")}),
    leader(nr::get_mempolicy, {out("mode", kInt), array(out("nodemask", kLong), node_bits_in(2)),
                               size("maxnode"), address(), int64("flags")})
        .input(),
    leader(nr::set_mempolicy_home_node, {address(), kLength, int64("home_node"), int64("flags")}),
    leader(nr::migrate_pages,
           {int32("pid"), size("maxnode"), node_mask("old_nodes", 1), node_mask("new_nodes", 1)}),
    leader(nr::move_pages,
           {int32("pid"), size("count"), array(in("pages", {8, {address_at(0)}}), capacity_in(1)),
            array(in("nodes", kInt), capacity_in(1)), array(out("status", kInt), capacity_in(1)),
            kFlags}),
};

}  // namespace mvee::syscalls::table
