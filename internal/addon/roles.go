package addon

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// grantRBAC covers the server's guard against escalation, for a step that makes roles or bindings.
// It never grants `escalate`, nor `bind` without names.
func (n ruleNeeds) grantRBAC(step *rule.Step, kind object.Kind, namespaces []string) {
	manifest := step.Needs.Manifest
	if !strings.HasSuffix(kind.Kind, "Binding") {
		if !n.grantRolePermissions(manifest, namespaces) {
			n.notef("%s: the rules of this %s are computed, or too wide to grant automatically; kindred can create it only after you grant kindred the same permissions", manifest.Pos(), kind.Kind)
		}
		return
	}
	reference := manifest.Field("roleRef")
	kinds, names := n.choices(reference.Field("kind")), n.choices(reference.Field("name"))
	if kinds == nil || names == nil || slices.Contains(names, "") {
		n.notef("%s: the role of this %s is computed, so kindred can bind only a role whose permissions it has; write the name out, or take it from params", manifest.Pos(), kind.Kind)
		return
	}
	for _, roleKind := range kinds {
		n.grants.addNamed(namespaces, kschema.GroupResource{Group: rbacGroup, Resource: strings.ToLower(roleKind) + "s"}, names, []string{"bind"})
	}
}

// grantRolePermissions grants what a role gives, since nobody may give more than they have. It reports whether that was all of it.
func (n ruleNeeds) grantRolePermissions(manifest *expr.Template, namespaces []string) bool {
	value, _ := n.rule.Fixed(manifest.Field("rules"))
	policies := object.Object{"rules": value}.Maps("rules")
	complete := len(policies) > 0
	for _, policy := range policies {
		groups, resources, verbs := policy.Strings("apiGroups"), policy.Strings("resources"), policy.Strings("verbs")
		if len(resources) == 0 || slices.ContainsFunc(slices.Concat(groups, resources, verbs), func(word string) bool {
			return strings.Contains(word, "*") || word == "escalate" || word == "bind" || word == "impersonate"
		}) {
			complete = false
			continue
		}
		for _, group := range groups {
			for _, resource := range resources {
				n.grants.addNamed(namespaces, kschema.GroupResource{Group: group, Resource: resource}, policy.Strings("resourceNames"), verbs)
			}
		}
	}
	return complete
}

// choices returns every text that a template can give, or nil if a parent can make up another.
func (n ruleNeeds) choices(t *expr.Template) []string {
	var values []any
	if value, ok := n.rule.Fixed(t); ok {
		values = []any{value}
	} else if parts := t.Parts(); len(parts) == 1 && parts[0].Expression != nil {
		if tree, _ := parts[0].Expression.Parse(); tree != nil {
			values = n.outcomes(tree.NativeRep().Expr())
		}
	}
	var texts []string
	for _, value := range values {
		text, ok := value.(string)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// outcomes follows literals, params, conditionals and indexes. A nil in the result means any value.
func (n ruleNeeds) outcomes(e ast.Expr) (values []any) {
	switch {
	case e.Kind() == ast.LiteralKind:
		return []any{e.AsLiteral().Value()}
	case e.Kind() == ast.IdentKind && e.AsIdent() == rule.VarParams:
		return []any{n.rule.Params}
	case e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly():
		return pick(n.outcomes(e.AsSelect().Operand()), []any{e.AsSelect().FieldName()})
	case e.Kind() != ast.CallKind:
	case e.AsCall().FunctionName() == operators.Conditional:
		return append(n.outcomes(e.AsCall().Args()[1]), n.outcomes(e.AsCall().Args()[2])...)
	case e.AsCall().FunctionName() == operators.Index:
		return pick(n.outcomes(e.AsCall().Args()[0]), n.outcomes(e.AsCall().Args()[1]))
	}
	return []any{nil}
}

// pick returns what the maps hold under the keys.
func pick(maps, keys []any) (values []any) {
	for _, value := range maps {
		entries, ok := value.(fields)
		if !ok {
			return []any{nil}
		}
		for key, entry := range entries {
			if slices.ContainsFunc(keys, func(k any) bool { text, isText := k.(string); return !isText || text == key }) {
				values = append(values, entry)
			}
		}
	}
	return values
}
