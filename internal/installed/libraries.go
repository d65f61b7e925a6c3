package installed

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/ruleobject"
)

// librariesOf returns the Libraries that a rule object imports. Loading it names those that do not exist.
func (f Finder) librariesOf(ctx context.Context, o object.Object) ([]rule.Attachment, error) {
	names := rule.ImportsOf(o)
	if len(names) == 0 {
		return nil, nil
	}
	if served, err := f.serves(ctx, ruleobject.LibraryKind()); !served {
		return nil, err
	}
	var libraries []object.Object
	for _, name := range names {
		// Loading reports a name that no object can have.
		if len(validation.IsDNS1035Label(name)) > 0 {
			continue
		}
		library, err := f.Cluster.Get(ctx, ruleobject.LibraryKind(), object.Key{Name: name})
		if err != nil {
			return nil, fmt.Errorf("the Library %s cannot be read: %w", name, err)
		}
		if library != nil {
			libraries = append(libraries, library)
		}
	}
	return ruleobject.Attachments(libraries)
}
