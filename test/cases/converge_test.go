package cases

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// anyChild is a step, open for more options, whose manifest is the parent's spec.
const anyChild = `
	steps:
	  - id: child
	    readyWhen: ${true}
	    kinds:
	      - {apiVersion: v1, kind: Service}
	      - {apiVersion: v1, kind: Secret}
	      - {apiVersion: v1, kind: ConfigMap}
	      - {apiVersion: v1, kind: PersistentVolumeClaim}
	      - {apiVersion: apps/v1, kind: Deployment}
	      - {apiVersion: apps/v1, kind: StatefulSet}
	      - {apiVersion: apps/v1, kind: DaemonSet}
	      - {apiVersion: batch/v1, kind: Job}
	      - {apiVersion: policy/v1, kind: PodDisruptionBudget}
	      - {apiVersion: networking.k8s.io/v1, kind: Ingress}
	      - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
	      - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}
	      - {apiVersion: cases.test/v1, kind: Choice}
	    apply: ${self.spec}`

const recreating = anyChild + "\n    recreate: true"

func manifestOf(apiVersion, kind, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, spec: {%s}}", apiVersion, kind, spec)
}

// podsOf is the part of a spec that describes Pods. Each argument is empty, or fields that end in a comma.
func podsOf(pod, container string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: a}}, spec: {%s containers: [{%s name: app, image: app}]}}", pod, container)
}

func workloadOf(kind, spec, pod, container string) string {
	if kind != "DaemonSet" {
		spec += " replicas: 0,"
	}
	return manifestOf("apps/v1", kind, spec+" selector: {matchLabels: {app: a}}, "+podsOf(pod, container))
}

func deploymentOf(spec, pod, container string) string {
	return workloadOf("Deployment", spec, pod, container)
}

func jobOf(spec, container string) string {
	return manifestOf("batch/v1", "Job", spec+" suspend: true, "+podsOf("restartPolicy: Never,", container))
}

func serviceOf(spec string) string { return manifestOf("v1", "Service", spec) }

func choiceOf(spec string) string { return manifestOf("cases.test/v1", "Choice", spec) }

func claimOf(spec, size string) string {
	return manifestOf("v1", "PersistentVolumeClaim", spec+" accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}")
}

func inPod(fields string) string { return "{spec: {template: {spec: {" + fields + "}}}}" }

func inContainer(fields string) string { return inPod("containers: [{name: app, " + fields + "}]") }

// edit changes a child as kubectl edit does, which merges the lists of built-in kinds by their keys.
func (c *fixture) edit(kind, name, patch string) {
	c.T.Helper()
	if !strings.Contains(patch, "containers") {
		c.Patch(kind, name, patch)
		return
	}
	data, _ := yaml.YAMLToJSON([]byte(patch))
	c.Kubectl("patch", path.Base(kind), name, "-n", c.Namespace, "-p", string(data))
}

const webPort = "ports: [{name: web, port: 80}]"

