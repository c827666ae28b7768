// Keyrings, Landlock and other security modules.
#pragma once

#include "syscalls/table/builder.h"

namespace mvee::syscalls::table {

inline constexpr Argument kKey = int32("key");
inline constexpr Argument kKeyring = int32("keyring");
inline constexpr Argument kKeyText = out_bytes("buffer", capacity_in(3));
inline constexpr Argument kModuleSize = in_out("size", kInt, When::SuccessOrTooSmall);

constexpr Row keyctl(const char* name, uint32_t operation,
                     const std::array<Argument, 4>& arguments) {
  return leader(nr::keyctl,
                {int32("operation"), arguments[0], arguments[1], arguments[2], arguments[3]})
      .when(name, 0, operation);
}
constexpr Row landlock_rule(const Argument& rule) {
  return leader(nr::landlock_add_rule,
                {descriptor("ruleset_fd"), int32("rule_type"), rule, kFlags});
}

inline constexpr Call kSecurityCalls[] = {
    leader(nr::add_key, {string("type"), string("description"),
                         in_bytes("payload", capacity_in(3).rejected_above((1 << 20) - 1)),
                         size("plen"), kKeyring}),
    leader(nr::request_key,
           {string("type"), string("description"), string("callout_info"), kKeyring})
        .blocks(),
    keyctl("KEYCTL_GET_KEYRING_ID", 0, {kKey, int32("create")}),
    keyctl("KEYCTL_JOIN_SESSION_KEYRING", 1, {string("name")}),
    keyctl("KEYCTL_UPDATE", 2, {kKey, extensible("payload", 3), size("plen")}),
    keyctl("KEYCTL_REVOKE", 3, {kKey}),
    keyctl("KEYCTL_CHOWN", 4, {kKey, int32("uid"), int32("gid")}),
    keyctl("KEYCTL_SETPERM", 5, {kKey, int32("perm")}),
    keyctl("KEYCTL_DESCRIBE", 6, {kKey, kKeyText, int32("buflen")}).input(),
    keyctl("KEYCTL_CLEAR", 7, {kKeyring}),
    keyctl("KEYCTL_LINK", 8, {kKey, kKeyring}),
    keyctl("KEYCTL_UNLINK", 9, {kKey, kKeyring}),
    keyctl("KEYCTL_SEARCH", 10,
           {kKeyring, string("type"), string("description"), int32("destination")}),
    keyctl("KEYCTL_READ", 11, {kKey, kKeyText, size("buflen")}).input(),
    keyctl("KEYCTL_SET_REQKEY_KEYRING", 14, {int32("default")}),
    keyctl("KEYCTL_SET_TIMEOUT", 15, {kKey, int32("seconds")}),
    keyctl("KEYCTL_GET_SECURITY", 17, {kKey, kKeyText, size("buflen")}).input(),
    keyctl("KEYCTL_INVALIDATE", 21, {kKey}),
    keyctl("KEYCTL_MOVE", 30, {kKey, int32("from"), int32("to"), kFlags}),
    keyctl("KEYCTL_CAPABILITIES", 31,
           {out_bytes("buffer", capacity_in(2), Fill::Whole), size("buflen")})
        .input(),
    refused(nr::keyctl, EOPNOTSUPP, "Key construction and public-key operations have no rows.",
            {int32("operation")}),

    // Only the leader opens files and sockets, so only its restrictions matter.
    leader(nr::landlock_create_ruleset, {extensible("attr", 1), size("size"), kFlags}),
    landlock_rule(in("rule_attr", {12})).when("LANDLOCK_RULE_PATH_BENEATH", 1, 1),
    landlock_rule(in("rule_attr", {16})).when("LANDLOCK_RULE_NET_PORT", 1, 2),
    landlock_rule(pointer("rule_attr")).when("0", 1, 0),
    refused(nr::landlock_add_rule, EINVAL, "The type of rule is unknown, so it cannot be compared.",
            {descriptor("ruleset_fd"), int32("rule_type")}),
    leader(nr::landlock_restrict_self, {descriptor("ruleset_fd"), kFlags}),

    leader(nr::lsm_get_self_attr,
           {int32("attr"), out_bytes("ctx", capacity_behind(2)), kModuleSize, kFlags})
        .when("every module", 3, 0)
        .input(),
    refused(nr::lsm_get_self_attr, EOPNOTSUPP,
            "With LSM_FLAG_SINGLE the kernel reads a query from the output buffer."),
    leader(nr::lsm_set_self_attr, {int32("attr"), extensible("ctx", 2), int32("size"), kFlags}),
    leader(nr::lsm_list_modules, {out_bytes("ids", capacity_behind(1)), kModuleSize, kFlags})
        .input(),
};

}  // namespace mvee::syscalls::table
