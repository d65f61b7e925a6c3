package election

import (
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/object"
)

// sightings holds each Lease that has a holder, by name.
type sightings map[string]sighting

type sighting struct {
	holder, version string
	// until is when the holder has surely stopped, if this version is its last.
	until time.Time
}

// note takes in the Leases as they were listed just before now.
// The sighting of a deleted Lease stays, for its holder does not know yet.
func (s sightings) note(listed []object.Object, now time.Time) {
	var lapsed []string
	for _, lease := range listed {
		lapsed = append(lapsed, strings.Fields(lease.Text("metadata", "annotations", annotationLapsed))...)
	}
	for _, lease := range listed {
		switch name, version := lease.Name(), versionOf(lease); {
		case holderOf(lease) == "":
			delete(s, name)
		case slices.Contains(lapsed, version):
			s[name] = sighting{holderOf(lease), version, time.Time{}}
		case s[name].version != version:
			s[name] = sighting{holderOf(lease), version, now.Add(patience(durationOf(lease)))}
		}
	}
}

// holders returns who may be working under the Leases that matter, as "holder (Lease)",
// and the versions of those whose holders have stopped without letting go.
func (s sightings) holders(now time.Time, matters func(lease, holder string) bool) (working, lapsed []string) {
	for name, seen := range s {
		switch {
		case !matters(name, seen.holder):
		case now.Before(seen.until):
			working = append(working, seen.holder+" ("+name+")")
		default:
			lapsed = append(lapsed, seen.version)
		}
	}
	slices.Sort(working)
	slices.Sort(lapsed)
	return working, lapsed
}
