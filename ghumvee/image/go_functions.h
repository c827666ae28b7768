// Go programs have no .eh_frame, but keep a table of their functions even when stripped.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/image/elf_layout.h"
#include "ghumvee/image/symbol_table.h"

namespace mvee::image {

// Knows the format of Go 1.18 and later.
std::optional<Symbol> go_function_containing(const ElfLayout& layout, uint64_t address);

}  // namespace mvee::image
