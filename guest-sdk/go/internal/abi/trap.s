// This file also lets the package compile for other machines, so that editors and go vet work.

#include "textflag.h"

#ifdef GOARCH_wasm
TEXT ·Trap(SB), NOSPLIT, $0
	UNDEF
#endif
