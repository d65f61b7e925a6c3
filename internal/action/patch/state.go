package patch

import (
	"encoding/json"
	"fmt"

	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/object"
)

const stateVersion = 1

// State is what a record holds for a step that patches other objects than its parent. It is a stored format.
type State struct {
	Version int      `json:"version"`
	Objects []Object `json:"objects"`
}

// Object is one that may bear a step's fields. Its own annotation says which.
type Object struct {
	// ID is an encoded object.ID.
	ID      string `json:"id"`
	Version string `json:"version"`
}

// DecodeState reads the data of a step in a record.
func DecodeState(data json.RawMessage) (s State, err error) {
	if data == nil {
		return s, nil
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("the record of the patch cannot be read: %w", err)
	}
	if s.Version > stateVersion {
		return s, fmt.Errorf("the record of the patch has version %d, which takes a later release of kindred", s.Version)
	}
	return s, nil
}

func stateOf(r *action.Run) (State, error) {
	data, err := r.State()
	if err != nil {
		return State{}, err
	}
	return DecodeState(data)
}

// claim keeps other items off the listed objects, from which fields may be taken back.
func (s State) claim(r *action.Run) {
	for _, o := range s.Objects {
		r.Claim(object.DecodeID(o.ID))
	}
}

func (s State) save(r *action.Run) {
	if len(s.Objects) == 0 {
		r.SaveState(nil, false)
		return
	}
	s.Version = stateVersion
	// Strings always encode.
	data, _ := json.Marshal(s)
	r.SaveState(data, true)
}
