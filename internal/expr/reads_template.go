package expr

import (
	"slices"

	"yamtam.io/kindred/internal/object"
)

// Reads returns the fields that may be read of each variable. Evaluating against
// just those gives the same result as against the whole. The caller owns the result.
func (t *Template) Reads() map[string]*object.Projection {
	reads := map[string]*object.Projection{}
	t.each(func(x *Expression) { addPaths(reads, x.paths()) })
	return reads
}

// WideReads is Reads without following a loop into the items of a list. What is
// stored goes by it, so that it stays the same when Reads learns to leave out more.
func (t *Template) WideReads() map[string]*object.Projection {
	reads := t.Reads()
	t.each(func(x *Expression) {
		for _, name := range x.lists {
			reads[name] = object.Whole()
		}
	})
	return reads
}

// ReadsFor is Reads for a caller that needs only some of the result. For each part of
// a variable that the result may be, needed returns what is read of it, or nil for nothing.
func (t *Template) ReadsFor(needed func(Source) *object.Projection) map[string]*object.Projection {
	if len(t.Parts()) != 1 {
		return t.Reads()
	}
	reads := map[string]*object.Projection{}
	x := t.parts[0].Expression
	addPaths(reads, x.reads)
	for _, a := range x.gives {
		addPaths(reads, [][]string{slices.Concat(a.path, []string{shapeOnly})})
		reads[a.path[0]].At(a.path[1:]...).Merge(needed(a.source()))
	}
	return reads
}

// Source is a part of a variable that a template's result may be.
type Source struct {
	Variable string
	// IsList is set if the result is then a list, and IsItems if that holds items of the variable as they are.
	IsList, IsItems bool
}

// Sources returns the parts of variables that the result may be.
func (t *Template) Sources() (sources []Source) {
	if len(t.Parts()) == 1 {
		for _, a := range t.parts[0].Expression.gives {
			sources = append(sources, a.source())
		}
	}
	return sources
}

func (a alias) source() Source {
	return Source{Variable: a.path[0], IsList: a.isList, IsItems: a.isList && len(a.path) == 1}
}

func addPaths(reads map[string]*object.Projection, paths [][]string) {
	for _, path := range paths {
		if reads[path[0]] == nil {
			reads[path[0]] = &object.Projection{}
		}
		reads[path[0]].Add(path[1:]...)
	}
}
