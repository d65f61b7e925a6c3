package schema

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// validator holds the API server's own validators for one schema.
type validator struct {
	serving
	root    *structural.Structural
	openAPI validation.SchemaValidator
	// rules is nil for a schema with no x-kubernetes-validations.
	rules *cel.Validator
}

func newValidator(data []byte, how serving) (*validator, error) {
	props, root, err := decode(data)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return &validator{serving: how, root: root, openAPI: openAPI, rules: cel.NewValidator(root, true, celconfig.PerCallLimit)}, nil
}

// Admit prunes, defaults and validates o in place, as the server does on create
// with kubectl's strict validation. The error names every fault, on one line.
//
// Unlike the server it keeps a status, so that o may stand for a live object:
// that is only pruned, with a warning for each unknown field. It fills in
// nothing of metadata, and takes a missing namespace for the default one.
func (s *Schema) Admit(o object.Object) (warnings []string, err error) {
	if s == nil {
		return nil, nil
	}
	v, err := s.validator()
	if err != nil {
		return nil, err
	}
	unknown, err := prune(o, v.root, true)
	if err != nil {
		return nil, malformed(o, err)
	}
	var faults []string
	for _, path := range unknown {
		message := fmt.Sprintf("unknown field %q%s", path, s.Type().suggest(path))
		if path == "status" || strings.HasPrefix(path, "status.") {
			warnings = append(warnings, message)
		} else {
			faults = append(faults, message)
		}
	}
	status, hasStatus := o["status"]
	delete(o, "status")
	defaulting.Default(map[string]any(o), v.root)
	if hasStatus {
		o["status"] = status
	}
	if v.clusterScoped {
		delete(o.Map("metadata"), "namespace")
	}
	faults = append(faults, v.validate(o)...)
	if len(faults) > 0 {
		return warnings, errors.New(strings.Join(faults, "; "))
	}
	return warnings, nil
}

// malformed words the commonest fault in metadata better than its decoder does.
func malformed(o object.Object, err error) error {
	for _, name := range []string{"labels", "annotations"} {
		entries := o.Map("metadata", name)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, ok := entries[key].(string); !ok && entries[key] != nil {
				return fmt.Errorf("metadata.%s[%q] must be a string: quote it", name, key)
			}
		}
	}
	if fieldErr, ok := errors.AsType[*field.Error](err); ok {
		return fmt.Errorf("%s: %s", fieldErr.Field, fieldErr.Detail)
	}
	return err
}

// validate returns the sorted faults of an object that is pruned and defaulted.
func (v *validator) validate(o object.Object) []string {
	errs := v.errorsOf(o)
	faults := make([]string, len(errs))
	for i, err := range errs {
		faults[i] = strings.TrimPrefix(err.Error(), "<nil>: ")
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

func (v *validator) errorsOf(o object.Object) field.ErrorList {
	created := maps.Clone(map[string]any(o))
	if !v.inlineStatus {
		delete(created, "status")
	}
	if prefix := o.Text("metadata", "generateName"); o.Name() == "" && prefix != "" {
		metadata := maps.Clone(map[string]any(o.Map("metadata")))
		metadata["name"] = prefix[:min(len(prefix), 58)] + "xxxxx"
		created["metadata"] = metadata
	}
	ctx := context.Background()
	errs := validateMetadata(created)
	errs = append(errs, validation.ValidateCustomResource(nil, created, v.openAPI)...)
	errs = append(errs, v.validateScale(o)...)
	errs = append(errs, objectmeta.Validate(ctx, nil, created, v.root, false)...)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, v.root, created)...)
	if v.rules != nil && !slices.ContainsFunc(errs, blocksRules) {
		ruleErrs, _ := v.rules.Validate(ctx, nil, v.root, created, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, ruleErrs...)
	}
	return errs
}

func validateMetadata(o map[string]any) field.ErrorList {
	path := field.NewPath("metadata")
	metadata, found, err := objectmeta.GetObjectMeta(o, false)
	if err != nil || !found {
		return field.ErrorList{field.Required(path.Child("name"), "name or generateName is required")}
	}
	return metavalidation.ValidateObjectMeta(metadata, metadata.Namespace != "", metavalidation.NameIsDNSSubdomain, path)
}

func (v *validator) validateScale(o object.Object) field.ErrorList {
	if v.replicasPath == "" {
		return nil
	}
	if n, _ := o.Int(strings.Split(v.replicasPath, ".")...); n < 0 || n > math.MaxInt32 {
		return field.ErrorList{field.Invalid(field.NewPath(v.replicasPath), n, "must be between 0 and 2147483647")}
	}
	return nil
}

// blocksRules reports whether err breaks what the CEL rules take for granted.
func blocksRules(err *field.Error) bool {
	switch err.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	}
	return false
}

// suggest returns a hint for the last name in a path such as spec.ports[0].name.
func (t *Type) suggest(path string) string {
	steps := strings.Split(strings.ReplaceAll(path, "[", ".["), ".")
	for _, step := range steps[:len(steps)-1] {
		t = t.Field(step)
	}
	if hint := source.Suggest(steps[len(steps)-1], t.FieldNames()); hint != "" {
		return " (" + strings.TrimPrefix(hint, "; ") + ")"
	}
	return ""
}
