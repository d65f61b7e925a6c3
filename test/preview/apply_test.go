package preview

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/schema"
	"yamtam.io/kindred/internal/simulate"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/test/harness"
)

const mergeCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: merges.apply.test}, spec: {
  group: apply.test, scope: Namespaced, names: {kind: Merge, plural: merges}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    size: {type: integer, default: 1},
    base: {type: string},
    tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
    steps: {type: array, items: {type: object, properties: {run: {type: string}, tries: {type: integer, default: 3}}}},
    selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}},
    free: {type: object, x-kubernetes-preserve-unknown-fields: true},
    template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true},
    routes: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [host, scheme], items: {type: object, required: [host],
      properties: {host: {type: string}, scheme: {type: string, default: https}, weight: {type: integer}}}}
  }}}}}}]}}`

// generator writes random parts of a manifest.
type generator struct{ *rand.Rand }

// some joins a random subset of the parts, in a random order, with a random digit for each #.
func (d generator) some(parts ...string) string {
	var chosen []string
	for _, i := range d.Perm(len(parts))[:1+d.IntN(len(parts))] {
		chosen = append(chosen, strings.ReplaceAll(parts[i], "#", fmt.Sprint(1+d.IntN(3))))
	}
	return strings.Join(chosen, ", ")
}

func (d generator) metadata(name string) string {
	return "metadata: {name: " + name + ", " + d.some(
		"labels: {"+d.some("a: v#", "b: v#", "c: v#")+"}",
		"finalizers: ["+d.some("a.test/a", "a.test/b", "a.test/c")+"]",
		"ownerReferences: ["+d.some("{apiVersion: v1, kind: Pod, name: p#, uid: a}", "{apiVersion: v1, kind: Pod, name: p#, uid: b}")+"]",
	) + "}"
}

// container spells out the defaults that a simulation cannot know, but leaves out the protocol of a port.
func (d generator) container(name string) string {
	return "{name: " + name + ", image: 'app:v#', imagePullPolicy: Always, terminationMessagePath: /end, terminationMessagePolicy: File, " +
		"resources: {limits: {" + d.some("cpu: '#'", "memory: '#Gi'") + "}}, " + d.some(
		"args: ["+d.some("a", "b", "c")+"]",
		"env: ["+d.some("{name: A, value: v#}", "{name: B, value: v#}", "{name: C, value: v#}")+"]",
		"ports: ["+d.some("{containerPort: 80}", "{containerPort: 53, protocol: UDP}", "{containerPort: 53}")+"]",
	) + "}"
}

var randomContent = map[string]func(generator) string{
	"v1/ConfigMap": func(d generator) string {
		return d.some("data: {"+d.some("a: v#", "b: v#", "c: v#")+"}", "binaryData: {"+d.some("d: AAA#", "e: AAA#")+"}")
	},
	"apps/v1/Deployment": func(d generator) string {
		return "spec: {selector: {matchLabels: {app: a}}, " + d.some("replicas: #") + ", template: {metadata: {labels: {app: a}}, spec: {" +
			"containers: [" + d.some(d.container("app"), d.container("proxy"), d.container("logs")) + "], " + d.some(
			"nodeSelector: {"+d.some("a: v#", "b: v#")+"}",
			"tolerations: ["+d.some("{key: a, operator: Exists}", "{key: b, operator: Exists}")+"]",
			"imagePullSecrets: ["+d.some("{name: a}", "{name: b}")+"]",
		) + "}}}"
	},
	"apply.test/v1/Merge": func(d generator) string {
		return "spec: {base: b, " + d.some(
			"size: #",
			"tags: ["+d.some("a", "b", "c")+"]",
			"steps: ["+d.some("{run: a}", "{run: b, tries: #}")+"]",
			"selector: {"+d.some("a: v#", "b: v#")+"}",
			"free: {"+d.some("a: #", "b: [#]", "c: {"+d.some("d: #", "e: #")+"}")+"}",
			"template: {apiVersion: v1, kind: Pod, metadata: {finalizers: ["+d.some("a.test/a", "a.test/b")+"]}}",
			"routes: ["+d.some("{host: a, weight: #}", "{host: a, scheme: http}", "{host: b, weight: #}")+"]",
		) + "}"
	},
}

// contentAndOwners returns what a simulation must get right.
func contentAndOwners(o object.Object) map[string]any {
	owners := map[string]any{}
	for _, entry := range o.Maps("metadata", "managedFields") {
		owners[entry.Text("manager")+" "+entry.Text("operation")] = entry["fieldsV1"]
	}
	o = o.Clone()
	for _, key := range []string{"managedFields", "resourceVersion"} {
		delete(o.Map("metadata"), key)
	}
	return map[string]any{"content": map[string]any(o), "owners": owners}
}

// addEmptyResources fills in the one default that manifests cannot spell out, as a merge may remove the field.
func addEmptyResources(o object.Object) {
	for _, container := range o.Maps("spec", "template", "spec", "containers") {
		if container["resources"] == nil {
			container["resources"] = map[string]any{}
		}
	}
}

// The server and the simulation start from one object, and then each goes on from its own results.
func TestSimulatedWritesEqualTheServers(t *testing.T) {
	t.Parallel()
	env := suite.Env(t)
	crd := env.Object(mergeCRD)
	if err := env.Plane.InstallCRDs(t.Context(), crd.Clone()); err != nil {
		t.Fatal(err)
	}
	catalog, err := schema.NewCatalog([]source.Document{{Object: crd}})
	if err != nil {
		t.Fatal(err)
	}
	for kind := range randomContent {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				t.Parallel()
				compareWrites(t, env.For(t), catalog, kind, seed)
			})
		}
	}
}

func compareWrites(t *testing.T, env *harness.Env, catalog *schema.Catalog, kindName string, seed uint64) {
	const writes = 30
	d := generator{rand.New(rand.NewPCG(seed, 0))}
	name := fmt.Sprint("seed-", seed)
	slash := strings.LastIndex(kindName, "/")
	manifest := func() object.Object {
		return env.Object(fmt.Sprintf("{apiVersion: %s, kind: %s, %s, %s}", kindName[:slash], kindName[slash+1:], d.metadata(name), randomContent[kindName](d)))
	}
	server := env.Resource(kindName)
	first := manifest()
	created, err := server.Apply(t.Context(), name, &unstructured.Unstructured{Object: first}, metav1.ApplyOptions{FieldManager: "a"})
	if err != nil {
		t.Fatal(err)
	}
	kind, _ := catalog.Kind(first.GVK())
	resource := simulate.Resource{Kind: kind, Schema: catalog.Schema(first.GVK())}
	simulated := object.Object(created.Object)
	refused := 0
	for i := range writes {
		sent := manifest()
		manager := string(rune('a' + d.IntN(3)))
		isPatch := d.IntN(4) == 0
		var stored *unstructured.Unstructured
		var serverErr error
		var next object.Object
		if isPatch {
			data, _ := object.Encode(map[string]any(sent))
			stored, serverErr = server.Patch(t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager})
			next = object.Patched(simulated, sent)
			_, err = resource.Admit(simulated, next)
			next = resource.Update(simulated, next, manager)
		} else {
			stored, serverErr = server.Apply(t.Context(), name, &unstructured.Unstructured{Object: sent}, metav1.ApplyOptions{FieldManager: manager, Force: true})
			if next, err = resource.Apply(simulated, sent, manager); err == nil {
				addEmptyResources(next)
				_, err = resource.Admit(simulated, next)
			}
		}
		if apierrors.IsInvalid(serverErr) {
			// A merge can leave an invalid object, such as a container that has lost its image.
			refused++
			continue
		}
		if serverErr != nil || err != nil {
			t.Fatalf("write %d: the server says %v, and the simulation %v", i, serverErr, err)
		}
		if diff := cmp.Diff(contentAndOwners(stored.Object), contentAndOwners(next)); diff != "" {
			t.Fatalf("write %d by %s (a patch: %t) of %v (-server +simulation):\n%s", i, manager, isPatch, sent, diff)
		}
		simulated = next
	}
	if refused > writes/3 {
		t.Errorf("the server refused %d of %d writes, which leaves too few to compare", refused, writes)
	}
}