func TestAChildEndsUpAsItsManifestSaysInPlace(t *testing.T) {
	c := begin(t, recreating)
	budget := func(spec string) string { return manifestOf("policy/v1", "PodDisruptionBudget", spec) }
	ingress := manifestOf("networking.k8s.io/v1", "Ingress", "defaultBackend: {service: {name: web, port: {number: 80}}}")
	scaler := manifestOf("autoscaling/v2", "HorizontalPodAutoscaler", "maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},"+
		"metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]")
	policy := func(spec string) string {
		return manifestOf("networking.k8s.io/v1", "NetworkPolicy", spec+" podSelector: {matchLabels: {app: a}}")
	}
	const egress = "egress: [{ports: [{port: 53}]}],"
	plain, account := deploymentOf("", "", ""), deploymentOf("", "serviceAccountName: one,", "")
	noAccount := inPod("serviceAccountName: null, serviceAccount: null")
	// The child is made from first, changed by edit, and then given second. Either of the two may be empty.
	for _, row := range []struct{ name, first, edit, second, want string }{
		{"strategy", plain, "spec: {minReadySeconds: 3}", deploymentOf("strategy: {type: Recreate},", "", ""),
			"spec: {minReadySeconds: 3, strategy: {type: Recreate, rollingUpdate: null}}"},
		{"strategy-edited", deploymentOf("strategy: {type: Recreate},", "", ""), "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}", "",
			"spec: {strategy: {type: Recreate, rollingUpdate: null}}"},
		{"stateful", workloadOf("StatefulSet", "", "", ""), "", workloadOf("StatefulSet", "updateStrategy: {type: OnDelete},", "", ""),
			"spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}"},
		{"daemon", workloadOf("DaemonSet", "", "", ""), "", workloadOf("DaemonSet", "updateStrategy: {type: OnDelete},", "", ""), "spec: {updateStrategy: {type: OnDelete}}"},
		{"handlers", deploymentOf("", "", "livenessProbe: {httpGet: {port: 80}}, lifecycle: {preStop: {exec: {command: [a]}}},"),
			inContainer("livenessProbe: {httpGet: null, tcpSocket: {port: 80}, timeoutSeconds: 7}, lifecycle: {preStop: {exec: null, httpGet: {port: 80}}}"), "",
			inContainer("livenessProbe: {httpGet: {port: 80}, tcpSocket: null, timeoutSeconds: 7}, lifecycle: {preStop: {exec: {}, httpGet: null}}")},
		{"probe-dropped", deploymentOf("", "", "livenessProbe: {httpGet: {port: 80}},"), inContainer("livenessProbe: {timeoutSeconds: 7}"), plain,
			inContainer("livenessProbe: null")},
		{"env", deploymentOf("", "", "env: [{name: A, value: a}],"),
			inContainer("env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, value: b}]"), "",
			inContainer("env: [{name: A, value: a, valueFrom: null}, {name: B, value: b}]")},
		{"volume", deploymentOf("", "volumes: [{name: v}],", "volumeMounts: [{name: v, mountPath: /v}],"), "",
			deploymentOf("", "volumes: [{name: v, secret: {secretName: s}}],", "volumeMounts: [{name: v, mountPath: /v}],"), inPod("volumes: [{secret: {}, emptyDir: null}]")},
		{"profiles", deploymentOf("", "securityContext: {seccompProfile: {type: RuntimeDefault}, appArmorProfile: {type: RuntimeDefault}},", ""),
			inPod("securityContext: {runAsUser: 5, seccompProfile: {type: Localhost, localhostProfile: p}, appArmorProfile: {type: Localhost, localhostProfile: p}}"), "",
			inPod("securityContext: {runAsUser: 5, seccompProfile: {type: RuntimeDefault, localhostProfile: null}, appArmorProfile: {localhostProfile: null}}")},
		{"container-port", deploymentOf("", "", "ports: [{name: web, containerPort: 80}],"),
			inContainer("ports: [{containerPort: 80, $patch: delete}, {name: web, containerPort: 81}]"), "", inContainer("ports: [{containerPort: 80}]")},
		{"limits", deploymentOf("", "", "resources: {requests: {cpu: '1'}},"), inContainer("resources: {limits: {cpu: '1', memory: 1Gi}}"),
			deploymentOf("", "", "resources: {requests: {cpu: '2'}},"), inContainer("resources: {requests: {cpu: '2'}, limits: {cpu: null, memory: 1Gi}}")},
		{"account", account, "", plain, noAccount},
		{"account-emptied", account, "", deploymentOf("", "serviceAccountName: '',", ""), noAccount},
		{"account-edited", account, inPod("serviceAccountName: two"), plain, noAccount},
		{"account-alias", deploymentOf("", "serviceAccount: one,", ""), "", deploymentOf("", "serviceAccount: two,", ""), inPod("serviceAccountName: two")},
		{"account-theirs", plain, inPod("serviceAccountName: two"), deploymentOf("paused: true,", "", ""), inPod("serviceAccountName: two")},
		{"pull-policy", deploymentOf("", "", "imagePullPolicy: Never,"), "", plain, inContainer("imagePullPolicy: Always")},
		{"port", serviceOf(webPort), "spec: {ports: [{name: web, port: 81}, {name: theirs, port: 90}]}", "", "spec: {ports: [{name: theirs}, {port: 80, targetPort: 80}]}"},
		{"port-unnamed", serviceOf("ports: [{port: 80}]"), "spec: {ports: [{port: 81}]}", "", "spec: {ports: [{port: 80}]}"},
		{"node-port", serviceOf("type: NodePort, ports: [{name: web, port: 80, nodePort: 30011}]"), "spec: {ports: [{name: web, port: 81, nodePort: 30011}]}", "",
			"spec: {ports: [{port: 80, nodePort: 30011}]}"},
		{"target-port", serviceOf("ports: [{port: 80, targetPort: 8080}]"), "", serviceOf("ports: [{port: 80}]"), "spec: {ports: [{targetPort: 80}]}"},
		{"balancer", serviceOf("type: LoadBalancer, " + webPort), "spec: {externalTrafficPolicy: Local, loadBalancerSourceRanges: [10.0.0.0/8]}", serviceOf(webPort),
			"spec: {type: ClusterIP, healthCheckNodePort: null, externalTrafficPolicy: null, loadBalancerSourceRanges: null, ports: [{nodePort: null}]}"},
		{"affinity", serviceOf("sessionAffinity: ClientIP, " + webPort), "", serviceOf(webPort), "spec: {sessionAffinity: None, sessionAffinityConfig: null}"},
		{"external", serviceOf("clusterIP: None, " + webPort), "", serviceOf("type: ExternalName, externalName: a.test"), "spec: {clusterIP: null, ipFamilies: null}"},
		{"families", serviceOf("ipFamilyPolicy: PreferDualStack, " + webPort), "", serviceOf(webPort), "spec: {ipFamilyPolicy: SingleStack}"},
		{"address", serviceOf("clusterIP: 10.96.0.77, " + webPort), "", serviceOf(webPort), "spec: {clusterIP: 10.96.0.77}"},
		{"completions", jobOf("completions: 1,", ""), "", jobOf("", ""), "{metadata: {labels: {app: a}}, spec: {completions: 1}}"},
		{"budget", budget("minAvailable: 1"), "spec: {minAvailable: null, maxUnavailable: 1, selector: {matchLabels: {a: b}}}", "",
			"spec: {minAvailable: 1, maxUnavailable: null, selector: {matchLabels: {a: b}}}"},
		{"backend", ingress, "spec: {defaultBackend: {service: null, resource: {kind: Bucket, name: b}}}", "", "spec: {defaultBackend: {service: {name: web}, resource: null}}"},
		{"backend-port", ingress, "spec: {defaultBackend: {service: {port: {number: null, name: web}}}}", "", "spec: {defaultBackend: {service: {port: {number: 80, name: null}}}}"},
		{"metrics", scaler, "spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: '1'}}}]}", "",
			"spec: {metrics: [{resource: {target: {averageUtilization: 50, averageValue: null}}}]}"},
		{"two-limits", deploymentOf("", "", "resources: {requests: {cpu: '1', memory: 1Gi}},"),
			inContainer("resources: {limits: {cpu: '1', memory: 1Gi, ephemeral-storage: 1Gi}}"),
			deploymentOf("", "", "resources: {requests: {cpu: '2', memory: 2Gi}},"),
			inContainer("resources: {limits: {cpu: null, memory: null, ephemeral-storage: 1Gi}}")},
		{"binary-key", "{apiVersion: v1, kind: ConfigMap, data: {app.conf: a}}", "{data: {app.conf: null}, binaryData: {app.conf: eA==, theirs: eA==}}", "",
			"{data: {app.conf: a}, binaryData: {app.conf: null, theirs: eA==}}"},
		{"egress-added", policy(""), "", policy(egress), "spec: {policyTypes: [Ingress, Egress]}"},
		{"egress-dropped", policy(egress), "", policy(""), "spec: {policyTypes: [Ingress]}"},
		{"egress-theirs", policy(""), "spec: {policyTypes: [Ingress, Egress]}", policy("ingress: [{}],"), "spec: {policyTypes: [Ingress, Egress]}"},
		{"two-ports", serviceOf("ports: [{name: a, port: 80}, {name: b, port: 90}]"),
			"spec: {ports: [{name: theirs, port: 70}, {name: a, port: 81}, {name: b, port: 91}]}", "", "spec: {ports: [{port: 70}, {port: 80}, {port: 90}]}"},
		{"host-port", deploymentOf("", "", "ports: [{containerPort: 80, hostPort: 80}],"),
			inContainer("ports: [{containerPort: 80, $patch: delete}, {containerPort: 81, hostPort: 80}]"), "", inContainer("ports: [{containerPort: 80}]")},
		{"custom", choiceOf("size: 1, source: {git: a}"), "spec: {size: null, auto: true, note: theirs, source: {git: null, image: b}}", "",
			"spec: {size: 1, auto: null, note: theirs, source: {git: a, image: null}}"},
	} {
		t.Run(row.name, func(t *testing.T) {
			c := &fixture{Env: c.For(t), k: c.k, kind: c.kind}
			kind := plane.KindOf(c.Object(row.first))
			c.put(row.name, row.first, ready())
			old := c.Get(kind, row.name)
			if row.edit != "" {
				c.edit(kind, row.name, row.edit)
			}
			if row.name == "account-edited" {
				// Only the repair makes the field kindred's again.
				c.Wait(kind, row.name, has(inPod("serviceAccountName: one")))
			}
			if row.second != "" {
				c.put(row.name, row.second, ready())
			}
			c.Wait(kind, row.name, sameUID(old), has(row.want))
			c.Wait("Thing", row.name, ready())
		})
	}
	c.spares("services")
	c.k.QuietAfterRestart()
}

