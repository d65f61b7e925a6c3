package harness

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

// Check says what is wrong with an object, or returns nil.
type Check func(object.Object) error

// Has checks that an object holds the fields of a YAML document. A map may have
// more keys, and null stands for an absent one. A list must have as many items,
// in the same order.
func Has(fields string) Check {
	wanted, err := plane.Decode([]byte(Dedent(fields)))
	if err != nil || len(wanted) != 1 {
		panic(fmt.Sprintf("harness.Has wants one YAML map (error: %v):\n%s", err, fields))
	}
	return func(o object.Object) error { return match("", map[string]any(o), map[string]any(wanted[0])) }
}

func match(path string, got, want any) error {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		// Where a map is absent, so are its keys.
		if !ok && (got != nil || len(want) == 0) {
			break
		}
		for key, value := range want {
			if err := match(path+"."+key, fields[key], value); err != nil {
				return err
			}
		}
		return nil
	case []any:
		items, ok := got.([]any)
		if !ok || len(items) != len(want) {
			break
		}
		for i, value := range want {
			if err := match(fmt.Sprintf("%s[%d]", path, i), items[i], value); err != nil {
				return err
			}
		}
		return nil
	default:
		if reflect.DeepEqual(got, want) {
			return nil
		}
	}
	return fmt.Errorf("%s is %#v, want %#v", path, got, want)
}

// Condition checks that a condition has a status, such as "True", is about the
// current generation, and has each of some texts in its reason or message.
func Condition(conditionType, status string, texts ...string) Check {
	return func(o object.Object) error {
		conditions := o.Maps("status", "conditions")
		i := slices.IndexFunc(conditions, func(c object.Object) bool { return c.Text("type") == conditionType })
		if i < 0 {
			return fmt.Errorf("no condition %s", conditionType)
		}
		c := conditions[i]
		says := c.Text("reason") + ": " + c.Text("message")
		if c.Text("status") != status || !containsAll(says, texts) {
			return fmt.Errorf("condition %s is %s (%s), want %s with %q", conditionType, c.Text("status"), says, status, texts)
		}
		generation, _ := o.Int("metadata", "generation")
		// Without a status subresource, writing the status moves the generation on.
		if !hasStatusSubresource(o) {
			generation--
		}
		if observed, ok := c.Int("observedGeneration"); ok && observed < generation {
			return fmt.Errorf("condition %s is about generation %d, want %d", conditionType, observed, generation)
		}
		return nil
	}
}

// Ready is Condition for a Ready condition that is True.
func Ready() Check { return Condition("Ready", "True") }

// NotReady is Condition for a Ready condition that is False.
func NotReady(texts ...string) Check { return Condition("Ready", "False", texts...) }

func hasStatusSubresource(o object.Object) bool {
	return slices.ContainsFunc(o.Maps("metadata", "managedFields"), func(entry object.Object) bool {
		return entry.Text("subresource") == "status"
	})
}

// Replaces checks that an object was made anew since old was read.
func Replaces(old object.Object) Check {
	return func(o object.Object) error {
		if o.UID() == old.UID() {
			return fmt.Errorf("still has the UID %s", o.UID())
		}
		return nil
	}
}

// Unchanged checks that nothing has written to an object since old was read.
func Unchanged(old object.Object) Check {
	return func(o object.Object) error {
		if o.ResourceVersion() != old.ResourceVersion() {
			return fmt.Errorf("was written to since it was:\n%s", describe(old))
		}
		return nil
	}
}

// Changed checks that something has written to an object since old was read.
func Changed(old object.Object) Check {
	return func(o object.Object) error {
		if o.ResourceVersion() == old.ResourceVersion() {
			return fmt.Errorf("still has the resourceVersion %s", o.ResourceVersion())
		}
		return nil
	}
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
