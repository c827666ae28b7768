// Which file a node executes when the leader has executed one.
#pragma once

#include "ghumvee/remote/store.h"

namespace mvee::remote {

struct Program {
  Descriptor file;
  // Where this host has another dynamic linker, the file is a copy that names this one instead.
  Descriptor interpreter;
  uint64_t name_offset = 0;  // from the start of the image
  Bytes original_name;       // which the program must find there
};

// These throw Failure.
Program leaders_program(const Execution& execution, Store& store,
                        const std::function<void()>& wait);
Program own_program(const std::string& path);

}  // namespace mvee::remote