func TestOnlyAnImmutableFieldNeedsRecreate(t *testing.T) {
	c := begin(t, anyChild)
	secret := func(fields string) string { return "{apiVersion: v1, kind: Secret, " + fields + "}" }
	nodePort := "type: NodePort, ports: [{port: 80, nodePort: 30012}], clusterIP: "
	rows := []struct{ name, first, second, field string }{
		{"headless", serviceOf("clusterIP: None, " + webPort), serviceOf(webPort), "spec.clusterIP"},
		{"headless-list", serviceOf("clusterIP: None, clusterIPs: [None], " + webPort), serviceOf("type: NodePort, " + webPort), "spec.clusterIP"},
		{"node-port", serviceOf(nodePort + "10.96.0.78"), serviceOf(nodePort + "10.96.0.79"), "spec.clusterIPs[0]"},
		{"secret", secret("type: cases.test/own"), secret("data: {a: eA==}"), "type"},
		{"class", claimOf("storageClassName: slow,", "1Gi"), claimOf("", "1Gi"), "spec.storageClassName"},
		{"stateful", workloadOf("StatefulSet", "serviceName: a,", "", ""), workloadOf("StatefulSet", "serviceName: b, minReadySeconds: 1,", "", ""), "spec.serviceName"},
		{"custom", choiceOf("zone: b"), choiceOf("size: 1"), "spec.zone"},
	}
	old := map[string]object.Object{}
	for _, row := range rows {
		c.put(row.name, row.first, ready())
		old[row.name] = c.Get(c.Object(row.first).Text("kind"), row.name)
		c.put(row.name, row.second, failed())
	}
	c.k.Restart()
	c.k.Settle()
	for _, row := range rows {
		if row.name == "secret" {
			// The message of a Secret's step is cut down to the fields.
			c.Expect("Thing", row.name, failed(row.field))
		} else {
			c.Expect("Thing", row.name, failed("("+row.field+")", "recreate: true"))
		}
		c.Expect(old[row.name].Text("kind"), row.name, sameUID(old[row.name]))
	}
	c.rewrite(recreating)
	for _, row := range rows {
		c.Wait("Thing", row.name, ready())
		c.Expect(old[row.name].Text("kind"), row.name, harness.Replaces(old[row.name]))
	}
}

