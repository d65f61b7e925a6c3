package model

import (
	"encoding/base64"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

// operation is one random event.
type operation struct {
	name   string
	weight int
	do     func(*simulation)
}

func operations() []operation {
	return []operation{
		{"edit a parent", 10, (*simulation).editParent},
		{"delete a parent", 2, (*simulation).deleteParent},
		{"edit a child", 2, func(s *simulation) { s.patchChild(s.anyChild(), `{"data":{"value":"edited"}}`) }},
		{"strip a child", 1, func(s *simulation) {
			s.patchChild(s.anyName()+"-main", `{"metadata":{"labels":null,"annotations":null}}`)
		}},
		{"delete a child", 2, func(s *simulation) { s.remove("ConfigMap", s.anyChild()) }},
		{"edit the lookup", 2, func(s *simulation) {
			s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {setting: "%d"}}`, s.random.IntN(100)))
		}},
		{"delete the lookup", 1, func(s *simulation) { s.remove("ConfigMap", "settings") }},
		{"rotate the token", 2, (*simulation).rotateToken},
		{"edit the rule", 1, (*simulation).editRule},
		{"inject a fault", 3, func(s *simulation) { s.proxy.Inject(fault.Kinds()[s.random.IntN(len(fault.Kinds()))]) }},
		{"freeze watches", 1, func(s *simulation) { s.proxy.Freeze() }},
		{"thaw watches", 2, func(s *simulation) { s.proxy.Thaw() }},
		{"cut watches", 1, func(s *simulation) { s.proxy.Cut() }},
		{"kill kindred", 1, (*simulation).crash},
	}
}

func (s *simulation) anyName() string { return string(rune('a' + s.random.IntN(4))) }

func (s *simulation) anyChild() string {
	for {
		if name := s.anyName() + "-" + []string{"main", "p", "q", "r"}[s.random.IntN(4)]; name != foreignName {
			return name
		}
	}
}

func (s *simulation) editParent() {
	t := thing{value: s.random.IntN(100), secret: s.randomBool(), public: s.randomBool(), broken: s.random.IntN(6) == 0}
	t.parts = slices.DeleteFunc([]string{"p", "q", "r"}, func(string) bool { return s.randomBool() })
	s.put(s.anyName(), t)
}

// put leaves alone a parent that is still being deleted.
func (s *simulation) put(name string, t thing) {
	if _, exists := s.things[name]; exists || s.Find("Thing", name) == nil {
		s.Apply(t.manifest(name))
		s.things[name] = t
	}
}

func (s *simulation) randomBool() bool { return s.random.IntN(2) == 0 }

func (s *simulation) deleteParent() {
	name := s.anyName()
	s.remove("Thing", name)
	delete(s.things, name)
}

// The object may not be there, in which case these two do nothing.

func (s *simulation) remove(kind, name string) {
	_ = s.Resource(kind).Delete(s.T.Context(), name, metav1.DeleteOptions{})
}

func (s *simulation) patchChild(name, patch string) {
	_, _ = s.Resource("ConfigMap").Patch(s.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "other-writer"})
}

func (s *simulation) editRule() {
	s.form = form{revision: s.form.revision + 1, suffix: s.random.IntN(3), extra: s.randomBool(), secrets: s.randomBool()}
	harness.WriteFile(s.T, s.kindred.RulesFile, s.form.rule(s.gateway.URL))
}

func (s *simulation) crash() {
	if s.mayCrash {
		s.kill()
		s.kindred.Start()
	}
}

// rotateToken ends the old token before the Secret has the new one.
func (s *simulation) rotateToken() {
	token := base64.StdEncoding.EncodeToString(fmt.Append(nil, "token-", s.random.Uint64()))
	s.gateway.accept(token)
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: credentials}, data: {token: %q}}`, token))
}
