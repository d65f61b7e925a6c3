// Package importer holds what the importers below it share: the files that
// one makes of another tool's definition. It writes nothing itself.
package importer

import "yamtam.io/kindred/internal/source"

// The names of the files that every import writes.
const (
	RuleFile   = "rule.yaml"
	SampleFile = "sample.yaml"
	TestFile   = "test.yaml"
)

// Result is an imported operator. An importer that cannot keep the meaning of its input returns an error in its place.
type Result struct {
	Rule, Sample, Test []byte
	// Others are further files, named by their path from the rule's folder.
	Others []source.File
	// Notes say what was not carried over or works differently, each with its place in the input.
	Notes source.Problems
}

// Files returns all that is to be written.
func (r *Result) Files() []source.File {
	files := []source.File{{Name: RuleFile, Data: r.Rule}, {Name: SampleFile, Data: r.Sample}, {Name: TestFile, Data: r.Test}}
	return append(files, r.Others...)
}