func TestWhatOthersAddedIsNeitherRemovedNorReplaced(t *testing.T) {
	c := begin(t, recreating)
	c.put("a", deploymentOf("", "volumes: [{name: v, emptyDir: {}}],", ""), ready())
	c.edit("Deployment", "a", inPod("containers: [{name: sidecar, image: proxy, volumeMounts: [{name: v, mountPath: /v}]}]"))
	c.put("a", deploymentOf("", "", ""), failed("has added", "volumeMounts"))
	c.Expect("Deployment", "a", has(inPod("volumes: [{name: v}], containers: [{}, {}]")))
	c.spares("deployments")
}

func TestDriftThatCannotBeUndoneReplacesNothing(t *testing.T) {
	c := begin(t, recreating)
	c.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: " + c.Namespace + "}, provisioner: cases.test/none, allowVolumeExpansion: true}")
	spec := "storageClassName: " + c.Namespace + ","
	c.put("a", claimOf(spec, "1Gi"), ready())
	c.SetStatus("PersistentVolumeClaim", "a", "{phase: Bound, capacity: {storage: 5Gi}}")
	c.Patch("PersistentVolumeClaim", "a", "spec: {resources: {requests: {storage: 5Gi}}}")
	c.Wait("Thing", "a", failed("cannot be undone", "storage"))
	c.put("a", strings.Replace(claimOf(spec, "1Gi"), "{", "{metadata: {labels: {a: b}}, ", 1), failed("cannot be undone"))
	c.spares("persistentvolumeclaims")
	c.put("a", claimOf(spec, "5Gi"), ready())
}

