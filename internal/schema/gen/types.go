package main

import (
	"fmt"
	"go/ast"
	"path"
	"reflect"
	"slices"
	"strings"
)

// oldestRelease is the oldest minor release whose alpha and beta kinds are kept.
const oldestRelease = 30

// kinds returns the lines of kinds.txt for a package, and defines their types.
func (g *generator) kinds(p *goPackage) []string {
	var lines []string
	version := path.Base(p.path)
	stable := !strings.Contains(version, "alpha") && !strings.Contains(version, "beta")
	for name, t := range p.types {
		// Binding is the one resource that has no generated client.
		served := hasMarker(t.comments, "+genclient") && !hasMarker(t.comments, "+genclient:noVerbs") || p.qualify(name) == "core/v1.Binding"
		if !served || !stable && p.removed[name] <= oldestRelease {
			continue
		}
		definition := g.named(p, name)
		scope, status := "namespaced", "-"
		if hasMarker(t.comments, "+genclient:nonNamespaced") {
			scope = "cluster"
		}
		if g.definitions[definition]["status"] != "" && !hasMarker(t.comments, "+genclient:noStatus") && !hasMarker(t.comments, "+genclient:onlyVerbs=create") {
			status = "status"
		}
		lines = append(lines, fmt.Sprintln(path.Join(p.group, version), name, plural(name), scope, status, definition))
	}
	return lines
}

func plural(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"):
		return name + "es"
	case strings.HasSuffix(name, "y"):
		return name[:len(name)-1] + "ies"
	}
	return name + "s"
}

// leaf returns the notation of Go's own types and those that encode themselves.
func leaf(name string) string {
	switch name {
	case "string", "Duration":
		return "string"
	case "bool":
		return "boolean"
	case "int32", "int64":
		return "integer:" + name
	case "float64":
		return "number"
	case "Time", "MicroTime":
		return "string:date-time"
	case "Quantity":
		return "quantity"
	case "IntOrString":
		return "int-or-string"
	case "RawExtension", "FieldsV1", "JSON", "JSONSchemaPropsOrArray", "JSONSchemaPropsOrBool", "JSONSchemaPropsOrStringArray":
		return "any"
	}
	return ""
}

func (g *generator) named(p *goPackage, name string) string {
	if notation := leaf(name); notation != "" {
		return notation
	}
	t, ok := p.types[name]
	if !ok {
		g.failf("%s has no type %s", p.path, name)
		return ""
	}
	if values := p.constants[name]; len(values) > 0 && (hasMarker(t.comments, "+enum") || hasMarker(t.comments, "+k8s:enum")) {
		return "=" + strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), "|")
	}
	fields, ok := t.expr.(*ast.StructType)
	if !ok {
		return g.notation(p, t.file, t.expr)
	}
	definition := p.qualify(name)
	if g.definitions[definition] == nil {
		g.definitions[definition] = map[string]string{}
		for _, field := range fields.Fields.List {
			g.field(g.definitions[definition], p, t.file, field)
		}
	}
	return definition
}

func (g *generator) field(into map[string]string, p *goPackage, file *ast.File, field *ast.Field) {
	var tag string
	if field.Tag != nil {
		tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json")
	}
	name, options, _ := strings.Cut(tag, ",")
	switch {
	case name == "" && len(field.Names) == 0:
		for key, notation := range g.definitions[g.notation(p, file, field.Type)] {
			into[key] = notation
		}
	case name == "":
		g.failf("%s: field %s has no JSON name", p.path, field.Names[0])
	case name != "-":
		into[name] = g.notation(p, file, field.Type)
		if doc := field.Doc.Text(); hasMarker(doc, "+required") || !hasMarker(doc, "+optional") && !strings.Contains(options, "omit") {
			into[name] += "!"
		}
	}
}

func (g *generator) notation(p *goPackage, file *ast.File, expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.Ident:
		return g.named(p, e.Name)
	case *ast.SelectorExpr:
		return g.named(g.load(imported(file, fmt.Sprint(e.X))), e.Sel.Name)
	case *ast.StarExpr:
		return g.notation(p, file, e.X)
	case *ast.MapType:
		return "{}" + g.notation(p, file, e.Value)
	case *ast.ArrayType:
		if fmt.Sprint(e.Elt) == "byte" {
			return "string:byte"
		}
		return "[]" + g.notation(p, file, e.Elt)
	}
	g.failf("%s: cannot describe a %T", p.path, expr)
	return ""
}
