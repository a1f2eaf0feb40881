package command

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// DelayFirstCollection lets the heap reach 32 MB, not 4, before garbage is first collected. Most commands end before
// that, and would otherwise spend a fifth of their time collecting. After it the usual pace applies.
func DelayFirstCollection() {
	const factor = 8
	usual := debug.SetGCPercent(100 * factor)
	if usual != 100 {
		debug.SetGCPercent(usual) // the user has set GOGC
		return
	}
	// A value this large gets an allocation of its own, so that the first collection frees it.
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// LimitMemory has garbage collected more often as the process nears 1 GB, where the usual pace would let it reach twice
// what it needs. The limit is soft: a larger job takes more, and runs slower.
func LimitMemory() { setMemoryLimit(700 << 20) }

// LiftMemoryLimit is for a server, whose size follows its fleet and its agents.
func LiftMemoryLimit() { setMemoryLimit(math.MaxInt64) }

func setMemoryLimit(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}
