// Command typed is the benchmark's hand-written operator: controller-runtime
// with typed objects, a lean cache, protobuf for built-in kinds and no client-side rate limit.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net/http"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

const workers = 16

// managedLabels are on every child, so that the cache need hold no other objects.
func managedLabels() labels.Set { return labels.Set{"app.kubernetes.io/managed-by": "typed"} }

func main() {
	var options manager.Options
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "the address of /readyz")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "the address of /metrics")
	configMaps := flag.Bool("configmaps", false, "make one ConfigMap for each replica, and no other children")
	flag.Parse()
	ctrllog.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(signals.SetupSignalHandler(), options, *configMaps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, options manager.Options, configMaps bool) error {
	version := schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &Application{}, &ApplicationList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
	cluster, err := config.GetConfig()
	if err != nil {
		return err
	}
	cluster.QPS = -1
	cluster.DisableCompression = true
	children := []client.Object{&appsv1.Deployment{}, &corev1.Service{}}
	if configMaps {
		children = []client.Object{&corev1.ConfigMap{}}
	}
	options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	options.Cache.ByObject = map[client.Object]cache.ByObject{}
	for _, kind := range children {
		options.Cache.ByObject[kind] = cache.ByObject{Label: managedLabels().AsSelector()}
	}
	mgr, err := manager.New(cluster, options)
	if err != nil {
		return err
	}
	// Ready means what it does for kindred: every cache is filled.
	for _, kind := range append(children, &Application{}) {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	err = mgr.AddReadyzCheck("caches", func(r *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(r.Context()) {
			return errors.New("not filled")
		}
		return nil
	})
	if err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).For(&Application{}).WithOptions(controller.Options{MaxConcurrentReconciles: workers})
	for _, kind := range children {
		b.Owns(kind)
	}
	if err := b.Complete(reconciler{mgr.GetClient(), configMaps}); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
