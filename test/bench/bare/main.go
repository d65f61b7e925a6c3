// Command bare is the benchmark's yardstick: one list, then three applies for
// each Application. It has no cache and no watch, and so repairs nothing.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	workers = 16
	group   = "/apis/bench.example.com/v1"

	// The arguments of these are the name, UID, image, replicas, port, generation and the child's name.
	metadata = `"metadata":{"name":%[7]q,"ownerReferences":[{"apiVersion":"bench.example.com/v1","kind":"Application",` +
		`"name":%[1]q,"uid":%[2]q,"controller":true,"blockOwnerDeletion":true}]}`
	deployment = `{"apiVersion":"apps/v1","kind":"Deployment",` + metadata + `,"spec":{"replicas":%[4]d,"selector":{"matchLabels":{"app":%[1]q}},` +
		`"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"app","image":%[3]q,"ports":[{"containerPort":%[5]d}]}]}}}}`
	service   = `{"apiVersion":"v1","kind":"Service",` + metadata + `,"spec":{"selector":{"app":%[1]q},"ports":[{"port":%[5]d,"targetPort":%[5]d}]}}`
	configMap = `{"apiVersion":"v1","kind":"ConfigMap",` + metadata + `,"data":{"image":%[3]q}}`
	status    = `{"apiVersion":"bench.example.com/v1","kind":"Application","metadata":{"name":%[1]q},"status":{"observedGeneration":%[6]d,"readyReplicas":0}}`
)

type application struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Image          string
		Replicas, Port int
	}
}

// write is one server-side apply.
type write struct{ api, resource, name, subresource, body string }

func main() {
	configMaps := flag.Bool("configmaps", false, "make one ConfigMap for each replica, and no other children")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *configMaps); err != nil {
		log.Fatal(err)
	}
	// It is measured while it lives, as the others are.
	<-ctx.Done()
}

func run(ctx context.Context, configMaps bool) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.DisableCompression = true
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return err
	}
	data, err := client.Get().AbsPath(group, "applications").DoRaw(ctx)
	if err != nil {
		return err
	}
	var list struct{ Items []application }
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	writeStatus := func(app application) {
		apply(ctx, client, app, write{group, "applications", app.Metadata.Name, "status", status})
	}
	if configMaps {
		for _, app := range list.Items {
			inParallel(app.Spec.Replicas, func(i int) {
				apply(ctx, client, app, write{"/api/v1", "configmaps", fmt.Sprintf("%s-%d", app.Metadata.Name, i), "", configMap})
			})
			writeStatus(app)
		}
		return nil
	}
	inParallel(len(list.Items), func(i int) {
		app := list.Items[i]
		apply(ctx, client, app, write{"/apis/apps/v1", "deployments", app.Metadata.Name, "", deployment})
		apply(ctx, client, app, write{"/api/v1", "services", app.Metadata.Name, "", service})
		writeStatus(app)
	})
	return nil
}

// inParallel calls do with each number from 0 to count-1.
func inParallel(count int, do func(int)) {
	var next atomic.Int64
	var busy sync.WaitGroup
	for range workers {
		busy.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	busy.Wait()
}

func apply(ctx context.Context, client *rest.RESTClient, app application, w write) {
	m := app.Metadata
	body := fmt.Appendf(nil, w.body, m.Name, m.UID, app.Spec.Image, app.Spec.Replicas, app.Spec.Port, m.Generation, w.name)
	err := client.Patch(types.ApplyPatchType).AbsPath(w.api, "namespaces", m.Namespace, w.resource, w.name, w.subresource).
		Param("fieldManager", "bare").Body(body).Do(ctx).Error()
	if err != nil {
		log.Fatal(err)
	}
}
