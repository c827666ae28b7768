// What a patched kernel is told about one variant's IP-MON. Like the filter, which still judges
// every call that runs, it serves for the whole run.
#pragma once

#include "ghumvee/policy/settings.h"
#include "ipmon/kernel_patch.h"
#include "loader/stub/stub.h"

namespace mvee {

ipmon::patch::Registration make_registration(const Settings& settings,
                                             const loader::Runtime& runtime);

}  // namespace mvee
