package kube

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"yamtam.io/kindred/internal/object"
)

// Index sorts a view's objects into buckets. It is built when it is first used.
type Index struct {
	Name string
	// Bucket returns an object's bucket, or false for none.
	Bucket func(*object.Observed) (string, bool)
}

// few is the most keys in a bucket that is searched from end to end.
const few = 32

// index keeps small buckets as slices: most hold one key, and a map each would outweigh the cache.
type index struct {
	bucket func(*object.Observed) (string, bool)
	small  map[string][]object.Key
	large  map[string]map[object.Key]struct{}
}

func (x *index) move(key object.Key, old, seen *object.Observed) {
	var from, to string
	var wasIn, isIn bool
	if old != nil {
		from, wasIn = x.bucket(old)
	}
	if seen != nil {
		to, isIn = x.bucket(seen)
	}
	if wasIn == isIn && from == to {
		return
	}
	if wasIn {
		x.remove(from, key)
	}
	if isIn {
		x.add(to, key)
	}
}

func (x *index) add(bucket string, key object.Key) {
	if keys := x.small[bucket]; len(keys) == few {
		x.large[bucket] = map[object.Key]struct{}{}
		for _, other := range keys {
			x.large[bucket][other] = struct{}{}
		}
		delete(x.small, bucket)
	}
	if keys := x.large[bucket]; keys != nil {
		keys[key] = struct{}{}
	} else {
		x.small[bucket] = append(x.small[bucket], key)
	}
}

func (x *index) remove(bucket string, key object.Key) {
	if delete(x.large[bucket], key); len(x.large[bucket]) == 0 {
		delete(x.large, bucket)
	}
	if x.small[bucket] = slices.DeleteFunc(x.small[bucket], func(other object.Key) bool { return other == key }); len(x.small[bucket]) == 0 {
		delete(x.small, bucket)
	}
}

func (x *index) size(bucket string) int { return len(x.small[bucket]) + len(x.large[bucket]) }

// index returns the named index. The caller holds the write lock.
func (v *View) index(by Index) *index {
	x := v.indexes[by.Name]
	if x == nil {
		x = &index{bucket: by.Bucket, small: map[string][]object.Key{}, large: map[string]map[object.Key]struct{}{}}
		for key, seen := range v.objects {
			x.move(key, nil, seen)
		}
		if v.indexes == nil {
			v.indexes = map[string]*index{}
		}
		v.indexes[by.Name] = x
	}
	return x
}

func (v *View) members(x *index, bucket string) []*object.Observed {
	found := make([]*object.Observed, 0, x.size(bucket))
	for _, key := range x.small[bucket] {
		found = append(found, v.objects[key])
	}
	for key := range x.large[bucket] {
		found = append(found, v.objects[key])
	}
	return found
}

// In returns the objects in one bucket of an index, in no order.
func (v *View) In(by Index, bucket string) []*object.Observed {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.members(v.index(by), bucket)
}

// Exact returns the labels of which a selector allows just one value.
func Exact(selector labels.Selector) labels.Set {
	exact := labels.Set{}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		isEquality := slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator())
		if values := r.ValuesUnsorted(); isEquality && len(values) == 1 {
			exact[r.Key()] = values[0]
		}
	}
	return exact
}

// maxIndexes bounds what selectors with ever new keys can cost.
const maxIndexes = 16

// Select returns the objects that match, in order. The lens must keep labels. An empty namespace is all.
func (v *View) Select(namespace string, selector labels.Selector) []*object.Observed {
	v.mu.Lock()
	var best *index
	var bucket string
	if namespace != "" {
		best, bucket = v.index(Index{"namespace", func(o *object.Observed) (string, bool) { return o.ID.Namespace, true }}), namespace
	}
	for key, value := range Exact(selector) {
		name := "label " + key
		if v.indexes[name] == nil && len(v.indexes) >= maxIndexes {
			continue
		}
		x := v.index(Index{name, func(o *object.Observed) (string, bool) { return o.Labels.Lookup(key) }})
		if best == nil || x.size(value) < best.size(bucket) {
			best, bucket = x, value
		}
	}
	var found []*object.Observed
	if best != nil {
		found = v.members(best, bucket)
	} else {
		found = slices.Collect(maps.Values(v.objects))
	}
	v.mu.Unlock()
	found = slices.DeleteFunc(found, func(o *object.Observed) bool {
		return (namespace != "" && o.ID.Namespace != namespace) || !selector.Matches(o.Labels)
	})
	slices.SortFunc(found, func(a, b *object.Observed) int { return a.ID.Key.Compare(b.ID.Key) })
	return found
}
