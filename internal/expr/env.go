// Package expr compiles and evaluates templates: JSON values with ${...} CEL
// expressions in them. It uses no client, network or clock.
//
// cel-go parses and checks expressions and supplies the functions, but the walk
// over the tree is done here. Its own interpreter cannot name a missing field's
// path or iterate maps in order, charges for a call only after making it, and
// tracks cost in time quadratic in the length of a comprehension.
//
// Environments, templates and values are immutable and safe for concurrent use.
package expr

import (
	"fmt"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"
)

// Env says what an expression may refer to. Its methods return changed copies.
type Env struct {
	names  *names
	hint   func(name string) string
	random bool
	budget *checkBudget

	// libraries holds those that may be called, by Identifier.
	libraries    map[string]*Library
	onUse        func(*Library)
	isImportable func(identifier string) bool
	// defining is set for the templates of a library.
	defining *libraryCompiler
}

// NewEnv returns an environment with every function and no variable.
func NewEnv() *Env { return &Env{} }

// With adds variables of any type.
func (e *Env) With(names ...string) *Env {
	next := *e
	next.names = e.names.with(names, false)
	return &next
}

// WithLists adds variables that are known to hold lists, which lets
// Template.Reads follow a comprehension into their items.
func (e *Env) WithLists(names ...string) *Env {
	next := *e
	next.names = e.names.with(names, true)
	return &next
}

// Unknown sets the message for an undeclared variable. Where hint returns "",
// the default message is used.
func (e *Env) Unknown(hint func(name string) string) *Env {
	next := *e
	next.hint = hint
	return &next
}

// WithRandom allows randomString and bcrypt.
func (e *Env) WithRandom() *Env {
	next := *e
	next.random = true
	return &next
}

// IsIdentifier reports whether s has the form of a CEL identifier.
func IsIdentifier(s string) bool {
	for i := range len(s) {
		if !isLetter(s[i]) && (i == 0 || !isDigit(s[i])) {
			return false
		}
	}
	return s != ""
}

func isLetter(c byte) bool { return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// IsReserved reports whether s is a CEL keyword or type name, and so cannot name a variable.
func IsReserved(s string) bool {
	switch s {
	case "true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function",
		"if", "import", "let", "loop", "package", "namespace", "return", "var", "void", "while",
		"bool", "bytes", "double", "int", "uint", "string", "list", "map", "type", "null_type", "optional_type":
		return true
	}
	return false
}

// Base returns the CEL environment that declares every function and none of a
// rule's variables, for a type checker to extend.
func Base() *cel.Env { return language().env }

// anyVariable stands in for every variable while an expression is checked, so
// that one CEL environment serves all scopes. No source text can spell it.
const anyVariable = "@variable"

// definitions is the part of an environment that is costly to build.
type definitions struct {
	env       *cel.Env
	overloads map[string]*functions.Overload // by overload ID and by function name
	functions []string
}

var language = sync.OnceValue(func() *definitions {
	d, err := define()
	if err != nil {
		panic(fmt.Sprintf("the CEL libraries do not fit together: %v", err))
	}
	return d
})

func define() (*definitions, error) {
	env, err := cel.NewEnv(append(ownFunctions(),
		cel.Variable(anyVariable, cel.DynType),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.TwoVarComprehensions(), ext.Strings(ext.StringsMaxPrecision(maxPrecision)), ext.Lists(),
		ext.Sets(), ext.Math(), ext.Encoders(), ext.Bindings(),
		library.Lists(), library.Quantity(), library.Regex(), library.URLs(), library.IP(), library.CIDR(),
		library.SemverLib(library.SemverVersion(1)),
	)...)
	if err != nil {
		return nil, err
	}
	d := &definitions{env: env, overloads: map[string]*functions.Overload{}}
	for name, function := range env.Functions() {
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, binding := range bindings {
			d.overloads[binding.Operator] = binding
		}
		d.functions = append(d.functions, name)
	}
	for _, macro := range env.Macros() {
		d.functions = append(d.functions, macro.Function())
	}
	slices.Sort(d.functions)
	return d, nil
}
