package manager

import (
	"context"
	"sync"
	"time"

	"yamtam.io/kindred/internal/rule"
)

// installTimeout bounds how long the objects' CRDs can hold up a change of the rules.
const installTimeout = 20 * time.Second

// admitAndInstall is admit, once each object that would run has the CRD of its schema. One whose CRD fails does not load.
// Only an admitted object writes, so that none gets at the CRD of a running rule by its name or by `formerly`.
func (o *objects) admitAndInstall(ctx context.Context, files []*rule.Rule) []objectState {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	for {
		states := o.admit(files, nil)
		var installing sync.WaitGroup
		isComplete := true
		for _, s := range states {
			if s.schema != nil && s.schema.Rule == s.rule && !s.schema.isInstalled {
				isComplete = false
				installing.Go(func() { o.install(ctx, s) })
			}
		}
		installing.Wait()
		if isComplete {
			return states
		}
	}
}

func (o *objects) install(ctx context.Context, s objectState) {
	installed, err := o.installSchema(ctx, s.schema)
	o.mu.Lock()
	defer o.mu.Unlock()
	e := o.entries[s.key]
	if e == nil || e.loaded.schema != s.schema {
		return
	}
	e.loaded.schema = installed
	if err != nil {
		e.loaded.rule, e.loaded.err = nil, err
		e.loaded.retryAt = time.Now().Add(e.loaded.backoff)
	}
}

// schemasOf returns the CRDs that have been installed for the objects.
func schemasOf(states []objectState) (installed []*schemaCRD) {
	for _, s := range states {
		if s.schema != nil && s.schema.Rule == s.rule && s.schema.isInstalled {
			installed = append(installed, s.schema)
		}
	}
	return installed
}
