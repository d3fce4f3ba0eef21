package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Two runtimes must be able to live in one process, so a package variable keeps the value of
// its declaration. Guests are exempt: each is a program of its own.
func TestNoPackageState(t *testing.T) {
	positions := token.NewFileSet()
	packages := map[string][]*ast.File{}
	parseSources(t, positions, func(dir string, file *ast.File) {
		if !within(dir, "plugins-src", "examples") {
			packages[dir] = append(packages[dir], file)
		}
	})
	require.NotEmpty(t, packages)
	for _, files := range packages {
		for _, finding := range packageState(positions, files) {
			t.Error(finding)
		}
	}
}

func TestPackageStateIsToldFromTables(t *testing.T) {
	const table = "var v = map[string][]int{}\n"
	for source, mutable := range map[string]bool{
		table + `func f() int { return v["a"][0] }`:         false,
		table + `func f() { v := 1; v++ }`:                  false,
		`var v = regexp.MustCompile(""); var _ = v.Find`:    false,
		`var v = sync.OnceValue(func() int { return 1 })`:   false,
		table + `func f() { v = nil }`:                      true,
		table + `func f() { v["a"][0]++ }`:                  true,
		table + `func f() { delete(v, "a") }`:               true,
		table + `func f() { slices.Sort(v["a"][1:]) }`:      true,
		table + `func f() any { return &v }`:                true,
		`var v = newCache(); func f() { v.items.Store(1) }`: true,
		`var v = &sync.Pool{}`:                              true,
		`var v = make(chan int)`:                            true,
		`var v int`:                                         true,
		`func f() { other.Table[0] = 1 }`:                   true,
		`func init() {}`:                                    true,
	} {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "p.go", "package p\nimport \""+module+"other\"\n"+source, 0)
		require.NoError(t, err)
		assert.Equal(t, mutable, packageState(positions, []*ast.File{file}) != nil, source)
	}
}

var (
	statefulValue    = regexp.MustCompile(`^(&|new\()?(sync\.(Map|Pool|Once|(RW)?Mutex)\b|atomic\.|make\(chan )`)
	mutatingFunction = regexp.MustCompile(`^(append|clear|copy|delete|maps\.(Copy|Insert|DeleteFunc)|sort\.(Slice|Strings|Ints)|` +
		`slices\.(Sort|SortStable|Reverse|Insert|Delete|Compact|Replace)(Func)?)$`)
	mutatingMethod = regexp.MustCompile(`^(Clear|CompareAndSwap|Delete|Do|LoadOrStore|Lock|Put|Reset|Set|Store|Swap|Write)$`)
)

// packageState lists the places where a package has an init function or may change a package
// variable. It does not follow a map or pointer through another variable or a call.
func packageState(positions *token.FileSet, files []*ast.File) (findings []string) {
	// Only names have to be resolved, which needs no imported package.
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	checker := types.Config{Error: func(error) {}}
	checked, _ := checker.Check("p", positions, files, info)
	report := func(node ast.Node, what string) {
		findings = append(findings, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), what))
	}
	for _, file := range files {
		for _, declaration := range file.Decls {
			if why := statefulDeclaration(declaration); why != "" {
				report(declaration, why)
			}
		}
		for node := range ast.Preorder(file) {
			for _, target := range changedBy(node) {
				if isPackageVariable(info, checked, target) {
					report(target, "this may change "+types.ExprString(target)+", which belongs to a package")
				}
			}
		}
	}
	return findings
}

func statefulDeclaration(declaration ast.Decl) string {
	if function, ok := declaration.(*ast.FuncDecl); ok {
		if function.Recv == nil && function.Name.Name == "init" {
			return "there may be no init function"
		}
		return ""
	}
	group := declaration.(*ast.GenDecl)
	if group.Tok != token.VAR || isEmbedded(group.Doc) {
		return ""
	}
	isStateful := func(value ast.Expr) bool { return statefulValue.MatchString(types.ExprString(value)) }
	for _, spec := range group.Specs {
		variable := spec.(*ast.ValueSpec)
		if name := variable.Names[0].Name; name == "_" || isEmbedded(variable.Doc) {
			continue
		} else if variable.Values == nil || slices.ContainsFunc(variable.Values, isStateful) {
			return name + " is of use only if it changes"
		}
	}
	return ""
}

// changedBy returns what a statement or expression may write to.
func changedBy(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.AssignStmt:
		return node.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{node.X}
	case *ast.RangeStmt:
		return []ast.Expr{node.Key, node.Value}
	case *ast.UnaryExpr:
		if node.Op == token.AND {
			return []ast.Expr{node.X}
		}
	case *ast.CallExpr:
		if mutatingFunction.MatchString(types.ExprString(node.Fun)) {
			return node.Args[:1]
		}
		if method, ok := node.Fun.(*ast.SelectorExpr); ok && mutatingMethod.MatchString(method.Sel.Name) {
			return []ast.Expr{method.X}
		}
	}
	return nil
}

// isPackageVariable reports whether target is, or is part of, a variable of this package or of
// another of ours.
func isPackageVariable(info *types.Info, checked *types.Package, target ast.Expr) bool {
	switch target := target.(type) {
	case *ast.Ident:
		variable, ok := info.Uses[target].(*types.Var)
		return ok && variable.Parent() == checked.Scope()
	case *ast.SelectorExpr:
		qualifier, _ := target.X.(*ast.Ident)
		if imported, ok := info.Uses[qualifier].(*types.PkgName); ok {
			return strings.HasPrefix(imported.Imported().Path(), module)
		}
		return isPackageVariable(info, checked, target.X)
	case *ast.IndexExpr:
		return isPackageVariable(info, checked, target.X)
	case *ast.SliceExpr:
		return isPackageVariable(info, checked, target.X)
	case *ast.StarExpr:
		return isPackageVariable(info, checked, target.X)
	case *ast.ParenExpr:
		return isPackageVariable(info, checked, target.X)
	}
	return false
}

func isEmbedded(doc *ast.CommentGroup) bool {
	isDirective := func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:embed") }
	return doc != nil && slices.ContainsFunc(doc.List, isDirective)
}
