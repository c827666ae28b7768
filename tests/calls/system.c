// Administration. Each call either runs in the case's own namespaces, or only asks.
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <linux/mount.h>
#include <linux/quota.h>
#include <linux/reboot.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "tests/calls/cases.h"

CASE(sysinfo) {
  DIRTY(struct sysinfo, machine);
  DIRTY(char[300], noise);
  OK(sysinfo, &machine);
  CHECK(machine.totalram > 0);
  SAME(machine);
  IS(256, getrandom, noise, 256L, 0);
  same(noise, 256);
  CHECK(is_dirty(noise + 256, 44));
}

CASE(uname) {
  enter_namespaces();
  DIRTY(struct utsname, names);
  IS(-EINVAL, sethostname, &names, 65);
  OK(sethostname, "host!", 4);
  OK(setdomainname, "domain", 6);
  OK(uname, &names);
  CHECK(strcmp(names.nodename, "host") == 0 && strcmp(names.domainname, "domain") == 0);
  SAME(names);
}

// In a user namespace even root lacks these privileges. The arguments are invalid as well.
CASE(privileged) {
  enter_namespaces();
  DIRTY(char[8], text);
  CHECK(CALL(acct, "missing") < 0);
  CHECK(CALL(swapon, "missing", 0) < 0);
  CHECK(CALL(swapoff, "missing") < 0);
  CHECK(CALL(delete_module, "no such module", 0) < 0);
  CHECK(CALL(reboot, 0, 0, -1) < 0);
  CHECK(CALL(reboot, 0, 0, LINUX_REBOOT_CMD_RESTART2, "") < 0);
  for (int action = 2; action <= 4; ++action) CHECK(CALL(syslog, action, text, -1) < 0);
  TRY(syslog, 10 /* SYSLOG_ACTION_SIZE_BUFFER */, dirt(), 0);
}

CASE(listns) {
  enter_namespaces();
  const uint32_t request[8] = {sizeof(request)};
  DIRTY(uint64_t[4], ids);
  const long count = TRY(listns, request, ids, 3L, 0);
  if (count > 0) same(ids, count * sizeof(*ids));
  CHECK(is_dirty(&ids[3], sizeof(*ids)));
}

static void mount_memory(const char* name) {
  enter_namespaces();
  OK(mount, NULL, "/", NULL, (long)(MS_REC | MS_PRIVATE), NULL);
  CHECK(mkdir(name, 0700) == 0);
  DIRTY(char[64], options);
  memcpy(options, "size=64k", 9);
  OK(mount, "none", name, "tmpfs", 0L, options);
}

// Unmounting takes the kernel several milliseconds.
ONCE(mount) {
  mount_memory("m");
  close(new_file("m/f", ""));
  OK(umount2, "m", 0);
  IS(-ENOENT, access, "m/f", F_OK);
  mount_memory("root");
  OK(pivot_root, "root", "root");
}

ONCE(fsopen) {
  mount_memory("m");
  const int context = (int)OK(fsopen, "tmpfs", 0);
  OK(fsconfig, context, FSCONFIG_SET_STRING, "size", "64k", 0);
  CHECK(CALL(fsconfig, context, FSCONFIG_SET_BINARY, "unknown", "abc", 3) < 0);
  CHECK(CALL(fsconfig, context, FSCONFIG_SET_PATH, "unknown", ".", AT_FDCWD) < 0);
  CHECK(CALL(fsconfig, context, FSCONFIG_SET_PATH_EMPTY, "unknown", "", 0) < 0);
  OK(fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
  const int detached = (int)OK(fsmount, context, 0, 0);
  OK(move_mount, detached, "", AT_FDCWD, "m", MOVE_MOUNT_F_EMPTY_PATH);
  OK(fspick, AT_FDCWD, "m", 0);
  const struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
  const int copy = (int)OK(open_tree, AT_FDCWD, "m", OPEN_TREE_CLONE);
  OK(mount_setattr, copy, "", AT_EMPTY_PATH, &read_only, sizeof(read_only));
  IS(-EROFS, mkdirat, copy, "d", 0700);
  TRY(open_tree_attr, AT_FDCWD, "m", OPEN_TREE_CLONE, &read_only, sizeof(read_only));
}

CASE(statmount) {
  struct {
    uint32_t size, spare;
    uint64_t id, parameter;
  } request = {sizeof(request), 0, UINT64_MAX, 0};
  DIRTY(uint64_t[2], ids);
  DIRTY(uint32_t[1024], status);
  IS(1, listmount, &request, ids, 1L, 0);
  CHECK(is_dirty(&ids[1], sizeof(*ids)));
  request.id = ids[0];
  request.parameter = 0x3f;  // everything that the first version of the call knew
  OK(statmount, &request, status, sizeof(status), 0);
  same(status, status[0]);
  CHECK(is_dirty((char*)status + status[0], sizeof(status) - status[0]));
}

// Neither a missing device nor a pipe has quotas.
CASE(quotactl) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (unsigned command = Q_SYNC; command <= Q_GETNEXTQUOTA; ++command) {
    DIRTY(struct if_dqblk, data);
    const bool is_input = command == Q_QUOTAON || command == Q_SETINFO || command == Q_SETQUOTA;
    if (is_input) memset(&data, 0, offsetof(struct if_dqblk, dqb_valid) + sizeof(data.dqb_valid));
    CHECK(TRY(quotactl, QCMD(command, USRQUOTA), "missing", 0, &data) < 0);
    CHECK(TRY(quotactl_fd, ends[0], QCMD(command, USRQUOTA), 0, &data) < 0);
  }
}

