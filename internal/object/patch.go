package object

// MergePatch returns the JSON merge patch from one map to another.
func MergePatch(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for key := range from {
		if _, stays := to[key]; !stays {
			patch[key] = nil
		}
	}
	for key, value := range to {
		old, wasMap := from[key].(map[string]any)
		inner, isMap := value.(map[string]any)
		switch {
		case Equal(from[key], value):
		case wasMap && isMap:
			patch[key] = MergePatch(old, inner)
		default:
			patch[key] = value
		}
	}
	return patch
}

// Patched returns a copy of o with a JSON merge patch applied.
func Patched(o, patch Object) Object { return patchInPlace(o.Clone(), patch) }

func patchInPlace(fields, patch map[string]any) map[string]any {
	if fields == nil {
		fields = map[string]any{}
	}
	for key, value := range patch {
		switch inner, isMap := value.(map[string]any); {
		case value == nil:
			delete(fields, key)
		case isMap:
			old, _ := fields[key].(map[string]any)
			fields[key] = patchInPlace(old, inner)
		default:
			fields[key] = CloneValue(value)
		}
	}
	return fields
}
