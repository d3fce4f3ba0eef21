package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// constant is an exported string constant that has a type.
type constant struct {
	name, value, comment string
	kind                 string // its type, as it is written
	at                   token.Position
}

// constantsIn returns the constants of the package in dir, sorted by value.
func constantsIn(dir string) (found []constant, _ error) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
				found = append(found, constantsOf(group, positions)...)
			}
		}
	}
	slices.SortFunc(found, func(a, b constant) int { return strings.Compare(a.value, b.value) })
	return found, nil
}

func constantsOf(group *ast.GenDecl, positions *token.FileSet) (found []constant) {
	for _, spec := range group.Specs {
		spec := spec.(*ast.ValueSpec)
		if spec.Type == nil || len(spec.Values) != 1 || !spec.Names[0].IsExported() {
			continue
		}
		value, err := strconv.Unquote(types.ExprString(spec.Values[0]))
		if err != nil {
			continue
		}
		comment := spec.Doc
		if !group.Lparen.IsValid() {
			comment = group.Doc
		}
		found = append(found, constant{
			name: spec.Names[0].Name, value: value, comment: comment.Text(),
			kind: types.ExprString(spec.Type), at: positions.Position(spec.Pos()),
		})
	}
	return found
}

// prose rewords a Go comment for any language: it drops the constant's name, and links become wire names.
func prose(c constant, comment string, siblings []constant) string {
	doc := strings.Join(strings.Fields(comment), " ")
	doc = strings.TrimPrefix(strings.TrimPrefix(doc, c.name+" "), "is ")
	doc = regexp.MustCompile(`\[[\w.]+\]`).ReplaceAllStringFunc(doc, func(link string) string {
		name := strings.Trim(link, "[]")
		if at := slices.IndexFunc(siblings, func(s constant) bool { return s.name == name }); at >= 0 {
			name = siblings[at].value
		}
		return "`" + name + "`"
	})
	if doc == "" {
		return ""
	}
	return strings.ToUpper(doc[:1]) + doc[1:]
}
