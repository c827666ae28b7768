/* Fixed places in the stub's page. vdso.ld puts .stub at STUB_BASE and .sites at STUB_SITES. */
#pragma once

#ifdef __aarch64__
#include "loader/stub/arm64/offsets.h"
#else
#include "loader/stub/x86_64/offsets.h"
#endif
