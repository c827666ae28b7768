// Calls that never run, each with its reason.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr const char* kRingIo = "Ring I/O would bypass comparison.";
inline constexpr const char* kKernelCode = "Code in the kernel is beyond any monitor.";
inline constexpr const char* kPortIo = "Port I/O would bypass comparison.";
inline constexpr const char* kSegments =
    "Segments let a program switch to 32-bit code and move the gs base.";
inline constexpr const char* kRestartable =
    "The kernel would write each variant's own CPU number into its memory.";
inline constexpr const char* kProbesOnly =
    "Only the kernel's probe trampolines may call it. Recent kernels exempt it from seccomp, and "
    "then reject other callers themselves.";
inline constexpr const char* kNotInLinux =
    "Linux reserves the number but has no such call on x86-64.";

inline constexpr Call kRefusedCalls[] = {
    refused(nr::io_uring_setup, ENOSYS, kRingIo),
    refused(nr::io_uring_enter, ENOSYS, kRingIo),
    refused(nr::io_uring_register, ENOSYS, kRingIo),
    refused(nr::userfaultfd, ENOSYS, "Pages would be filled in the leader alone."),
    refused(nr::ptrace, EPERM, "Every task already has the monitor as its tracer."),
    refused(nr::process_madvise, ENOSYS,
            "It reaches into a process's memory, and would reach only its leader."),

    refused(nr::rseq, ENOSYS, kRestartable),
    refused(nr::rseq_slice_yield, ENOSYS, "It needs rseq."),
    refused(nr::perf_event_open, ENOSYS,
            "Samples hold the leader's addresses, and arrive in a shared ring."),
    refused(nr::memfd_secret, ENOSYS, "The monitor could not read the memory to compare it."),
    refused(nr::map_shadow_stack, ENOSYS,
            "The monitor redirects control flow, which a shadow stack forbids."),
    refused(nr::fchroot, ENOSYS,
            "Followers need the same root to exec, and have no descriptor for it."),
    refused(nr::uselib, ENOSYS, "It maps code outside the variant's slice."),
    refused(nr::modify_ldt, ENOSYS, kSegments),
    refused(nr::set_thread_area, ENOSYS, kSegments),
    refused(nr::get_thread_area, ENOSYS, kSegments),
    refused(nr::iopl, EPERM, kPortIo),
    refused(nr::ioperm, EPERM, kPortIo),
    refused(nr::bpf, ENOSYS, kKernelCode),
    refused(nr::init_module, EPERM, kKernelCode),
    refused(nr::finit_module, EPERM, kKernelCode),
    refused(nr::kexec_load, EPERM, kKernelCode),
    refused(nr::kexec_file_load, EPERM, kKernelCode),
    refused(nr::uretprobe, ENOSYS, kProbesOnly),
    refused(nr::uprobe, ENOSYS, kProbesOnly),
    refused(nr::sysctl, ENOSYS, kNotInLinux),
    refused(nr::create_module, ENOSYS, kNotInLinux),
    refused(nr::get_kernel_syms, ENOSYS, kNotInLinux),
    refused(nr::query_module, ENOSYS, kNotInLinux),
    refused(nr::nfsservctl, ENOSYS, kNotInLinux),
    refused(nr::getpmsg, ENOSYS, kNotInLinux),
    refused(nr::putpmsg, ENOSYS, kNotInLinux),
    refused(nr::afs_syscall, ENOSYS, kNotInLinux),
    refused(nr::tuxcall, ENOSYS, kNotInLinux),
    refused(nr::security, ENOSYS, kNotInLinux),
    refused(nr::lookup_dcookie, ENOSYS, kNotInLinux),
    refused(nr::epoll_ctl_old, ENOSYS, kNotInLinux),
    refused(nr::epoll_wait_old, ENOSYS, kNotInLinux),
    refused(nr::vserver, ENOSYS, kNotInLinux),
};

}  // namespace mvee::syscalls::table
