// Package builtin is the registry of the actions that ship with kindred.
package builtin

import (
	"yamtam.io/kindred/internal/action"
	"yamtam.io/kindred/internal/action/apply"
	deletion "yamtam.io/kindred/internal/action/delete"
	"yamtam.io/kindred/internal/action/event"
	"yamtam.io/kindred/internal/action/exec"
	"yamtam.io/kindred/internal/action/helm"
	"yamtam.io/kindred/internal/action/http"
	"yamtam.io/kindred/internal/action/lookup"
	"yamtam.io/kindred/internal/action/patch"
	"yamtam.io/kindred/internal/action/value"
)

// Actions returns a new registry. Rules loaded with one registry share its
// connections and rate limits, also across reloads.
func Actions() action.Registry {
	return action.Registry{
		value.Type(),
		apply.Type(),
		patch.Type(),
		deletion.Type(),
		lookup.Get(),
		lookup.List(),
		http.Type(),
		event.Type(),
		exec.Type(),
		helm.Type(),
	}
}
