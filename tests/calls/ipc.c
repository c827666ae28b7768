// System V IPC and POSIX message queues, in a namespace so that a failure leaves nothing behind.
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "tests/calls/cases.h"

// Leaves only the members that IPC_SET reads clean.
static void fill_permissions(struct ipc_perm* permissions) {
  permissions->uid = geteuid();
  permissions->gid = getegid();
  permissions->mode = 0640;
}

CASE(shmat) {
  enter_namespaces();
  const int id = (int)OK(shmget, IPC_PRIVATE, 4096L, 0600);
  char* first = (char*)OK(shmat, id, NULL, 0);
  char* second = (char*)OK(shmat, id, NULL, SHM_RDONLY);
  first[0] = 7;
  CHECK(second[0] == 7);
  IS(0, shmdt, first);
  IS(0, shmdt, second);
  IS(0, shmctl, id, IPC_RMID);
}

CASE(shmctl) {
  enter_namespaces();
  const int id = (int)OK(shmget, IPC_PRIVATE, 4096L, 0600);
  DIRTY(struct shmid_ds[3], status);
  DIRTY(struct shminfo, limits);
  DIRTY(struct shm_info, usage);
  fill_permissions(&status->shm_perm);
  OK(shmctl, id, IPC_SET, status);
  OK(shmctl, id, IPC_STAT, &status[0]);
  OK(shmctl, 0, IPC_INFO, &limits);
  const int index = (int)OK(shmctl, 0, SHM_INFO, &usage);
  IS(id, shmctl, index, SHM_STAT, &status[1]);
  IS(id, shmctl, index, SHM_STAT_ANY, &status[2]);
  CHECK(status->shm_perm.mode == 0640 && usage.used_ids == 1);
  SAME(status);
  SAME(limits);
  SAME(usage);
  TRY(shmctl, id, SHM_LOCK);
  TRY(shmctl, id, SHM_UNLOCK);
  IS(0, shmctl, id, IPC_RMID);
}

CASE(msgsnd) {
  enter_namespaces();
  const int id = (int)OK(msgget, IPC_PRIVATE, 0600);
  DIRTY(long[3], message);
  message[0] = 5;
  memcpy(&message[1], "abc", 3);
  OK(msgsnd, id, message, 3L, 0);
  dirty(message, sizeof(message));
  IS(3, msgrcv, id, message, 16L, 0L, 0);
  CHECK(message[0] == 5 && memcmp(&message[1], "abc", 3) == 0 && is_dirty((char*)message + 11, 13));

  DIRTY(struct msqid_ds[3], status);
  DIRTY(struct msginfo[2], limits);
  fill_permissions(&status->msg_perm);
  status->msg_qbytes = 100;
  OK(msgctl, id, IPC_SET, status);
  OK(msgctl, id, IPC_STAT, &status[0]);
  OK(msgctl, 0, IPC_INFO, &limits[0]);
  const int index = (int)OK(msgctl, 0, MSG_INFO, &limits[1]);
  IS(id, msgctl, index, MSG_STAT, &status[1]);
  IS(id, msgctl, index, MSG_STAT_ANY, &status[2]);
  CHECK(status->msg_qbytes == 100);
  SAME(status);
  SAME(limits);
  IS(0, msgctl, id, IPC_RMID);
}

CASE(semop) {
  enter_namespaces();
  const int id = (int)OK(semget, IPC_PRIVATE, 2, 0600);
  const struct sembuf operations[] = {{0, 2, 0}, {1, -1, 0}};
  const struct timespec instant = {0, 1};
  IS(-EAGAIN, semtimedop, id, operations, 2, &instant);
  OK(semctl, id, 1, SETVAL, 1);
  OK(semop, id, operations, 2);
  IS(2, semctl, id, 0, GETVAL);
  IS(getpid(), semctl, id, 0, GETPID);
  IS(0, semctl, id, 0, GETNCNT);
  IS(0, semctl, id, 0, GETZCNT);

  DIRTY(struct semid_ds[3], status);
  DIRTY(struct seminfo[2], limits);
  fill_permissions(&status->sem_perm);
  OK(semctl, id, 0, IPC_SET, status);
  OK(semctl, id, 0, IPC_STAT, &status[0]);
  OK(semctl, 0, 0, IPC_INFO, &limits[0]);
  const int index = (int)OK(semctl, 0, 0, SEM_INFO, &limits[1]);
  IS(id, semctl, index, 0, SEM_STAT, &status[1]);
  IS(id, semctl, index, 0, SEM_STAT_ANY, &status[2]);
  CHECK(status->sem_nsems == 2);
  SAME(status);
  SAME(limits);
  IS(0, semctl, id, 0, IPC_RMID);
}

CASE(mq_open) {
  enter_namespaces();
  DIRTY(struct mq_attr, attributes);
  DIRTY(struct mq_attr, old);
  attributes.mq_maxmsg = 2;
  attributes.mq_msgsize = 16;
  const int queue = (int)OK(mq_open, "q", O_RDWR | O_CREAT, 0600, &attributes);
  const int writer = (int)OK(mq_open, "q", O_WRONLY, dirt(), NULL);
  OK(mq_unlink, "q");
  DIRTY(struct sigevent, event);
  event.sigev_notify = SIGEV_NONE;
  OK(mq_notify, queue, &event);
  OK(mq_timedsend, writer, "abc", 3L, 9, NULL);
  dirty(&attributes, sizeof(attributes));
  attributes.mq_flags = O_NONBLOCK;
  OK(mq_getsetattr, queue, &attributes, &old);
  CHECK(old.mq_curmsgs == 1);
  SAME(old);
  DIRTY(char[16], text);
  DIRTY(unsigned, priority);
  IS(3, mq_timedreceive, queue, text, sizeof(text), &priority, NULL);
  CHECK(memcmp(text, "abc", 3) == 0 && is_dirty(text + 3, 13) && priority == 9);
}

CASE(whole_semaphore_set) {
  enter_namespaces();
  const int id = (int)OK(semget, IPC_PRIVATE, 3, 0600);
  DIRTY(unsigned short[4], values);
  for (int index = 0; index < 3; ++index) values[index] = index + 7;
  OK(semctl, id, 0, SETALL, values);
  dirty(values, sizeof(values));
  OK(semctl, id, 0, GETALL, values);
  CHECK(values[0] == 7 && values[2] == 9 && is_dirty(&values[3], 2));
  IS(0, semctl, id, 0, IPC_RMID);
}

static void tell_of_message(union sigval value) {
  CHECK(write(*(int*)value.sival_ptr, "", 1) == 1);
}

// glibc sends the function and its argument through a netlink socket to a thread of its own.
ONCE(notification_by_thread) {
  enter_namespaces();
  const mqd_t queue = mq_open("/q", O_RDWR | O_CREAT, 0600, NULL);
  int ends[2];
  CHECK(queue >= 0 && pipe(ends) == 0);
  const struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                                 .sigev_notify_function = tell_of_message,
                                 .sigev_value.sival_ptr = &ends[1]};
  char byte;
  CHECK(mq_notify(queue, &event) == 0 && mq_send(queue, "a", 1, 0) == 0);
  CHECK(read(ends[0], &byte, 1) == 1);
}