func TestAGrownClaimWithoutManagedFieldsIsKept(t *testing.T) {
	c := begin(t, recreating)
	c.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: " + c.Namespace + "}, provisioner: cases.test/none, allowVolumeExpansion: true}")
	claim := claimOf("storageClassName: "+c.Namespace+",", "1Gi")
	c.put("a", claim, ready())
	c.SetStatus("PersistentVolumeClaim", "a", "{phase: Bound, capacity: {storage: 5Gi}}")
	c.Patch("PersistentVolumeClaim", "a", "{metadata: {managedFields: [{}]}, spec: {resources: {requests: {storage: 5Gi}}}}")
	c.Wait("Thing", "a", failed("cannot be undone"))
	c.put("a", strings.Replace(claim, "{", "{metadata: {labels: {a: b}}, ", 1))
	c.k.Settle()
	c.spares("persistentvolumeclaims")
	c.Expect("Thing", "a", failed("cannot be undone"))
}

func TestRecreateWorksUnderAFullQuota(t *testing.T) {
	c := begin(t, recreating)
	c.put("a", jobOf("", "args: [one],"), ready())
	old := c.Get("Job", "a")
	c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: jobs}, spec: {hard: {count/jobs.batch: '1'}}}")
	c.Wait("ResourceQuota", "jobs", has("status: {used: {count/jobs.batch: '1'}}"))
	c.put("a", jobOf("backoffLimit: -1,", "args: [two],"), failed("backoffLimit"))
	c.spares("jobs")
	c.put("a", jobOf("", "args: [two],"), ready())
	c.Expect("Job", "a", harness.Replaces(old), has(inContainer("args: [two]")))
}

func TestAClaimIsKeptWhileAFullQuotaHidesItsDefaultClass(t *testing.T) {
	c := begin(t, recreating)
	c.put("a", claimOf("storageClassName: slow,", "1Gi"), ready())
	c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: claims}, spec: {hard: {requests.storage: 1Gi}}}")
	c.Wait("ResourceQuota", "claims", has("status: {used: {requests.storage: 1Gi}}"))
	probe := c.Object(claimOf("", "1Gi"))
	probe.Set("probe", "metadata", "name")
	c.Eventually("the quota to be enforced", func() error {
		if _, err := c.DryRunCreate(probe); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("a dry run is not forbidden"), err)
		}
		return nil
	})
	c.put("a", claimOf("", "1Gi"), failed("is kept", "storageClassName"))
	c.spares("persistentvolumeclaims")
}

func TestAnOrdinaryCreationOrUpdateCostsOneRequest(t *testing.T) {
	c := begin(t, anyChild)
	c.k.Settle()
	for _, manifest := range []string{deploymentOf("paused: true,", "serviceAccountName: one,", ""), deploymentOf("", "serviceAccountName: two,", "")} {
		c.k.Mark()
		c.put("a", manifest, ready())
		c.k.Settle()
		if sent := c.k.Requests().To("deployments").Where(func(r plane.Request) bool { return r.Verb != "watch" }); len(sent) != 1 {
			t.Errorf("kindred sent:%s", sent)
		}
	}
}

