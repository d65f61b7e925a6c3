package cli

import (
	"os"
	"runtime/debug"
)

// gcPercent is half of Go's default. A controller's heap is mostly caches that
// stay, and its work is mostly waiting, so memory is dearer to it than CPU.
const gcPercent = 50

// tuneCollector leaves GOGC as the user has set it. GOMEMLIMIT holds in either case.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
