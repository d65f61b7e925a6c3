package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

type generator struct {
	// modules holds the folder of each k8s.io module.
	modules     map[string]string
	packages    map[string]*goPackage
	definitions map[string]map[string]string
	err         error
}

// goPackage is what the source of one API group and version declares.
type goPackage struct {
	path  string
	group string
	types map[string]goType
	// removed holds the minor release that stops serving an alpha or beta kind.
	removed map[string]int
	// constants holds the string constants of each type.
	constants map[string][]string
}

type goType struct {
	expr ast.Expr
	file *ast.File
	// comments is all that stands between the previous declaration and this one.
	comments string
}

func (g *generator) failf(format string, args ...any) {
	g.err = errors.Join(g.err, fmt.Errorf(format, args...))
}

// qualify names a type of the package: apps/v1.Deployment.
func (p *goPackage) qualify(name string) string {
	return path.Base(path.Dir(p.path)) + "/" + path.Base(p.path) + "." + name
}

func (g *generator) load(importPath string) *goPackage {
	if p := g.packages[importPath]; p != nil {
		return p
	}
	p := &goPackage{path: importPath, types: map[string]goType{}, removed: map[string]int{}, constants: map[string][]string{}}
	g.packages[importPath] = p
	module, folder, _ := strings.Cut(strings.TrimPrefix(importPath, "k8s.io/"), "/")
	names, err := filepath.Glob(filepath.Join(g.modules[module], folder, "*.go"))
	if err != nil || len(names) == 0 {
		g.failf("no source for %s", importPath)
	}
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".pb.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			g.failf("%w", err)
			continue
		}
		p.read(file)
	}
	return p
}

func (p *goPackage) read(file *ast.File) {
	previous := file.Package
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			if d.Name.Name == "APILifecycleRemoved" {
				kind := d.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name
				p.removed[kind], _ = strconv.Atoi(d.Body.List[0].(*ast.ReturnStmt).Results[1].(*ast.BasicLit).Value)
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				switch s := spec.(type) {
				case *ast.TypeSpec:
					p.types[s.Name.Name] = goType{s.Type, file, commentsBetween(file, previous, s.Pos())}
				case *ast.ValueSpec:
					p.readValue(s)
				}
			}
		}
		previous = decl.End()
	}
}

func (p *goPackage) readValue(s *ast.ValueSpec) {
	if len(s.Values) != 1 {
		return
	}
	value, typ := s.Values[0], s.Type
	if conversion, ok := value.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
		value, typ = conversion.Args[0], conversion.Fun
	}
	literal, ok := value.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return
	}
	text := strings.Trim(literal.Value, "\"`")
	if s.Names[0].Name == "GroupName" {
		p.group = text
	} else if name, ok := typ.(*ast.Ident); ok && text != "" {
		p.constants[name.Name] = append(p.constants[name.Name], text)
	}
}

func commentsBetween(file *ast.File, from, to token.Pos) string {
	var text strings.Builder
	for _, group := range file.Comments {
		if from < group.Pos() && group.Pos() < to {
			text.WriteString(group.Text())
		}
	}
	return text.String()
}

// hasMarker reports whether a line of comments is a marker such as +optional.
func hasMarker(comments, marker string) bool {
	return strings.Contains("\n"+comments, "\n"+marker+"\n")
}

// imported returns the path of the package that a file knows by name.
func imported(file *ast.File, name string) string {
	for _, spec := range file.Imports {
		importPath := strings.Trim(spec.Path.Value, `"`)
		if spec.Name != nil && spec.Name.Name == name || spec.Name == nil && path.Base(importPath) == name {
			return importPath
		}
	}
	return ""
}
