package kube

import (
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
)

// overlay takes in the answer to a write, unless the watch is past it, and returns it cut down.
func (v *View) overlay(o object.Object) *object.Observed {
	seen := v.observe(o)
	if seen == nil {
		return nil
	}
	key, version := seen.ID.Key, versionOf(seen.ResourceVersion)
	selected := v.selector.Empty() || v.selector.Matches(object.LabelsOf(o))
	v.change(func(set func(object.Key, *object.Observed)) {
		if _, isDead := v.dead[seen.UID]; isDead || version <= max(v.version, v.ahead[key]) {
			return
		}
		if v.ahead[key] = version; selected {
			set(key, seen)
		} else {
			set(key, nil)
		}
	})
	return seen
}

// bury takes out an object that has been deleted.
func (v *View) bury(key object.Key, uid types.UID) {
	v.change(func(set func(object.Key, *object.Observed)) {
		if seen := v.objects[key]; seen != nil && seen.UID == uid {
			v.dead[uid] = versionOf(seen.ResourceVersion)
			set(key, nil)
		}
	})
}

// hold keeps back the changes of an object while it is written: the watch may
// bring the write back before its answer does. It fails if another write holds them.
func (v *View) hold(key object.Key) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.held[key] != nil {
		return false
	}
	v.held[key] = &Change{Old: v.objects[key], New: v.objects[key]}
	return true
}

// release reports what has happened to the object beyond the answer that the writer saw.
func (v *View) release(key object.Key, answer *object.Observed, succeeded bool) {
	v.mu.Lock()
	change := *v.held[key]
	delete(v.held, key)
	v.mu.Unlock()
	if succeeded {
		// The writer goes by the answer, also if the object has come and gone in the meantime.
		if answer != nil && change.New != nil && change.New.ResourceVersion == answer.ResourceVersion {
			return
		}
		change.Old = answer
	}
	if change.Old != change.New {
		v.report(change)
	}
}
