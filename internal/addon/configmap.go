package addon

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"yamtam.io/kindred/internal/crd"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

const (
	rulesName = name + "-rules"
	// maxConfigMap is the API server's limit.
	maxConfigMap = 1 << 20
	// maxForClientSideApply is what surely fits, once escaped, in the annotation of a client-side apply.
	maxForClientSideApply = 200 << 10
	// keyPattern is a ConfigMap's key that `run` takes for a rules file.
	keyPattern = `^[\w-][\w.-]{0,200}\.(yaml|yml|json)$`
)

// configMap holds the rules as they were written, so that positions in logs fit the author's files.
func (p *planner) configMap() (object.Object, error) {
	data := fields{}
	size := 0
	isKey := regexp.MustCompile(keyPattern).MatchString
	for _, file := range p.Files {
		rules := slices.DeleteFunc(slices.Clone(p.Rules), func(r *rule.Rule) bool { return r.Node.Pos.File != file.Name })
		libraries := p.librariesIn(file)
		var first string
		switch {
		case len(rules) > 0:
			first = rules[0].Name
		case len(libraries) > 0:
			first = libraries[0].Name
		default:
			continue
		}
		key := filepath.Base(file.Name)
		text := file.Data
		// With a CRD among its rules, the process would need the right to install it.
		holdsCRD := slices.ContainsFunc(p.CRDs, func(d source.Document) bool { return d.Pos.File == file.Name && crd.MadeBy(d.Object) == "" })
		rewrite := holdsCRD || !utf8.Valid(text)
		if rewrite {
			var err error
			if text, err = marshalRules(rules, libraries); err != nil {
				return nil, err
			}
		}
		if !isKey(key) || (rewrite && filepath.Ext(key) == ".json") {
			key = first + ".yaml"
		}
		for data[key] != nil {
			key = first + "-" + key
		}
		data[key] = string(text)
		size += len(key) + len(text)
	}
	switch {
	case size > maxConfigMap:
		return nil, fmt.Errorf("the rules take %d KiB, and a ConfigMap holds %d; split them among several add-ons, each with its own --namespace", size>>10, maxConfigMap>>10)
	case size > maxForClientSideApply:
		p.notef("the rules are large: use kubectl apply --server-side")
	}
	o := p.own("v1", "ConfigMap", rulesName)
	o["data"] = data
	return o, nil
}

func marshalRules(rules []*rule.Rule, libraries []*rule.Library) ([]byte, error) {
	documents := make([][]byte, len(rules))
	for i, r := range rules {
		var err error
		if documents[i], err = source.Marshal(r.Node.JSON()); err != nil {
			return nil, err
		}
	}
	for _, library := range libraries {
		document, err := marshalLibrary(library)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// noteFiles points out what a rule expects on disk, which the pod does not have.
func (p *planner) noteFiles(r *rule.Rule) {
	for _, key := range slices.Sorted(maps.Keys(r.Endpoints)) {
		if e := r.Endpoints[key]; e.TokenFile != "" || e.CAFile != "" {
			p.notef("endpoint `%s` of rule %s reads a tokenFile or caFile: give it an absolute path, and mount it into the Deployment", key, r.Name)
		}
	}
	if p.AllowExec {
		p.notef("kindred's own image holds no other program: set --image to one that contains the programs of your exec steps")
	}
}
