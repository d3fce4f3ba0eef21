package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

const module = "github.com/dsh-go/dsh/"

// eachSource visits the files that are part of the product, by their directory.
func eachSource(t *testing.T, visit func(dir string, file *ast.File)) {
	parseSources(t, token.NewFileSet(), visit)
}

func parseSources(t *testing.T, positions *token.FileSet, visit func(dir string, file *ast.File)) {
	root := os.DirFS(dshtest.Root(t))
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		forTests := entry.Name() == "testdata" || entry.Name() == "node_modules" || strings.HasSuffix(entry.Name(), "test")
		if entry.IsDir() && (forTests || name != "." && entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(positions, name, source, parser.ParseComments)
		visit(path.Dir(name), file)
		return err
	}))
}

func within(dir string, tops ...string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return dir == top || strings.HasPrefix(dir, top+"/") })
}

// forbidden says why the package in dir may not import another, or returns "".
func forbidden(dir, imported string, hasPlugins map[string]bool) string {
	target, ours := strings.CutPrefix(imported, module)
	standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
	inGuests := []string{"plugins-src", "ctxsvc/wire", "runtime/abi", "runtime/fault"}
	rank := func(dir string, order ...string) int {
		return slices.IndexFunc(order, func(top string) bool { return within(dir, top) })
	}
	layers := []string{"internal", "runtime", "ctxsvc", "apps", "cmd"}
	definitions := []string{"ctxsvc/wire", "ctxsvc/core/llm", "ctxsvc/core/session", "ctxsvc/core/agent", "ctxsvc/core/tools"}
	switch parts := strings.Split(target, "/"); {
	case dir == "runtime/cordis" && !standard:
		return "the context uses the standard library only"
	case within(dir, inGuests...) && (imported == "net/http" || !standard && !within(target, inGuests...)):
		return "a guest imports only the SDK and wire"
	case !ours || rank(dir, layers...) < 0:
	case rank(target, layers...) > rank(dir, layers...):
		return "imports point from cmd to apps to ctxsvc to runtime"
	case slices.Contains(definitions, dir) && parts[0] == "ctxsvc" && !slices.Contains(definitions[:slices.Index(definitions, dir)], target):
		return "definitions import in the order wire, llm, session, agent, tools"
	case parts[0] == "ctxsvc" && len(parts) > 3 && !within(dir, "cmd", path.Join(parts[:3]...)) && hasPlugins[target]:
		// The meter is its own definition, and the JSONL store's codec is the export format.
		if !within(dir, "apps") || !within(target, "ctxsvc/core/compaction/meter", "ctxsvc/core/session/jsonl") {
			return "a consumer imports a definition, never a provider"
		}
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	hasPlugins := map[string]bool{}
	eachSource(t, func(dir string, file *ast.File) {
		isPlugin := func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"`+module+`runtime/plugin"` }
		hasPlugins[dir] = hasPlugins[dir] || slices.ContainsFunc(file.Imports, isPlugin)
	})
	require.NotEmpty(t, forbidden("runtime/loader", module+"ctxsvc/core/agent", hasPlugins))
	require.NotEmpty(t, forbidden("ctxsvc/longwork/goal", module+"ctxsvc/core/session/sqlite", hasPlugins))
	eachSource(t, func(dir string, file *ast.File) {
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if why := forbidden(dir, imported, hasPlugins); why != "" {
				t.Errorf("%s imports %s: %s", dir, imported, why)
			}
		}
	})
}
