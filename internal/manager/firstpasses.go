package manager

import (
	"sync"
	"time"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// firstPassTimeout is how long the counts wait for parents whose first pass does not come to an end.
const firstPassTimeout = 10 * time.Second

// firstPasses follows each newly loaded rule object until its parents have had a pass. Until then
// its counts are too low, and a restart that wrote them would make a healthy rule look broken.
type firstPasses struct {
	mu     sync.Mutex
	byRule map[string]*passedParents
}

type passedParents struct {
	digest string
	// keys is nil once all have had their pass.
	keys map[object.Key]bool
	last time.Time
}

// setRules starts over for the rules that are new or have changed.
func (f *firstPasses) setRules(rules []*rule.Rule) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.byRule
	f.byRule = make(map[string]*passedParents, len(rules))
	for _, r := range rules {
		passed := old[r.Name]
		if passed == nil || passed.digest != r.Digest {
			passed = &passedParents{digest: r.Digest, keys: map[object.Key]bool{}}
		}
		f.byRule[r.Name] = passed
	}
}

func (f *firstPasses) onPass(ruleName string, key object.Key, result *controller.Result) {
	if result == nil || result.Working || result.Again {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if passed := f.byRule[ruleName]; passed != nil && passed.keys != nil && !passed.keys[key] {
		passed.keys[key] = true
		passed.last = time.Now()
	}
}

// areOver reports whether that many parents have had a pass, or no more seem to get one.
func (f *firstPasses) areOver(ruleName string, parents int, isIdle bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	passed := f.byRule[ruleName]
	if passed == nil {
		return false
	}
	if passed.last.IsZero() {
		passed.last = time.Now()
	}
	if isIdle || len(passed.keys) >= parents || time.Since(passed.last) > firstPassTimeout {
		passed.keys = nil
	}
	return passed.keys == nil
}
