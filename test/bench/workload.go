package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"yamtam.io/kindred/internal/object"
)

const (
	crdFile = "test/bench/workload/crd.yaml"

	parentKind = "bench.example.com/v1/Application"
	namespace  = "default"
)

// ruleOf returns the file that kindred runs in a scenario.
func ruleOf(scenario string) string {
	switch scenario {
	case secretSync:
		return "rules/secret-sync.yaml"
	case manyChildren:
		return "test/bench/workload/children.yaml"
	case lookups:
		return "test/bench/workload/lookup.yaml"
	}
	return "test/bench/workload/rule.yaml"
}

func parentName(i int) string { return fmt.Sprintf("app-%05d", i) }

func manifest(apiVersion, kind, namespace, name string) object.Object {
	return object.Object{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}}
}

func parent(i int) object.Object {
	o := manifest("bench.example.com/v1", "Application", namespace, parentName(i))
	o["spec"] = map[string]any{"image": "registry.example.com/app:1", "replicas": int64(2), "port": int64(8080)}
	return o
}

func secretOfParent(i int) object.Object {
	o := manifest("v1", "Secret", namespace, parentName(i))
	o.Set("token-of-"+o.Name(), "stringData", "token")
	return o
}

func unrelatedDeployment(i int) object.Object {
	o := manifest("apps/v1", "Deployment", namespace, fmt.Sprintf("unrelated-%05d", i))
	o.Set(o.Name(), "spec", "selector", "matchLabels", "app")
	o.Set(o.Name(), "spec", "template", "metadata", "labels", "app")
	o.Set([]any{map[string]any{"name": "app", "image": "registry.example.com/other:1"}}, "spec", "template", "spec", "containers")
	return o
}

// createAll creates the objects numbered from 0 to count-1.
func (s *fixture) createAll(ctx context.Context, count int, numbered func(int) object.Object) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if _, err := s.plane.Create(ctx, numbered(i)); err != nil {
					fail(err)
				}
			}
		})
	}
	writers.Wait()
	return context.Cause(ctx)
}

// inspect checks that no child is missing, and returns a digest of all that was made for the first parent.
func (s *fixture) inspect(ctx context.Context, parents int) (string, error) {
	first, err := s.plane.Get(ctx, parentKind, namespace, parentName(0))
	if err != nil {
		return "", err
	}
	made := []any{first["status"]}
	for _, kind := range []string{"Deployment", "Service"} {
		children, err := s.plane.List(ctx, kind, namespace, "")
		if err != nil {
			return "", err
		}
		owned := 0
		for _, child := range children {
			if owners := child.Maps("metadata", "ownerReferences"); len(owners) == 1 && owners[0].Text("name") == child.Name() {
				owned++
			}
			if child.Name() == first.Name() {
				delete(child.Map("spec"), "clusterIP")
				delete(child.Map("spec"), "clusterIPs")
				made = append(made, child["spec"])
			}
		}
		if owned != parents {
			return "", fmt.Errorf("%d parents have a status, but %d have a %s", parents, owned, kind)
		}
	}
	return object.Digest(made), nil
}

// inspectConfigMaps checks that the single parent has all its children.
func (s *fixture) inspectConfigMaps(ctx context.Context) error {
	configs, err := s.plane.List(ctx, "ConfigMap", namespace, "")
	if err != nil {
		return err
	}
	owned := 0
	for _, config := range configs {
		if len(config.Maps("metadata", "ownerReferences")) == 1 && config.Get("data", "image") == parent(0).Get("spec", "image") {
			owned++
		}
	}
	if owned != s.Children {
		return fmt.Errorf("the parent has a status, but only %d of its %d ConfigMaps", owned, s.Children)
	}
	return nil
}
