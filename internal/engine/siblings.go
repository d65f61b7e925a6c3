package engine

import (
	"encoding/json"
	"slices"
)

// tagIndex spares each item of a loop from reading the memories of all the others.
type tagIndex struct {
	bySlot map[slot][]string
	counts map[string]int
	// stale holds the slots whose memory has changed since it was tagged.
	stale []slot
}

func (m *memories) touch(s slot) {
	if index := m.tags[s.action]; index != nil {
		index.stale = append(index.stale, s)
	}
}

func (s *service) HasSibling(tag string, tagsOf func(json.RawMessage) []string) bool {
	m := &s.pass.memories
	index := m.tags[s.slot.action]
	if index == nil {
		index = &tagIndex{bySlot: map[slot][]string{}, counts: map[string]int{}}
		for other := range m.bySlot {
			if other.action == s.slot.action {
				index.stale = append(index.stale, other)
			}
		}
		put(&m.tags, s.slot.action, index)
	}
	for _, changed := range index.stale {
		for _, old := range index.bySlot[changed] {
			index.counts[old]--
		}
		index.bySlot[changed] = tagsOf(m.bySlot[changed].Data)
		for _, fresh := range index.bySlot[changed] {
			index.counts[fresh]++
		}
	}
	index.stale = nil
	if slices.Contains(index.bySlot[s.slot], tag) {
		return index.counts[tag] > 1
	}
	return index.counts[tag] > 0
}
