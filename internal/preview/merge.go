package preview

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"yamtam.io/kindred/internal/object"
)

// applyOver stands in for server-side apply. It has no schema, but the stored
// object's managedFields tell what the manager set last time, and how lists are keyed.
func applyOver(stored, desired object.Object, manager string) object.Object {
	var o owners
	for _, entry := range stored.Maps("metadata", "managedFields") {
		if entry.Text("manager") == manager && entry["subresource"] == nil {
			o.ours = append(o.ours, entry.Map("fieldsV1"))
		} else {
			o.others = append(o.others, entry.Map("fieldsV1"))
		}
	}
	merged, _ := o.merge(map[string]any(stored.Clone()), map[string]any(desired), "").(map[string]any)
	return merged
}

// owners holds the FieldsV1 sets at one place in an object.
type owners struct{ ours, others []object.Object }

func (o owners) at(member string) owners {
	below := func(sets []object.Object) (found []object.Object) {
		for _, set := range sets {
			if inner := set.Map(member); inner != nil {
				found = append(found, inner)
			}
		}
		return found
	}
	return owners{below(o.ours), below(o.others)}
}

func (o owners) members() (members []string) {
	for _, set := range slices.Concat(o.ours, o.others) {
		members = slices.AppendSeq(members, maps.Keys(set))
	}
	return members
}

// merge may change live. The name is that of the map which holds it.
func (o owners) merge(live, desired any, name string) any {
	switch wanted := desired.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		if isAtomic := len(o.ours) > 0 && len(o.members()) == 0; fields == nil || (isAtomic && len(wanted) > 0 && !isFlatSubset(fields, wanted)) {
			break
		}
		o.disown(fields, wanted)
		for key, value := range wanted {
			if value != nil && !isSameQuantity(name, fields[key], value) {
				fields[key] = o.at("f:"+key).merge(fields[key], value, key)
			}
		}
		return fields
	case []any:
		if items, isList := live.([]any); isList {
			return o.mergeList(items, wanted)
		}
	}
	return object.CloneValue(desired)
}

// isFlatSubset is true of an atomic map that differs only by defaults. A map of labels has none, so it must be equal.
func isFlatSubset(live, desired map[string]any) bool {
	return contains(live, desired) && (len(live) == len(desired) || live["apiVersion"] != nil || live["apiGroup"] != nil)
}

// disown removes what only the manager set, and no longer does.
func (o owners) disown(fields, wanted map[string]any) {
	for key, value := range fields {
		below := o.at("f:" + key)
		if wanted[key] != nil || len(below.ours) == 0 {
			continue
		}
		switch v := value.(type) {
		case map[string]any:
			below.disown(v, nil)
		case []any:
			if len(below.members()) > 0 {
				fields[key] = below.mergeList(v, nil)
			}
		}
		if rest, isMap := value.(map[string]any); len(below.others) == 0 && (!isMap || len(rest) == 0 || len(below.members()) == 0) {
			delete(fields, key)
		}
	}
}

func (o owners) mergeList(live, desired []any) []any {
	members := slices.DeleteFunc(o.members(), func(member string) bool { return member == "." })
	if len(members) == 0 {
		// An atomic list is replaced, and the server then fills its defaults in again.
		if contains(live, desired) {
			return live
		}
		replaced, _ := object.CloneValue(desired).([]any)
		return replaced
	}
	memberOf := func(item any) string {
		i := slices.IndexFunc(members, func(member string) bool { return names(member, item, false) })
		if i < 0 {
			return ""
		}
		return members[i]
	}
	merged, rest := []any{}, slices.Clone(live)
	for _, item := range desired {
		i := slices.IndexFunc(rest, func(old any) bool { return names(memberOf(old), item, true) })
		if i < 0 {
			merged = append(merged, withProtocol(object.CloneValue(item), members[0]))
			continue
		}
		merged = append(merged, o.at(memberOf(rest[i])).merge(rest[i], item, ""))
		rest = slices.Delete(rest, i, i+1)
	}
	for _, item := range rest {
		if below := o.at(memberOf(item)); len(below.ours) == 0 || len(below.others) > 0 {
			merged = append(merged, item)
		}
	}
	return merged
}

// withProtocol fills in the one part of a key that built-in kinds leave to a default.
func withProtocol(item any, sibling string) any {
	if fields, isMap := item.(map[string]any); isMap && fields["protocol"] == nil && object.ItemKey(sibling)["protocol"] != nil {
		fields["protocol"] = "TCP"
	}
	return item
}

// names reports whether a FieldsV1 member stands for a list item. A loose match lets the item leave part of its key to a default.
func names(member string, item any, loose bool) bool {
	if text, isValue := strings.CutPrefix(member, "v:"); isValue {
		encoded, _ := json.Marshal(item) // Decoded JSON always encodes.
		return text == string(encoded)
	}
	keys := object.ItemKey(member)
	fields, _ := item.(map[string]any)
	for name, want := range keys {
		if got := fields[name]; !object.Equal(got, want) && (got != nil || !loose) {
			return false
		}
	}
	return keys != nil
}

// contains reports whether live is desired with fields added.
func contains(live, desired any) bool {
	switch wanted := desired.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range wanted {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, wanted, contains)
	}
	return object.Equal(live, desired)
}

// isSameQuantity allows for the server's own spelling, 500m for 0.5, in the maps that hold quantities.
func isSameQuantity(holder string, live, desired any) bool {
	if holder != "requests" && holder != "limits" && holder != "hard" {
		return false
	}
	a, errA := resource.ParseQuantity(plain(live))
	b, errB := resource.ParseQuantity(plain(desired))
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

// plain returns a string as it is, and any other value as JSON.
func plain(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value) // Decoded JSON always encodes.
	return string(encoded)
}
