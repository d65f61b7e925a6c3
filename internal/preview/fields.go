package preview

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"yamtam.io/kindred/internal/object"
)

// Field is one value that changes. Before or After is nil where there is none.
type Field struct {
	Path   string `json:"path"`
	Before any    `json:"before,omitempty"`
	After  any    `json:"after,omitempty"`
}

// Fields lists what differs in an object that exists before and after.
func (c Change) Fields() []Field {
	if c.Before == nil || c.After == nil {
		return nil
	}
	return differences("", map[string]any(c.Before), map[string]any(c.After))
}

func differences(path string, before, after any) (fields []Field) {
	if object.Equal(before, after) {
		return nil
	}
	old, wasMap := before.(map[string]any)
	next, isMap := after.(map[string]any)
	if (wasMap || before == nil) && (isMap || after == nil) && len(old)+len(next) > 0 {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			fields = append(fields, differences(join(path, key), old[key], next[key])...)
		}
		return fields
	}
	oldItems, oldNames := named(before)
	items, names := named(after)
	if len(oldItems)+len(items) == 0 || (oldItems == nil && before != nil) || (items == nil && after != nil) {
		return []Field{{Path: path, Before: before, After: after}}
	}
	for _, name := range oldNames {
		names = appendNew(names, name)
	}
	for _, name := range names {
		fields = append(fields, itemDifferences(path, name, oldItems[name], items[name])...)
	}
	if len(fields) == 0 {
		// Only the order differs.
		return []Field{{Path: path, Before: before, After: after}}
	}
	return fields
}

// itemDifferences lists what differs in one item of a list. It leaves out the field that names the item,
// which every path shows, unless the item has no other.
func itemDifferences(list, name string, before, after any) []Field {
	path := list + "[" + name + "]"
	fields := differences(path, before, after)
	key, _, isNamed := strings.Cut(name, "=")
	if !isNamed || len(fields) == 1 {
		return fields
	}
	return slices.DeleteFunc(fields, func(f Field) bool { return f.Path == join(path, key) })
}

func join(path, key string) string {
	switch {
	case key == "" || strings.ContainsAny(key, `./[]" `):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// named returns the items of a list of maps by name, type or place. It returns nil for any other value.
func named(value any) (items map[string]any, names []string) {
	list, _ := value.([]any)
	for i, item := range list {
		fields, isMap := item.(map[string]any)
		if !isMap {
			return nil, nil
		}
		name := strconv.Itoa(i)
		for _, key := range [...]string{"type", "name"} {
			if text, _ := fields[key].(string); text != "" && items[key+"="+text] == nil {
				name = key + "=" + text
			}
		}
		if items == nil {
			items = map[string]any{}
		}
		items[name] = item
		names = append(names, name)
	}
	return items, names
}

// plain returns a string as it is, and any other value as JSON.
func plain(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value) // Decoded JSON always encodes.
	return string(encoded)
}
