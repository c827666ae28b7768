// Finds the functions that hooks name.
#pragma once

#include <string_view>
#include <vector>

#include "ghumvee/image/object.h"
#include "ghumvee/image/wrapping.h"

namespace mvee::image {

// Every version that the object exports. It asks the object's own hash table, so a name that is
// absent costs a few loads.
std::vector<Symbol> exported_functions(const Object& object, std::string_view name);

// Also those that only .symtab names. This reads all of the object's symbols.
std::vector<Symbol> all_functions(const Object& object, std::string_view name);

// The code is empty if nothing says where the function ends. Its address is left to the caller.
FunctionCode code_of(const Object& object, const Symbol& function);

}  // namespace mvee::image
