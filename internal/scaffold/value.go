package scaffold

import "yamtam.io/kindred/internal/schema"

// Value makes up a value that a type accepts.
func Value(t *schema.Type) any { return valueOf(t, false, 0) }
