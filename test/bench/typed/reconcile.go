package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type reconciler struct {
	client.Client
	configMaps bool
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	app := &Application{}
	if err := r.Get(ctx, request.NamespacedName, app); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	status := ApplicationStatus{ObservedGeneration: app.Generation}
	var err error
	if r.configMaps {
		err = r.writeConfigMaps(ctx, app)
	} else {
		status.ReadyReplicas, err = r.writeWorkload(ctx, app)
	}
	if err != nil || app.Status == status {
		return reconcile.Result{}, err
	}
	app.Status = status
	return reconcile.Result{}, r.Status().Update(ctx, app)
}

func (r reconciler) writeConfigMaps(ctx context.Context, app *Application) error {
	for i := range app.Spec.Replicas {
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: fmt.Sprintf("%s-%d", app.Name, i), Labels: managedLabels()}}
		_, err := controllerutil.CreateOrUpdate(ctx, r, config, func() error {
			config.Data = map[string]string{"image": app.Spec.Image}
			return controllerutil.SetControllerReference(app, config, r.Scheme())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeWorkload sets single fields, so that the server's defaults stay and cause no update.
func (r reconciler) writeWorkload(ctx context.Context, app *Application) (readyReplicas int32, err error) {
	name := metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, Labels: managedLabels()}
	labels := map[string]string{"app": app.Name}

	deployment := &appsv1.Deployment{ObjectMeta: name}
	_, err = controllerutil.CreateOrUpdate(ctx, r, deployment, func() error {
		deployment.Spec.Replicas = &app.Spec.Replicas
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template.Labels = labels
		pod := &deployment.Spec.Template.Spec
		if len(pod.Containers) != 1 {
			pod.Containers = make([]corev1.Container, 1)
		}
		container := &pod.Containers[0]
		container.Name, container.Image = "app", app.Spec.Image
		container.Ports = []corev1.ContainerPort{{ContainerPort: app.Spec.Port, Protocol: corev1.ProtocolTCP}}
		return controllerutil.SetControllerReference(app, deployment, r.Scheme())
	})
	if err != nil {
		return 0, err
	}

	service := &corev1.Service{ObjectMeta: name}
	_, err = controllerutil.CreateOrUpdate(ctx, r, service, func() error {
		service.Spec.Selector = labels
		service.Spec.Ports = []corev1.ServicePort{{Port: app.Spec.Port, TargetPort: intstr.FromInt32(app.Spec.Port), Protocol: corev1.ProtocolTCP}}
		return controllerutil.SetControllerReference(app, service, r.Scheme())
	})
	return deployment.Status.ReadyReplicas, err
}
