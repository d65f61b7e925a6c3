package lifecycle

import (
	"encoding/base64"
	"fmt"
	"slices"

	"yamtam.io/kindred/test/harness"
)

func tenant(s *fixture) {
	const kind, secret = "Tenant", "tenant-password"
	name := s.Namespace + "-acme"
	home := s.In(name)
	roles := func(want ...string) {
		s.T.Helper()
		s.Eventually("the members' roles", func() error {
			var got []string
			for _, binding := range home.List("RoleBinding", "") {
				got = append(got, binding.Text("roleRef", "name")+" "+binding.Maps("subjects")[0].Text("name"))
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				return fmt.Errorf("they are %q, want %q", got, want)
			}
			return nil
		})
	}

	sample := s.sample()
	sample.Set(name, "metadata", "name")
	acme := s.ApplyObjects(sample)
	s.Wait(kind, name, harness.Ready(), has(`status: {namespace: %s}`, name))
	roles("admin lead@example.com", "edit acme-developers")
	first := home.Get("Secret", secret).Text("data", "password")
	if password, err := base64.StdEncoding.DecodeString(first); err != nil || len(password) != 32 {
		s.T.Errorf("the password has %d characters, want 32 (error: %v)", len(password), err)
	}

	expectRepaired(s.Env, "Namespace", name, `metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}`,
		`metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	expectRepaired(home, "ResourceQuota", "tenant", `spec: {hard: {pods: "999"}}`, `spec: {hard: {pods: "50", requests.cpu: "8"}}`)
	admin := home.Names("RoleBinding", "")[0]
	expectRepaired(home, "RoleBinding", admin, `subjects: [{kind: User, name: someone-else}]`, `subjects: [{name: lead@example.com}]`)
	expectRecreated(home, "ResourceQuota", "tenant")
	password := expectRecreated(home, "Secret", secret)
	if password.Text("data", "password") == first {
		s.T.Error("a new Secret has the old password")
	}

	s.whileStopped(func() {
		s.Patch(kind, name, `spec: {members: [{name: lead@example.com, role: view}], quota: {cpu: 2}}`)
	})
	roles("view lead@example.com")
	home.Wait("ResourceQuota", "tenant", has(`spec: {hard: {requests.cpu: "2"}}`))
	s.Wait(kind, name, harness.Ready())
	s.kindred.QuietAfterRestart()
	home.Expect("Secret", secret, harness.Unchanged(password))

	s.deleteParent(acme, "Namespace "+name)
	s.Expect("Namespace", name, has(`metadata: {deletionTimestamp: null, ownerReferences: null}`))

	// A Namespace that is there already is never taken, kept or not.
	for _, taken := range []string{"kube-system", name} {
		before := s.Get("Namespace", taken)
		s.kindred.Mark()
		sample.Set(taken, "metadata", "name")
		late := s.ApplyObjects(sample)
		s.Wait(kind, taken, harness.NotReady("Namespace", taken), has(`status: {namespace: null}`))
		s.deleteParent(late)
		s.Expect("Namespace", taken, harness.Unchanged(before))
		if writes := s.kindred.Requests().Writes().To("resourcequotas", "rolebindings", "secrets"); len(writes) > 0 {
			s.T.Errorf("the Tenant %s made kindred send:%s", taken, writes)
		}
	}
}
