package addon

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/webhook"
)

const (
	labelShard = object.Domain + "/shard"
	rulesDir   = "/etc/kindred/rules"
	// user is the one that the image names.
	user = 65532

	// The defaults of `run`.
	metricsPort, probesPort, webhookPort = 8080, 8081, 9443

	// lingerSeconds lets the API server hear that a pod is going before its webhooks close.
	lingerSeconds = 5
	// graceSeconds leaves room after that for the passes, the Lease and the last reviews.
	graceSeconds = 40
)

// shardName leaves the first shard unnumbered, so that adding shards updates the Deployment that is there.
func shardName(shard int) string {
	if shard == 0 {
		return name
	}
	return name + "-" + strconv.Itoa(shard)
}

func (p *planner) podLabels(shard int) fields {
	labels := p.labels()
	labels[labelShard] = strconv.Itoa(shard)
	return labels
}

// deployment runs the rules of the ConfigMap.
func (p *planner) deployment(shard int) object.Object {
	o := p.workload(shard, "--rules="+path.Join(rulesDir, p.layout.folder), webhook.Needed(p.Rules))
	pod := o.Map("spec", "template", "spec")
	pod["volumes"] = []any{fields{"name": "rules", "configMap": fields{"name": rulesName}}}
	pod.Maps("containers")[0]["volumeMounts"] = []any{fields{"name": "rules", "mountPath": rulesDir, "readOnly": true}}
	p.mountCharts(pod)
	return o
}

// workload is the Deployment that the add-on and the chart share. rulesFlag says where its rules come from.
func (p *planner) workload(shard int, rulesFlag string, hasWebhooks bool) object.Object {
	spread := fields{
		"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
		"labelSelector": fields{"matchLabels": p.podLabels(shard)},
	}
	o := p.own("apps/v1", "Deployment", shardName(shard))
	o.Set(p.podLabels(shard), "metadata", "labels")
	o["spec"] = fields{
		"replicas": p.Replicas,
		"selector": fields{"matchLabels": p.podLabels(shard)},
		"strategy": fields{"type": "RollingUpdate", "rollingUpdate": fields{"maxSurge": 1, "maxUnavailable": 0}},
		"template": fields{
			"metadata": fields{"labels": p.podLabels(shard)},
			"spec": fields{
				"serviceAccountName": name,
				"enableServiceLinks": false,
				"nodeSelector":       fields{"kubernetes.io/os": "linux"},
				"securityContext": fields{
					"runAsNonRoot": true, "runAsUser": user, "runAsGroup": user, "seccompProfile": fields{"type": "RuntimeDefault"},
				},
				"topologySpreadConstraints": []any{spread},
				"containers":                []any{p.container(p.args(shard, rulesFlag), hasWebhooks)},
			},
		},
	}
	if hasWebhooks {
		o.Set(graceSeconds, "spec", "template", "spec", "terminationGracePeriodSeconds")
	}
	return o
}

func (p *planner) container(args []any, hasWebhooks bool) fields {
	probe := func(path string, period int) fields {
		return fields{"httpGet": fields{"path": path, "port": "probes"}, "periodSeconds": period, "timeoutSeconds": 3}
	}
	ports := []any{fields{"name": "metrics", "containerPort": metricsPort}, fields{"name": "probes", "containerPort": probesPort}}
	container := fields{
		"name": name, "image": p.Image, "args": args, "ports": ports,
		// The rest of the limit is for what Go does not count, such as the program itself.
		"env": []any{fields{"name": "GOMEMLIMIT", "value": fmt.Sprintf("%dMiB", (p.Memory.Value()>>20)*85/100)}},
		"resources": fields{
			"requests": fields{"cpu": "100m", "memory": p.Memory.String()},
			"limits":   fields{"cpu": "2", "memory": p.Memory.String()},
		},
		"livenessProbe": probe("/healthz", 20), "readinessProbe": probe("/readyz", 5),
		"securityContext": fields{
			"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": fields{"drop": []any{"ALL"}},
		},
		"terminationMessagePolicy": "FallbackToLogsOnError",
	}
	if hasWebhooks {
		container["ports"] = append(ports, fields{"name": "webhook", "containerPort": webhookPort})
		// The kubelet does the sleeping: the image has no shell.
		container["lifecycle"] = fields{"preStop": fields{"sleep": fields{"seconds": lingerSeconds}}}
	}
	return container
}

// args asks for an election even with one replica: a rollout runs two for a while.
func (p *planner) args(shard int, rulesFlag string) []any {
	args := []any{"run", rulesFlag, "--state-namespace=" + p.Namespace, "--leader-elect", "--keep-last-good", "--log-format=json"}
	if p.Shards > 1 {
		args = append(args, fmt.Sprintf("--shard=%d/%d", shard, p.Shards))
	}
	if len(p.Confined) > 0 {
		args = append(args, "--namespace="+strings.Join(p.Confined, ","))
	}
	for _, setting := range p.Settings {
		// The kubelet would expand $(NAME), and halve $$.
		args = append(args, "--set="+strings.ReplaceAll(setting, "$", "$$"))
	}
	if p.AllowExec {
		args = append(args, "--allow-exec")
	}
	if p.MaxDeletions != nil {
		args = append(args, fmt.Sprintf("--max-deletions=%d", *p.MaxDeletions))
	}
	if p.Strict {
		args = append(args, "--strict")
	}
	if p.Suspend {
		args = append(args, "--suspend")
	}
	return args
}

func (p *planner) disruptionBudget(shard int) object.Object {
	o := p.own("policy/v1", "PodDisruptionBudget", shardName(shard))
	o.Set(p.podLabels(shard), "metadata", "labels")
	o["spec"] = fields{"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": fields{"matchLabels": p.podLabels(shard)}}
	return o
}

// service selects every shard: each replica serves all the webhooks.
func (p *planner) service(hasWebhooks bool) object.Object {
	ports := []any{fields{"name": "metrics", "port": metricsPort, "targetPort": "metrics"}}
	if hasWebhooks {
		ports = append(ports, fields{"name": "webhook", "port": webhook.ServicePort, "targetPort": "webhook"})
	}
	o := p.own("v1", "Service", webhook.ServiceName)
	o["spec"] = fields{"selector": p.labels(), "ports": ports}
	return o
}
