// The requests of ioctl for terminals and files.
#include <asm/termbits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/kd.h>
#include <linux/nsfs.h>
#include <linux/random.h>
#include <linux/serial.h>
#include <sys/ioctl.h>

#include "tests/calls/cases.h"

struct Terminal {
  int master, slave;
};

static struct Terminal new_terminal(void) {
  const int master = open("/dev/ptmx", O_RDWR | O_NOCTTY);
  if (master < 0) skip("there are no pseudo-terminals");
  const int unlocked = 0;
  OK(ioctl, master, TIOCSPTLCK, &unlocked);
  return (struct Terminal){master, (int)OK(ioctl, master, TIOCGPTPEER, O_RDWR | O_NOCTTY)};
}

// A request that fills exactly `size` bytes if the device knows it.
static void query(int file, unsigned request, size_t size) {
  DIRTY(char[128], answer);
  if (TRY(ioctl, file, request, answer) < 0) size = 0;
  same(answer, size);
  CHECK(is_dirty(answer + size, sizeof(answer) - size));
}

static int int_from(int file, unsigned request) {
  DIRTY(int[2], answer);
  OK(ioctl, file, request, answer);
  CHECK(is_dirty(&answer[1], sizeof(int)));
  SAME(answer[0]);
  return answer[0];
}

// The set requests of each generation follow its get request: at once, after draining, and
// flushing.
static void round_trip(unsigned get, unsigned set, size_t size) {
  const int slave = new_terminal().slave;
  DIRTY(unsigned char[64], settings);
  OK(ioctl, slave, get, settings);
  same(settings, size);
  for (unsigned when = 0; when < 3; ++when) {
    settings[0] ^= IGNBRK;
    OK(ioctl, slave, set + when, settings);
    DIRTY(unsigned char[64], stored);
    OK(ioctl, slave, get, stored);
    CHECK(memcmp(stored, settings, sizeof(stored)) == 0);
  }
}

CASE(termios) { round_trip(TCGETS, TCSETS, sizeof(struct termios)); }
CASE(termios2) { round_trip(TCGETS2, TCSETS2, sizeof(struct termios2)); }
CASE(termio) { round_trip(TCGETA, TCSETA, sizeof(struct termio)); }

CASE(terminal_settings) {
  const struct Terminal terminal = new_terminal();
  const int slave = terminal.slave;
  const int zero = 0;
  const int one = 1;
  const struct winsize size = {24, 80, 0, 0};
  const struct termios nothing_locked = {0};
  DIRTY(struct winsize, stored);
  OK(ioctl, terminal.master, TIOCSWINSZ, &size);
  OK(ioctl, slave, TIOCGWINSZ, &stored);
  CHECK(memcmp(&size, &stored, sizeof(size)) == 0);
  OK(ioctl, slave, TIOCEXCL);
  CHECK(int_from(slave, TIOCGEXCL) == 1);
  OK(ioctl, slave, TIOCNXCL);
  OK(ioctl, slave, TIOCSSOFTCAR, &one);
  CHECK(int_from(slave, TIOCGSOFTCAR) == 1);
  OK(ioctl, slave, TIOCSETD, &zero);
  CHECK(int_from(slave, TIOCGETD) == 0);
  OK(ioctl, terminal.master, TIOCPKT, &one);
  CHECK(int_from(terminal.master, TIOCGPKT) == 1 && int_from(terminal.master, TIOCGPTLCK) == 0);
  CHECK(int_from(terminal.master, TIOCGPTN) >= 0 && int_from(slave, TIOCGDEV) > 0);
  query(slave, TIOCGLCKTRMIOS, sizeof(struct termios));
  TRY(ioctl, slave, TIOCSLCKTRMIOS, &nothing_locked);
}

CASE(terminal_flow) {
  const int slave = new_terminal().slave;
  OK(ioctl, slave, TCSBRK, 1L);
  OK(ioctl, slave, TCSBRKP, 1L);
  OK(ioctl, slave, TIOCSBRK);
  OK(ioctl, slave, TIOCCBRK);
  OK(ioctl, slave, TCXONC, (long)TCOON);
  OK(ioctl, slave, TCFLSH, (long)TCIOFLUSH);
  CHECK(int_from(slave, TIOCOUTQ) == 0);
}

ONCE(controlling_terminal) {
  const struct Terminal terminal = new_terminal();
  const int self = (int)OK(setsid);
  signal(SIGHUP, SIG_IGN);
  signal(SIGQUIT, SIG_IGN);
  OK(ioctl, terminal.slave, TIOCSCTTY, 0);
  OK(ioctl, terminal.slave, TIOCSPGRP, &self);
  CHECK(int_from(terminal.slave, TIOCGPGRP) == self && int_from(terminal.slave, TIOCGSID) == self);
  TRY(ioctl, terminal.slave, TIOCSTI, "x");
  OK(ioctl, terminal.master, TIOCSIG, SIGQUIT);
  OK(ioctl, terminal.slave, TIOCNOTTY);
  // By now the case has no terminal, so this hangs up nothing.
  TRY(vhangup);
  TRY(ioctl, terminal.slave, TIOCVHANGUP);
}

