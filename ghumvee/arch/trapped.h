// The instructions that the monitor plants, or makes trap.
#pragma once

#ifdef __aarch64__
#include "ghumvee/arch/arm64/trapped.h"
#else
#include "ghumvee/arch/x86_64/trapped.h"
#endif
