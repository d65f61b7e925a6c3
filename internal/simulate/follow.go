package simulate

import (
	"fmt"

	"yamtam.io/kindred/internal/object"
)

// These bound how far a command follows the children that are parents too. Rules may feed each other for ever.
const (
	maxLevels   = 6
	maxFollowed = 1000
)

// Descent is how far a command has followed the children of one parent. Its zero value is at that parent.
// Those that come from one parent share a count, and are not safe for concurrent use.
type Descent struct {
	level    int
	followed *int
}

// Next returns the Descent of a child, or says why it is not followed.
func (d *Descent) Next() (Descent, error) {
	if d.followed == nil {
		d.followed = new(int)
	}
	switch {
	case d.level == maxLevels:
		return Descent{}, fmt.Errorf("children are followed only %d levels down", maxLevels)
	case *d.followed == maxFollowed:
		return Descent{}, fmt.Errorf("only %d children are followed beneath one parent", maxFollowed)
	}
	*d.followed++
	return Descent{level: d.level + 1, followed: d.followed}, nil
}

// IsCollected reports whether the garbage collector would delete a child once its parent has gone.
func IsCollected(child *object.Observed) bool {
	return child.Ownership.Controller.UID == child.Ownership.Owner.ParentUID
}

// Get returns an observed object, or nil. It must not be changed.
func (s *Store) Get(id object.ID) object.Object { return s.objects[id] }

// CollectGarbage deletes and returns the children that would go once the parent has.
func (s *Session) CollectGarbage() (ids []object.ID) {
	for _, id := range s.Children() {
		if IsCollected(observe(s.written[id])) {
			s.Remove(id)
			ids = append(ids, id)
		}
	}
	return ids
}
