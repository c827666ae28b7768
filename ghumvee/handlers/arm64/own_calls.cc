// arm64 has no call of its own that needs a handler.
#include "ghumvee/handlers/handlers.h"

namespace mvee {

Handler find_handler_of_isa(uint64_t /*number*/) { return nullptr; }

}  // namespace mvee