// Keys count against the user's quota until the kernel collects them.
ONCE(keyctl) {
  const int ring = (int)OK(keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
  const int other = (int)OK(keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_PROCESS_KEYRING, 1);
  const int key = (int)OK(add_key, "user", "k", "one", 3L, ring);
  DIRTY(char[128], text);
  IS(key, request_key, "user", "k", NULL, 0);
  IS(key, keyctl, KEYCTL_SEARCH, ring, "user", "k", 0);
  OK(keyctl, KEYCTL_UPDATE, key, "four", 4L);
  IS(4, keyctl, KEYCTL_READ, key, text, sizeof(text));
  CHECK(memcmp(text, "four", 4) == 0 && is_dirty(text + 4, 124));
  same(text, OK(keyctl, KEYCTL_DESCRIBE, key, text, 128));
  dirty(text, sizeof(text));
  same(text, OK(keyctl, KEYCTL_GET_SECURITY, key, text, sizeof(text)));
  OK(keyctl, KEYCTL_CAPABILITIES, text, sizeof(text));
  SAME(text);
  OK(keyctl, KEYCTL_CHOWN, key, -1, -1);
  OK(keyctl, KEYCTL_SETPERM, key, 0x3f3f0000);
  OK(keyctl, KEYCTL_SET_TIMEOUT, key, 60);
  OK(keyctl, KEYCTL_SET_REQKEY_KEYRING, KEY_REQKEY_DEFL_NO_CHANGE);
  OK(keyctl, KEYCTL_MOVE, key, ring, other, 0);
  OK(keyctl, KEYCTL_LINK, key, ring);
  OK(keyctl, KEYCTL_UNLINK, key, other);
  OK(keyctl, KEYCTL_REVOKE, key);
  OK(keyctl, KEYCTL_CLEAR, ring);
  OK(keyctl, KEYCTL_INVALIDATE, other);
}

ONCE(landlock) {
  const struct landlock_ruleset_attr handled = {LANDLOCK_ACCESS_FS_MAKE_DIR};
  const int rules = (int)TRY(landlock_create_ruleset, &handled, sizeof(handled), 0);
  CHECK(mkdir("allowed", 0700) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  const struct landlock_path_beneath_attr beneath = {LANDLOCK_ACCESS_FS_MAKE_DIR,
                                                     open("allowed", O_PATH)};
  const uint64_t port[] = {1, 80};
  TRY(landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0);
  TRY(landlock_add_rule, rules, 0, &beneath, 0);
  TRY(landlock_add_rule, rules, 2 /* LANDLOCK_RULE_NET_PORT */, port, 0);
  if (TRY(landlock_restrict_self, rules, 0) != 0) return;
  IS(0, mkdir, "allowed/d", 0700);
  IS(-EACCES, mkdir, "d", 0700);
}

CASE(security_modules) {
  const int current_label = 100;
  DIRTY(uint64_t[64], answer);
  uint32_t size = 0;
  IS(-E2BIG, lsm_list_modules, answer, &size, 0);
  CHECK(OK(lsm_list_modules, answer, &size, 0) * sizeof(*answer) == size);
  same(answer, size);
  dirty(answer, sizeof(answer));
  size = sizeof(answer);
  if (TRY(lsm_get_self_attr, current_label, answer, &size, 0) > 0) same(answer, size);
  const uint64_t no_module[] = {0, 0, 32, 0};
  CHECK(CALL(lsm_set_self_attr, current_label, no_module, (int)sizeof(no_module), 0) < 0);
}

CASE(sysfs) {
  DIRTY(char[64], name);
  if (TRY(sysfs, 3) < 0) return;
  OK(sysfs, 2, 0, name);
  same(name, strlen(name) + 1);
  IS(0, sysfs, 1, name);
}
