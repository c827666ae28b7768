// The report and the log, which the program must not write to.
#pragma once

#include <set>

#include "ghumvee/base/files.h"

namespace mvee {

// The regular files that the monitor has opened, except those that the program also inherits.
std::set<FileId> find_own_files();

}  // namespace mvee
