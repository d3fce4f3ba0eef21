package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

// layers is the order of docs/architecture.md. A package imports from its own layer and those
// after it, and belongs to the layer of the longest directory here that holds it.
var layers = [][]string{
	{"cmd", "examples", "plugins/generate"},
	{"apps/launcher"},
	{"apps/*"}, // The front ends and commands.
	{"apps", "apps/conversation", "apps/manage"},
	{"ctxsvc/bridge", "ctxsvc/mcp"},
	{"ctxsvc/longwork"},
	{"ctxsvc/workspace"},
	{"ctxsvc/person"},
	{"ctxsvc/core"},
	{"ctxsvc/host"},
	{"plugins-src", "plugins", "."},
	{"ctxsvc/wire"},
	{"runtime"},
	{"internal"},
}

// layerOf returns an index of layers, or -1.
func layerOf(dir string) int {
	for ancestor := dir; ; ancestor = path.Dir(ancestor) {
		for _, name := range []string{ancestor, path.Dir(ancestor) + "/*"} {
			if at := slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, name) }); at >= 0 {
				return at
			}
		}
		if path.Dir(ancestor) == "." {
			return -1
		}
	}
}

// isProvider reports whether dir is below a service's folder, ctxsvc/GROUP/SERVICE, and has a
// plugin. The tools and policies there count too.
func isProvider(dir string, hasPlugins map[string]bool) bool {
	return within(dir, "ctxsvc") && strings.Count(dir, "/") > 2 && hasPlugins[dir]
}

// forbidden says why the package in dir may not import another, or returns "".
func forbidden(dir, imported string, hasPlugins map[string]bool) string {
	target, ours := strings.CutPrefix(imported, module)
	if imported+"/" == module {
		target, ours = ".", true
	}
	standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
	inGuests := []string{"plugins-src", "ctxsvc/wire", "runtime/abi", "runtime/fault", "internal/longjson"}
	definitions := []string{"ctxsvc/core/llm", "ctxsvc/core/session", "ctxsvc/core/agent", "ctxsvc/core/tools"}
	earlier := definitions[:max(0, slices.Index(definitions, dir))]
	switch {
	case layerOf(dir) < 0:
		return "the importer is in no layer"
	case dir == "runtime/cordis" && !standard:
		return "the context uses the standard library only"
	case within(dir, inGuests...) && (imported == "net/http" || !standard && !within(target, inGuests...)):
		return "a guest imports only the SDK and wire"
	case !ours:
		return ""
	case layerOf(target) < layerOf(dir):
		return "imports point down the layers"
	case slices.Contains(definitions, dir) && within(target, "ctxsvc/core") && !slices.Contains(earlier, target):
		return "the definitions of the core import in the order llm, session, agent, tools"
	case isProvider(target, hasPlugins) && dir != "apps/launcher":
		return "a consumer imports a definition, never a provider; only the launcher lists those"
	}
	return ""
}

func findPlugins(t *testing.T) map[string]bool {
	hasPlugins := map[string]bool{}
	eachSource(t, func(dir string, file *ast.File) {
		isPlugin := func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"`+module+`runtime/plugin"` }
		hasPlugins[dir] = hasPlugins[dir] || slices.ContainsFunc(file.Imports, isPlugin)
	})
	return hasPlugins
}

func TestImportsPointOneWay(t *testing.T) {
	hasPlugins := findPlugins(t)
	eachSource(t, func(dir string, file *ast.File) {
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if why := forbidden(dir, imported, hasPlugins); why != "" {
				t.Errorf("%s imports %s: %s", dir, imported, why)
			}
		}
	})
}

func TestImportsTheWrongWayAreFound(t *testing.T) {
	hasPlugins := findPlugins(t)
	for dir, target := range map[string]string{
		"apps/web":                     "apps/launcher",
		"apps/conversation/transcript": "apps/web",
		"ctxsvc/mcp":                   "apps",
		"ctxsvc/longwork/goal":         "ctxsvc/bridge",
		"ctxsvc/workspace/fs":          "ctxsvc/longwork/goal",
		"ctxsvc/person/plan":           "ctxsvc/workspace/fs",
		"ctxsvc/core/title":            "ctxsvc/person/todo",
		"ctxsvc/host/settings":         "ctxsvc/core/llm",
		"ctxsvc/wire":                  "ctxsvc/host/launch",
		"runtime/loader":               "ctxsvc/wire",
		"ctxsvc/core/llm":              "ctxsvc/core/session",
		"ctxsvc/ungrouped":             "runtime/cordis",
		"apps/cli/sessioncli":          "ctxsvc/core/session/jsonl",
		"ctxsvc/workspace/fs/fstool":   "ctxsvc/workspace/fs/fslocal",
	} {
		assert.NotEmpty(t, forbidden(dir, module+target, hasPlugins), "%s imports %s", dir, target)
	}
}

// They would add to the size and the start of every dsh, so only dsh-cluster has them.
func TestDshLinksNeitherTemporalNorGRPC(t *testing.T) {
	linked := func(program string) string {
		packages, err := exec.Command("go", "list", "-deps", module+program).Output()
		require.NoError(t, err)
		return string(packages)
	}
	standard, cluster := linked("cmd/dsh"), linked("cmd/dsh-cluster")
	for _, library := range []string{"go.temporal.io/", "google.golang.org/grpc"} {
		assert.False(t, strings.Contains(standard, library), "dsh links %s", library)
		assert.True(t, strings.Contains(cluster, library), "dsh-cluster no longer links %s", library)
	}
}
