// System V IPC and POSIX message queues.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

// The owner and mode in an ipc64_perm, which is all that IPC_SET takes from it.
inline constexpr Field kIpcOwner = data_at(4, 8);
inline constexpr Field kIpcMode = data_at(20, 2);
inline constexpr uint16_t kSegmentStatusSize = 112;
inline constexpr uint16_t kQueueStatusSize = 120;
inline constexpr uint16_t kSemaphoreStatusSize = abi::kNative.semaphore_status_size;
inline constexpr Argument kSemaphoreOperations =
    array(in("sops", {6}), capacity_in(2).rejected_above(INT32_MAX));
inline constexpr const char* kUnknownCommand =
    "The command is unknown, so its argument cannot be compared.";

// Only the kernel knows how long the array is.
constexpr Row whole_set(const char* name, uint32_t command) {
  return handler(nr::semctl, {int32("semid"), kUnused, int32("cmd"), pointer("array")})
      .when(name, 2, command);
}
constexpr Row ipc_control(uint16_t number, const char* name, uint32_t command,
                          const Argument& argument = kUnused) {
  if (number == nr::semctl) {
    return leader(number, {int32("semid"), int32("semnum"), int32("cmd"), argument})
        .when(name, 2, command);
  }
  return leader(number, {int32("id"), int32("cmd"), argument}).when(name, 1, command);
}

inline constexpr Call kIpcCalls[] = {
    leader(nr::shmget, {int32("key"), size("size"), kFlags}),
    handler(nr::shmat, {int32("shmid"), address("shmaddr"), kFlags}),
    handler(nr::shmdt, {address("shmaddr")}),
    ipc_control(nr::shmctl, "IPC_RMID", 0),
    ipc_control(nr::shmctl, "IPC_SET", 1, in("buf", {kSegmentStatusSize, {kIpcOwner, kIpcMode}})),
    ipc_control(nr::shmctl, "IPC_STAT", 2, out("buf", {kSegmentStatusSize})).input(),
    ipc_control(nr::shmctl, "IPC_INFO", 3, out("buf", {72})).input(),
    ipc_control(nr::shmctl, "SHM_LOCK", 11),
    ipc_control(nr::shmctl, "SHM_UNLOCK", 12),
    ipc_control(nr::shmctl, "SHM_STAT", 13, out("buf", {kSegmentStatusSize})).input(),
    ipc_control(nr::shmctl, "SHM_INFO", 14, out("buf", {48})).input(),
    ipc_control(nr::shmctl, "SHM_STAT_ANY", 15, out("buf", {kSegmentStatusSize})).input(),
    refused(nr::shmctl, EINVAL, kUnknownCommand, {int32("id"), int32("cmd")}),

    leader(nr::msgget, {int32("key"), kFlags}),
    leader(nr::msgsnd, {int32("msqid"),
                        with_prefix(8, in_bytes("msgp", capacity_in(2).rejected_above(INT32_MAX))),
                        size("msgsz"), kFlags})
        .blocks(),
    leader(nr::msgrcv, {int32("msqid"), with_prefix(8, out_bytes("msgp", capacity_in(2))),
                        size("msgsz"), int64("msgtyp"), kFlags})
        .blocks(),
    ipc_control(nr::msgctl, "IPC_RMID", 0),
    ipc_control(nr::msgctl, "IPC_SET", 1,
                in("buf", {kQueueStatusSize, {kIpcOwner, kIpcMode, data_at(88, 8)}})),
    ipc_control(nr::msgctl, "IPC_STAT", 2, out("buf", {kQueueStatusSize})).input(),
    ipc_control(nr::msgctl, "IPC_INFO", 3, out("buf", {32})).input(),
    ipc_control(nr::msgctl, "MSG_STAT", 11, out("buf", {kQueueStatusSize})).input(),
    ipc_control(nr::msgctl, "MSG_INFO", 12, out("buf", {32})).input(),
    ipc_control(nr::msgctl, "MSG_STAT_ANY", 13, out("buf", {kQueueStatusSize})).input(),
    refused(nr::msgctl, EINVAL, kUnknownCommand, {int32("id"), int32("cmd")}),

    leader(nr::semget, {int32("key"), int32("nsems"), kFlags}),
    leader(nr::semop, {int32("semid"), kSemaphoreOperations, int32("nsops")}).blocks(),
    leader(nr::semtimedop,
           {int32("semid"), kSemaphoreOperations, int32("nsops"), in("timeout", kTimespec)})
        .blocks(),
    ipc_control(nr::semctl, "IPC_RMID", 0),
    ipc_control(nr::semctl, "IPC_SET", 1, in("buf", {kSemaphoreStatusSize, {kIpcOwner, kIpcMode}})),
    ipc_control(nr::semctl, "IPC_STAT", 2, out("buf", {kSemaphoreStatusSize})).input(),
    ipc_control(nr::semctl, "IPC_INFO", 3, out("buf", {40})).input(),
    ipc_control(nr::semctl, "GETPID", 11).input(),
    ipc_control(nr::semctl, "GETVAL", 12).input(),
    ipc_control(nr::semctl, "GETNCNT", 14).input(),
    ipc_control(nr::semctl, "GETZCNT", 15).input(),
    ipc_control(nr::semctl, "SETVAL", 16, int32("val")),
    ipc_control(nr::semctl, "SEM_STAT", 18, out("buf", {kSemaphoreStatusSize})).input(),
    ipc_control(nr::semctl, "SEM_INFO", 19, out("buf", {40})).input(),
    ipc_control(nr::semctl, "SEM_STAT_ANY", 20, out("buf", {kSemaphoreStatusSize})).input(),
    whole_set("GETALL", 13),
    whole_set("SETALL", 17),
    refused(nr::semctl, EINVAL, kUnknownCommand, {int32("semid"), kUnused, int32("cmd")}),

    leader(nr::mq_open, {string("name"), kFlags, int32("mode"), in("attr", {64, {data_at(8, 16)}})})
        .when("O_CREAT", 1, 0100, 0100),
    leader(nr::mq_open, {string("name"), kFlags, kUnused, pointer("attr")}),
    leader(nr::mq_unlink, {string("name")}),
    leader(nr::mq_timedsend,
           {descriptor("mqdes"), in_bytes("msg_ptr", capacity_in(2).rejected_above(16 << 20)),
            size("msg_len"), int32("msg_prio"), in("abs_timeout", kTimespec)})
        .blocks(),
    leader(nr::mq_timedreceive,
           {descriptor("mqdes"), out_bytes("msg_ptr", capacity_in(2)), size("msg_len"),
            out("msg_prio", kInt), in("abs_timeout", kTimespec)})
        .blocks(),
    leader(nr::mq_notify,
           {descriptor("mqdes"),
            nested("sevp", Flow::In, shaped(Shape::QueueNotification, sizeof(abi::SignalEvent)))}),
    leader(nr::mq_getsetattr,
           {descriptor("mqdes"), in("newattr", {64, {data_at(0, 8)}}), out("oldattr", {64})}),
};

}  // namespace mvee::syscalls::table
