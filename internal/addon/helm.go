package addon

import (
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
)

// helmMemory is the least that leaves room for two runs of helm beside kindred.
const helmMemory = 512 << 20

// volumeLayout places the rules files and their charts in one volume, which the kubelet updates
// at once. Each chart lies where its rule names it, so that the rule's text and revision stay the same.
type volumeLayout struct {
	// folder holds the rules files. It is deep enough for every chart's path to stay in the volume.
	folder string
	// keys holds the ConfigMap's key for each path. It is nil if no rule has a chart.
	keys map[string]string
}

// carryCharts adds the rules' charts to their ConfigMap as archives, as far as they fit.
func (p *planner) carryCharts(configMap object.Object) {
	if !slices.ContainsFunc(p.Rules, (*rule.Rule).HasChart) {
		return
	}
	p.notef("a rule has a helm step, and kindred's plain image has no helm: --image must name the one that `make image WITH_HELM=true` builds")
	if p.Memory.Value() < helmMemory {
		p.notef("helm runs within kindred's memory limit: give --memory %dMi, or more for a large chart", helmMemory>>20)
	}
	p.layout = volumeLayout{folder: p.rulesFolder(), keys: map[string]string{}}
	size := 0
	for key, text := range configMap.Map("data") {
		p.layout.keys[path.Join(p.layout.folder, key)] = key
		size += len(key) + len(fmt.Sprint(text))
	}
	archives := fields{}
	digests := map[string]string{}
	for _, r := range p.Rules {
		for _, chart := range r.Charts() {
			place := path.Join(p.layout.folder, filepath.ToSlash(chart.Name))
			key := fmt.Sprintf("chart-%d.tgz", len(archives)+1)
			switch {
			case filepath.IsAbs(chart.Name):
				p.notef("rule %s names its chart by an absolute path: mount the chart, or add it to the image, at %s", r.Title(), chart.Name)
			case digests[place] == chart.Digest:
			case digests[place] != "" || p.layout.overlaps(place):
				p.problems.Addf(r.Node.Pos, "the add-on has all rules files in one folder, where the chart %s of rule %s would be in the way of another chart or of a rules file; give it a folder of its own, such as ./charts/%[2]s", chart.Name, r.Title())
			case size+len(key)+len(chart.Data) > maxConfigMap:
				digests[place] = chart.Digest
				p.notef("the chart %s takes %d KiB packed, which does not fit into the rules' ConfigMap: mount its folder or archive into the Deployment at %s, or rule %s will not load",
					chart.File, len(chart.Data)>>10, path.Join(rulesDir, place), r.Title())
			default:
				digests[place] = chart.Digest
				p.layout.keys[place] = key
				archives[key] = base64.StdEncoding.EncodeToString(chart.Data)
				size += len(key) + len(chart.Data)
			}
		}
	}
	if len(archives) == 0 {
		return
	}
	configMap["binaryData"] = archives
	if base64.StdEncoding.EncodedLen(size) > maxForClientSideApply {
		p.notef("the rules are large: use kubectl apply --server-side")
	}
}

// rulesFolder has a level for each `..` that a chart's path starts with.
func (p *planner) rulesFolder() string {
	levels := 0
	for _, r := range p.Rules {
		for _, chart := range r.Charts() {
			levels = max(levels, strings.Count("/"+path.Clean(filepath.ToSlash(chart.Name)), "/.."))
		}
	}
	return path.Clean(strings.Repeat("in/", levels))
}

// overlaps reports whether a file at some place would be, hold or lie within another.
func (l volumeLayout) overlaps(place string) bool {
	return place == "." || slices.ContainsFunc(slices.Collect(maps.Keys(l.keys)), func(other string) bool {
		return strings.HasPrefix(other+"/", place+"/") || strings.HasPrefix(place, other+"/")
	})
}

// mountCharts lays the rules' volume out, and gives helm a folder to write in. An earlier revision may need that too.
func (p *planner) mountCharts(pod object.Object) {
	volumes, container := pod.Maps("volumes"), pod.Maps("containers")[0]
	var items []any
	for _, place := range slices.Sorted(maps.Keys(p.layout.keys)) {
		items = append(items, fields{"key": p.layout.keys[place], "path": place})
	}
	if items != nil {
		volumes[0].Set(items, "configMap", "items")
	}
	if slices.ContainsFunc(slices.Concat(p.Rules, p.Previous), (*rule.Rule).HasChart) {
		pod["volumes"] = []any{fields(volumes[0]), fields{"name": "tmp", "emptyDir": fields{"sizeLimit": "256Mi"}}}
		container["volumeMounts"] = []any{fields(container.Maps("volumeMounts")[0]), fields{"name": "tmp", "mountPath": "/tmp"}}
	}
}
