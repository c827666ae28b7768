// What the monitor asks of its own processor, and tells the program about it.
#pragma once

#ifdef __aarch64__
#include "ghumvee/arch/arm64/processor.h"
#else
#include "ghumvee/arch/x86_64/processor.h"
#endif
