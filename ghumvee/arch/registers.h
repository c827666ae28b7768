// The register file of the instruction set that mvee is built for.
#pragma once

#ifdef __aarch64__
#include "ghumvee/arch/arm64/registers.h"
#else
#include "ghumvee/arch/x86_64/registers.h"
#endif