func TestWhatTheReleaseLeftIsCorrectedAtTheNextChange(t *testing.T) {
	c := prepare(t)
	c.k = c.Start(harness.Operator{Text: rule(recreating), Binary: c.Released()})
	c.put("account", deploymentOf("", "serviceAccountName: one,", ""), ready())
	c.put("account", deploymentOf("", "", ""), ready())
	c.put("headless", serviceOf("clusterIP: None, "+webPort), ready())
	c.put("headless", serviceOf(webPort), ready())
	c.put("job", jobOf("", ""), ready())
	c.k.Binary = suite.Binary(t)
	c.k.QuietAfterRestart()

	c.Patch("Deployment", "account", "spec: {replicas: 1}")
	c.Wait("Deployment", "account", has("spec: {replicas: 0}"), has(inPod("serviceAccountName: one")))
	c.put("account", deploymentOf("paused: true,", "", ""), ready())
	c.Expect("Deployment", "account", has(inPod("serviceAccountName: null")))
	old := c.Expect("Service", "headless", has("spec: {clusterIP: None}"))
	c.put("headless", serviceOf("ports: [{port: 81}]"), ready())
	c.Expect("Service", "headless", harness.Replaces(old))
}

func TestDiffAndRenderDropWhatRunDrops(t *testing.T) {
	c := begin(t, recreating)
	c.put("a", deploymentOf("", "serviceAccountName: one,", ""), ready())
	c.k.Stop()
	parent := c.Get("Thing", "a")
	parent["spec"] = map[string]any(c.Object(deploymentOf("strategy: {type: Recreate},", "", "")))
	file := func(name string, o object.Object) string {
		data, _ := object.Encode(map[string]any(o))
		return c.File(name, string(data))
	}
	delete(parent.Map("metadata"), "managedFields")
	edited := file("thing.json", parent)
	diff := c.Kindred("diff", "--rules", c.k.RulesFile, "-f", edited, "-n", c.Namespace, "--state-namespace", c.k.StateNamespace)
	for _, text := range []string{"Recreate", "rollingUpdate", "serviceAccount"} {
		if diff.Code != 1 || !strings.Contains(diff.Stdout, text) || strings.Contains(diff.Stdout, "replace") {
			t.Errorf("diff shows no change of %s in place: %s", text, diff)
		}
	}
	reading := c.File("reading.yaml", rule(recreating+"\nstatus: {left: '${[has(child.spec.strategy.rollingUpdate), has(child.spec.template.spec.serviceAccount)].filter(x, x).size()}'}"))
	render := c.Kindred("render", "--status", "--rules", reading, "-f", edited, "--observed", file("child.json", c.Get("Deployment", "a")))
	if render.Code != 0 || !strings.Contains(render.Stdout, "left: 0") {
		t.Errorf("render keeps what run drops: %s", render)
	}
}

func TestAnAdoptedChildLosesWhatTheServerWouldKeep(t *testing.T) {
	c := begin(t, recreating+"\n    adopt: true")
	existing := func(name, manifest string) object.Object {
		o := c.Object(manifest)
		o.Set(name, "metadata", "name")
		return c.ApplyObjects(o)
	}
	old := existing("web", deploymentOf("", "serviceAccountName: one,", ""))
	c.put("web", deploymentOf("strategy: {type: Recreate},", "serviceAccountName: one,", ""), ready())
	c.put("web", deploymentOf("strategy: {type: Recreate},", "", ""), ready())
	c.Expect("Deployment", "web", sameUID(old), has("spec: {strategy: {type: Recreate}}"), has(inPod("serviceAccountName: null")))

	// No manifest has named clusterIP, so it stays.
	old = existing("headless", serviceOf("clusterIP: None, "+webPort))
	c.put("headless", serviceOf(webPort), ready())
	c.put("headless", serviceOf("ports: [{name: web, port: 81}]"), ready())
	c.Expect("Service", "headless", sameUID(old), has("spec: {clusterIP: None, ports: [{port: 81}]}"))
}
