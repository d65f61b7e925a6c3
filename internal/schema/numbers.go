package schema

import structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

// numbers is a schema cut down to the paths that end in a `number`.
type numbers struct {
	here   bool
	fields map[string]*numbers
	// each applies to the items of a list or the values of a map.
	each *numbers
}

// numbersOf returns nil for a schema that has no number in it.
func numbersOf(s *structural.Structural) *numbers {
	if s == nil {
		return nil
	}
	n := numbers{here: s.Type == "number", each: numbersOf(s.Items)}
	if s.AdditionalProperties != nil {
		n.each = numbersOf(s.AdditionalProperties.Structural)
	}
	for name, property := range s.Properties {
		if below := numbersOf(&property); below != nil {
			if n.fields == nil {
				n.fields = map[string]*numbers{}
			}
			n.fields[name] = below
		}
	}
	if !n.here && n.each == nil && n.fields == nil {
		return nil
	}
	return &n
}

// convert changes what is below value in place. If value itself must change, it
// returns the replacement. Nothing else is written, so converting an object a
// second time is safe while others read it.
func (n *numbers) convert(value any) (double float64, replace bool) {
	if n == nil {
		return 0, false
	}
	switch v := value.(type) {
	case int64:
		return float64(v), n.here
	case []any:
		for i, item := range v {
			if f, ok := n.each.convert(item); ok {
				v[i] = f
			}
		}
	case map[string]any:
		for name, below := range n.fields {
			if f, ok := below.convert(v[name]); ok {
				v[name] = f
			}
		}
		if n.each == nil {
			break
		}
		for key, item := range v {
			if f, ok := n.each.convert(item); ok {
				v[key] = f
			}
		}
	}
	return 0, false
}
