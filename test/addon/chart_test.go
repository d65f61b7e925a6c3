package addon_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"yamtam.io/kindred/internal/addon"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

const chartDir = "../../deploy/chart"

// helmCommand keeps helm away from the user's own settings and plug-ins.
func helmCommand(t testing.TB, args ...string) harness.Command {
	t.Helper()
	path := harness.Tool(t, "helm")
	home := t.TempDir()
	return harness.Command{Binary: path, Args: args, Env: []string{"HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}}
}

// helmOffline runs a command that needs no cluster, with some values.
func helmOffline(t *testing.T, values string, args ...string) ([]byte, error) {
	t.Helper()
	command := helmCommand(t, append(args, "--namespace=123", "--values=-")...)
	cmd := exec.CommandContext(t.Context(), command.Binary, command.Args...)
	cmd.Env = slices.Concat(os.Environ(), command.Env, []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "none")})
	cmd.Stdin = strings.NewReader(harness.Dedent(values))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s%s", err, out, &stderr)
	}
	return out, err
}

// renderChart returns the chart's objects by "Kind/name". Their namespace looks like a number, and must stay a text.
func renderChart(t *testing.T, values string) map[string]object.Object {
	t.Helper()
	out, err := helmOffline(t, values, "template", "kindred", chartDir, "--no-hooks")
	harness.Must(t, err)
	objects, err := plane.Decode(out)
	harness.Must(t, err)
	byName := map[string]object.Object{}
	for _, o := range objects {
		byName[o.Text("kind")+"/"+o.Name()] = o
	}
	return byName
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	_, err := helmOffline(t, `{alerts: {enabled: true}, serviceMonitor: {enabled: true}}`, "lint", "--strict", chartDir)
	harness.Must(t, err)
}

func TestChartRendersWhatTheAddonDerives(t *testing.T) {
	t.Parallel()
	for values, in := range map[string]addon.Input{
		`{}`: {Image: "kindred:dev", Replicas: 2, Shards: 1, Memory: resource.MustParse("256Mi"), Strict: true, MaxDeletions: new(0)},
		`{image: {repository: a/b, tag: v1}, replicas: 3, shards: 3, resources: {limits: {memory: 1536Mi}}, strict: false, maxDeletions: null}`: {
			Image: "a/b:v1", Replicas: 3, Shards: 3, Memory: resource.MustParse("1536Mi"),
		},
		`{resources: {limits: {memory: 2G}}, maxDeletions: 2000000}`: {
			Image: "kindred:dev", Replicas: 2, Shards: 1, Memory: resource.MustParse("2G"), Strict: true, MaxDeletions: new(2000000),
		},
	} {
		in.Namespace = "123"
		chart, rendered := addon.NewChart(in), renderChart(t, values)
		for _, want := range slices.Concat(chart.Shared, chart.Shards) {
			key := want.Text("kind") + "/" + want.Name()
			if got := rendered[key]; flow(t, got) != flow(t, want) {
				t.Errorf("with %s, %s is\n%s\nwant\n%s", values, key, flow(t, got), flow(t, want))
			}
			delete(rendered, key)
		}
		for key, o := range rendered {
			if o.Text("kind") != "CustomResourceDefinition" {
				t.Errorf("with %s, the chart also has %s", values, key)
			}
		}
	}
}

const everyValue = `
	image: {repository: a/b, tag: v1, digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", pullPolicy: Always}
	imagePullSecrets: [{name: registry}]
	shards: 2
	resources: {requests: {memory: 100Mi}, limits: {cpu: null, memory: 1.5Gi}}
	priorityClassName: system-cluster-critical
	nodeSelector: {pool: system}
	tolerations: [{key: system, operator: Exists}]
	affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}
	topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
	allowedEndpoints: [a.example.com, b.example.com]
	extraArgs: [--workers=3]
	serviceMonitor: {enabled: true, labels: {release: prometheus}}
	alerts: {enabled: true, labels: {team: platform}}`

func TestChartLaysEachValueOver(t *testing.T) {
	t.Parallel()
	rendered := renderChart(t, everyValue)
	for key, fields := range map[string]string{
		"Deployment/kindred": `spec: {template: {spec: {topologySpreadConstraints: [{labelSelector: {matchLabels: {kindred.yamtam.io/shard: "0"}}}]}}}`,
		"Deployment/kindred-1": `
			spec:
			  template:
			    spec:
			      imagePullSecrets: [{name: registry}]
			      priorityClassName: system-cluster-critical
			      nodeSelector: {pool: system, kubernetes.io/os: linux}
			      tolerations: [{key: system, operator: Exists}]
			      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}
			      topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, labelSelector: {matchLabels: {kindred.yamtam.io/shard: "1"}}}]
			      containers:
			        - image: a/b@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
			          imagePullPolicy: Always
			          resources: {requests: {cpu: 100m, memory: 100Mi}, limits: {cpu: null, memory: 1.5Gi}}
			          env: [{name: GOMEMLIMIT, value: 1305MiB}]
			          args: [run, --cluster-rules, --state-namespace=123, --leader-elect, --keep-last-good, --log-format=json, --shard=1/2,
			            --max-deletions=0, --strict, --allow-endpoint=a.example.com, --allow-endpoint=b.example.com, --workers=3]`,
		"ServiceMonitor/kindred": `metadata: {namespace: "123", labels: {release: prometheus, app.kubernetes.io/name: kindred}}`,
		"PrometheusRule/kindred": `metadata: {namespace: "123", labels: {team: platform, app.kubernetes.io/name: kindred}}`,
	} {
		if err := harness.Has(fields)(rendered[key]); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
	for key, file := range map[string]string{"ServiceMonitor/kindred": "servicemonitor.yaml", "PrometheusRule/kindred": "alerts.yaml"} {
		want, err := plane.Decode(readFile(t, "../../deploy/monitoring/"+file))
		harness.Must(t, err)
		if !object.Equal(rendered[key]["spec"], want[0]["spec"]) {
			t.Errorf("%s differs from deploy/monitoring/%s", key, file)
		}
	}
	unlimited := renderChart(t, `resources: {limits: {memory: null}}`)["Deployment/kindred"]
	harness.Must(t, harness.Has(`spec: {template: {spec: {containers: [{env: null, resources: {requests: {memory: null}}}]}}}`)(unlimited))
}

func TestChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	for values, word := range map[string]string{
		`replicaCount: 2`:                        "replicaCount",
		`image: {name: a}`:                       "name",
		`shards: 0`:                              "shards",
		fmt.Sprint("shards: ", object.Buckets+1): "shards",
		`maxDeletions: -1`:                       "maxDeletions",
		`resources: {limits: {memory: 256m}}`:    "memory",
		`resources: {limits: {memory: 32Mi}}`:    "at least 64Mi",
		`serviceMonitor: {enable: true}`:         "enable",
		`tolerations: [{key: a, until: noon}]`:   "until",
		`extraArgs: --workers=3`:                 "extraArgs",
	} {
		if _, err := helmOffline(t, values, "template", "kindred", chartDir); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("with %s, helm says %v", values, err)
		}
	}
}
