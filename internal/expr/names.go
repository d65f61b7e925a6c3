package expr

import (
	"maps"
	"slices"
)

// names is an immutable set of variables; nil is the empty one. A rule adds one
// for each step, so sets share layers, each under half the size of the next.
type names struct {
	isList map[string]bool
	outer  *names
}

func (n *names) with(added []string, isList bool) *names {
	layer := make(map[string]bool, len(added))
	for _, name := range added {
		layer[name] = isList
	}
	for ; n != nil && len(n.isList) <= 2*len(layer); n = n.outer {
		merged := maps.Clone(n.isList)
		maps.Copy(merged, layer)
		layer = merged
	}
	return &names{isList: layer, outer: n}
}

func (n *names) find(name string) (isList, declared bool) {
	for ; n != nil && !declared; n = n.outer {
		isList, declared = n.isList[name]
	}
	return isList, declared
}

func (n *names) has(name string) bool {
	_, declared := n.find(name)
	return declared
}

func (n *names) sorted() []string {
	var all []string
	for ; n != nil; n = n.outer {
		all = slices.AppendSeq(all, maps.Keys(n.isList))
	}
	slices.Sort(all)
	return all
}