// A test cannot count on serial lines, consoles or disks, nor may it change them.
CASE(absent_hardware) {
  const int file = new_file("f", "");
  const int lines = TIOCM_DTR;
  IS(-ENOTTY, ioctl, file, TIOCMBIS, &lines);
  IS(-ENOTTY, ioctl, file, TIOCMBIC, &lines);
  IS(-ENOTTY, ioctl, file, TIOCMSET, &lines);
  IS(-ENOTTY, ioctl, file, TIOCMIWAIT, (long)TIOCM_CD);
  IS(-ENOTTY, ioctl, file, TIOCCONS);
  IS(-ENOTTY, ioctl, file, BLKFLSBUF);
  const unsigned queries[] = {TIOCMGET, TIOCGICOUNT, TIOCGSERIAL, TIOCSERGETLSR, KDGKBTYPE,
                              BLKROGET, BLKGETSIZE,  BLKSSZGET,   BLKBSZGET,     BLKGETSIZE64,
                              BLKIOMIN, BLKIOOPT,    BLKALIGNOFF, BLKPBSZGET};
  for (size_t i = 0; i < sizeof(queries) / sizeof(*queries); ++i) {
    DIRTY(char[128], answer);
    IS(-ENOTTY, ioctl, file, queries[i], answer);
    CHECK(is_dirty(answer, sizeof(answer)));
  }
  IS(-ENOTTY, ioctl, file, 0x7e7e);
}

CASE(any_descriptor) {
  const int file = new_file("f", "hello");
  const int zero = 0;
  const int one = 1;
  CHECK(int_from(file, FIONREAD) == 5);
  CHECK(CALL(ioctl, file, FIONBIO, &one) == 0 && (fcntl(file, F_GETFL) & O_NONBLOCK));
  CHECK(CALL(ioctl, file, FIOCLEX) == 0 && fcntl(file, F_GETFD) == FD_CLOEXEC);
  CHECK(CALL(ioctl, file, FIONCLEX) == 0 && fcntl(file, F_GETFD) == 0);
  OK(ioctl, file, FIOASYNC, &zero);
  query(file, FIOQSIZE, sizeof(long));
  CHECK(int_from(file, FIGETBSZ) > 0);
  CHECK(int_from(open("/dev/urandom", O_RDONLY), RNDGETENTCNT) >= 0);
}

CASE(file_attributes) {
  const int file = new_file("f", "hello");
  int flags = 0;
  int generation = 7;
  DIRTY(struct fsxattr, attributes);
  query(file, FS_IOC_GETFLAGS, sizeof(int));
  ioctl(file, FS_IOC_GETFLAGS, &flags);
  TRY(ioctl, file, FS_IOC_SETFLAGS, &flags);
  query(file, FS_IOC_GETVERSION, sizeof(int));
  TRY(ioctl, file, FS_IOC_SETVERSION, &generation);
  if (TRY(ioctl, file, FS_IOC_FSGETXATTR, &attributes) != 0)
    memset(&attributes, 0, sizeof(attributes));
  SAME(attributes);
  dirty(&attributes.fsx_nextents, sizeof(attributes.fsx_nextents));
  dirty(attributes.fsx_pad, sizeof(attributes.fsx_pad));
  TRY(ioctl, file, FS_IOC_FSSETXATTR, &attributes);
}

CASE(extents) {
  const int file = new_file("f", "hello");
  const int copy = new_file("copy", "");
  const struct file_clone_range range = {.src_fd = file};
  int block = 0;
  TRY(ioctl, copy, FICLONE, file);
  TRY(ioctl, copy, FICLONERANGE, &range);
  TRY(ioctl, copy, FIBMAP, &block);
  SAME(block);
  DIRTY(struct fiemap[8], map);
  map->fm_start = 0;
  map->fm_length = 4096;
  map->fm_flags = 0;
  map->fm_extent_count = 3;
  if (TRY(ioctl, file, FS_IOC_FIEMAP, map) != 0) return;
  CHECK(map->fm_mapped_extents == 1 && is_dirty(&map->fm_extents[1], sizeof(struct fiemap_extent)));
  SAME(map->fm_extents[0]);
}

CASE(namespace_files) {
  enter_namespaces();
  const int network = open("/proc/self/ns/net", O_RDONLY);
  const int users = (int)OK(ioctl, network, NS_GET_USERNS);
  CHECK(OK(ioctl, users, NS_GET_NSTYPE) != OK(ioctl, network, NS_GET_NSTYPE));
  IS(-EPERM, ioctl, users, NS_GET_PARENT);
  CHECK(int_from(users, NS_GET_OWNER_UID) == 0);
}

CASE(process_info) {
  const int process = (int)OK(pidfd_open, getpid(), 0);
  for (unsigned size = 64; size <= 88; size += 8) {
    DIRTY(uint64_t[12], info);
    info[0] = 1;
    if (TRY(ioctl, process, 0xc000ff0b | size << 16, info) == 0) same(info, size);
  }
}
