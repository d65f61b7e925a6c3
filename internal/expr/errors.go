package expr

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/common/types"

	"yamtam.io/kindred/internal/source"
)

// Error is any failure to evaluate a template.
type Error struct {
	Pos source.Pos
	// Expression is the text between the braces, or "" if no one expression is at fault.
	Expression string
	Err        error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Pos, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// MissingError says that a field or list item was read without .? and is not there.
type MissingError struct {
	// Origin is the variable that the data belongs to.
	Origin string
	// Field is the whole path. A computed key could be secret, and shows as [...].
	Field string
}

func (e *MissingError) Error() string { return e.Field + " is not set" }

var (
	errTooCostly = fmt.Errorf("the expression is over the CEL cost limit of %d", costLimit)
	errTooLarge  = fmt.Errorf("the result is over the limit of %d MiB", maxBytes>>20)
	errTooDeep   = fmt.Errorf("the result is over the nesting limit of %d", maxDepth)
	errNotFinite = errors.New("the result is NaN or infinite, which JSON cannot hold")
)

// IsOverLimit reports whether an expression has failed for the work or the memory that it takes.
func IsOverLimit(err error) bool {
	return errors.Is(err, errTooCostly) || errors.Is(err, errTooLarge) || IsOverBudget(err)
}

// failure returns the error that v stands for, or nil.
func failure(v Value) error {
	if err, ok := v.(*types.Err); ok {
		return err.Unwrap()
	}
	return nil
}

// typeName names the type of v, and never its content.
func typeName(v Value) string {
	switch name := v.Type().TypeName(); name {
	case "null_type":
		return "null"
	case "optional_type":
		return "optional"
	case "google.protobuf.Timestamp":
		return "timestamp"
	case "google.protobuf.Duration":
		return "duration"
	default:
		return name
	}
}
