package simpleschema

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"yamtam.io/kindred/internal/source"
)

// The API server's limits on the estimated cost of one rule and of all. The package
// that exports them would bring the server's webhook and gRPC clients into the binary.
const (
	maxRuleCost  = 10_000_000
	maxTotalCost = 100_000_000
)

// maxRules bounds the time that compiling takes.
const maxRules = 500

// serverCheck finds what the API server would refuse in a schema's rules and defaults.
type serverCheck struct {
	*parser
	rules int
	cost  float64
}

// surroundings is what the lists and maps around a field mean for its rules.
type surroundings struct {
	// count is how often the field may occur, unless isUnbounded.
	count       float64
	isUnbounded bool
	// hasNoOldValue is set in a list without keys, whose items the server cannot match with earlier ones.
	hasNoOldValue bool
}

func (p *parser) checkAsServer(root *field, spec *source.Node) {
	if len(root.fields) == 0 {
		return
	}
	var internal apiextensions.JSONSchemaProps
	var s *structural.Structural
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&root.props, &internal, nil)
	if err == nil {
		s, err = structural.NewStructural(&internal)
	}
	if err != nil {
		p.problemf(spec.Pos, "the API server would refuse this schema: %v", err)
		return
	}
	c := &serverCheck{parser: p}
	c.check(root, s, surroundings{count: 1})
}

// check goes from the inside out, and passes over a default that holds a mistake that is already reported.
func (c *serverCheck) check(f *field, s *structural.Structural, around surroundings) (isSound bool) {
	isSound = true
	for _, name := range slices.Sorted(maps.Keys(f.fields)) {
		isSound = c.check(f.fields[name], new(s.Properties[name]), around) && isSound
	}
	if f.element != nil {
		element := s.Items
		if element == nil {
			element = s.AdditionalProperties.Structural
		}
		isSound = c.check(f.element, element, around.inside(f))
	}
	return isSound && c.checkRules(f, s, around) && c.checkDefault(f, s)
}

func (around surroundings) inside(collection *field) surroundings {
	s := collection.props
	if s.MaxItems == nil {
		around.isUnbounded = true
	} else {
		around.count *= float64(*s.MaxItems)
	}
	if s.Type == "array" && len(s.XListMapKeys) == 0 {
		around.hasNoOldValue = true
	}
	return around
}

func (c *serverCheck) checkRules(f *field, s *structural.Structural, around surroundings) bool {
	if len(f.rulesAt) == 0 {
		return true
	}
	if c.rules > maxRules || c.cost > maxTotalCost {
		return false
	}
	c.rules += len(f.rulesAt)
	if c.rules > maxRules {
		c.problemf(f.rulesAt[0], "with each use of a type written out, a schema may have %d `validation` and `immutable` markers; put one on an object in place of its fields", maxRules)
		return false
	}
	env := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	results, err := cel.Compile(s, model.SchemaDeclType(s, false), celconfig.PerCallLimit, env, cel.NewExpressionsEnvLoader())
	if err != nil {
		c.problemf(f.rulesAt[0], "the API server cannot check a value of type `any`; give the field another type")
		return false
	}
	for i, result := range results {
		count := around.count
		if around.isUnbounded {
			count = float64(result.MaxCardinality)
		}
		cost := float64(result.MaxCost) * count
		c.cost += cost
		switch pos := f.rulesAt[i]; {
		case result.Error != nil:
			detail, _, _ := strings.Cut(result.Error.Detail, "\n")
			c.problemf(pos, "the API server would refuse this expression, in which `self` is the field: %s", strings.TrimPrefix(detail, "compilation failed: ERROR: <input>:"))
		case result.UsesOldSelf && around.hasNoOldValue:
			c.problemf(pos, "`immutable` and `oldSelf` do not work in the items of a list without keys; give the list `listType=map` and `listMapKey`, or mark the whole list")
		case cost > maxRuleCost || c.cost > maxTotalCost:
			c.problemf(pos, "the API server would refuse this check as too costly; give `maxLength` and `maxItems` to the strings and lists that it reads, and to the lists around it")
		default:
			continue
		}
		return false
	}
	return true
}

func (c *serverCheck) checkDefault(f *field, s *structural.Structural) bool {
	value := s.Default.Object
	if value == nil || (f.hasImpliedDefault && len(f.rulesAt) == 0) {
		return true
	}
	unknown := pruning.PruneWithOptions(runtime.DeepCopyJSONValue(value), s, false, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	if len(unknown) > 0 {
		c.problemf(f.defaultAt, "the default has `%s`, and its type has no such field%s", unknown[0], source.Suggest(unknown[0], slices.Sorted(maps.Keys(f.fields))))
		return false
	}
	// These checks start from an object.
	const key = "default"
	holder := map[string]any{key: value}
	holderSchema := &structural.Structural{Generic: structural.Generic{Type: "object"}, Properties: map[string]structural.Structural{key: *s}}
	errs := validation.ValidateCustomResource(nil, holder, validation.NewSchemaValidatorFromOpenAPI(holderSchema.ToKubeOpenAPI()))
	if len(errs) == 0 {
		errs = listtype.ValidateListSetsAndMaps(nil, holderSchema, holder)
	}
	if len(errs) == 0 {
		errs, _ = cel.NewValidator(s, false, celconfig.PerCallLimit).Validate(context.Background(), fieldpath.NewPath(key), s, value, value, celconfig.RuntimeCELCostBudget)
	}
	if len(errs) == 0 {
		return true
	}
	first := slices.MinFunc(errs, func(a, b *fieldpath.Error) int { return strings.Compare(a.Error(), b.Error()) })
	fault := strings.TrimPrefix(strings.ReplaceAll(first.Error(), " in body", ""), key+": ")
	if f.hasImpliedDefault {
		c.problemf(f.rulesAt[0], "the defaults of this object's fields do not pass its check: %s", fault)
	} else {
		c.problemf(f.defaultAt, "the default does not fit its field: %s", fault)
	}
	return false
}
