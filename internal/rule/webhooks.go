package rule

import (
	"slices"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
)

// Admission is what a rule does when a parent is written.
type Admission struct {
	Defaults *expr.Template
	Checks   []Check
	// Render refuses a parent whose steps would fail to render.
	Render bool
}

// Check is one test that a parent must pass.
type Check struct {
	Test    *expr.Template
	Message *expr.Template
}

// Conversion turns one version of the parent into another.
type Conversion struct {
	Pos      source.Pos
	From, To string
	Set      *expr.Template
	Remove   []object.Path
}

func admissionShape() Shape {
	return RecordOf(
		Key{Name: "defaults", Shape: DictOf(Of(Any)).OrComputed(), Doc: "Default values. Each one is set only if the parent lacks that field."},
		Key{Name: "checks", Doc: "Tests that a parent must pass.", Shape: ListOf(RecordOf(
			Key{Name: "check", Required: true, Shape: Of(Test), Doc: "An expression that must be true. It can read self, params and oldSelf, which is an optional that is empty on create."},
			Key{Name: "message", Shape: Of(Text), Doc: "The message that the user sees when the check fails."},
		))},
		Key{Name: "render", Shape: Of(Bool), Doc: "Also refuse a parent whose steps would fail to render."},
	)
}

func conversionShape() Shape {
	return RecordOf(
		Key{Name: "from", Required: true, Shape: Of(Word), Doc: "The version to convert from, such as v1alpha1. The object is self."},
		Key{Name: "to", Required: true, Shape: Of(Word), Doc: "The version to convert to."},
		Key{Name: "set", Shape: DictOf(Of(Any)).OrComputed(), Doc: "A template that is merged over the object."},
		Key{Name: "remove", Shape: ListOf(Of(Word)), Doc: "The paths of the fields to remove."},
	)
}

func (c *compiler) compileAdmission(n *source.Node) {
	if isNull(n) {
		return
	}
	scope := c.scope(c.base.With(VarSelf, VarOldSelf, VarNow), new([]Slot))
	admission := &Admission{Render: n.Get("render").True()}
	if defaults := n.Get("defaults"); !isNull(defaults) {
		admission.Defaults = scope.Template(defaults)
	}
	for _, check := range n.Get("checks").Elements() {
		admission.Checks = append(admission.Checks, Check{Test: scope.Test(check.Get("check")), Message: scope.Text(check.Get("message"))})
	}
	c.rule.Admission = admission
}

func (c *compiler) compileConversions(list *source.Node) {
	scope := c.scope(c.base.With(VarSelf), new([]Slot))
	for _, n := range list.Elements() {
		conversion := Conversion{Pos: n.Pos, From: n.Get("from").Text(), To: n.Get("to").Text(), Remove: scope.Paths(n.Get("remove"))}
		if set := n.Get("set"); !isNull(set) {
			conversion.Set = scope.Template(set)
		}
		repeated := slices.ContainsFunc(c.rule.Conversions, func(other Conversion) bool {
			return other.From == conversion.From && other.To == conversion.To
		})
		switch watched := c.rule.Watch.GroupVersion.Version; {
		case conversion.From == "" || conversion.To == "":
		case conversion.From == conversion.To:
			c.problems.Addf(n.Pos, "a conversion needs two different versions")
		case conversion.From != watched && conversion.To != watched:
			c.problems.Addf(n.Pos, "conversions chain through the watched version: `from` or `to` must be %s", watched)
		case repeated:
			c.problems.Addf(n.Pos, "the conversion from %s to %s is listed twice", conversion.From, conversion.To)
		}
		c.rule.Conversions = append(c.rule.Conversions, conversion)
	}
}

// Paths parses a list of paths.
func (s *Scope) Paths(list *source.Node) []object.Path {
	var paths []object.Path
	for _, n := range list.Elements() {
		if n.Text() == "" {
			continue
		}
		path, err := object.ParsePath(n.Text())
		if err != nil {
			s.Problemf(n.Pos, "%v", err)
			continue
		}
		paths = append(paths, path)
	}
	return paths
}
