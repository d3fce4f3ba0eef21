package lsp_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/lsp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/caches"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	serveIfStandIn()
	os.Exit(m.Run())
}

// patient keeps a busy machine from passing for a slow server.
const patient = "- {id: lsp, config: {editWaitMs: 100000, timeoutMs: 100000}}\n"

type args = map[string]any

// project is an agent in a workspace whose path has a space.
type project struct {
	*dshtest.Tree
	t testing.TB
	a *agent.Agent
}

func boot(t testing.TB, options dshtest.Options, files map[string]string) project {
	options.Cwd = filepath.Join(t.TempDir(), "my project")
	require.NoError(t, os.Mkdir(options.Cwd, 0o755))
	for name, content := range files {
		dshtest.WriteFile(t, filepath.Join(options.Cwd, name), content)
	}
	options.Plugins = append(options.Plugins,
		lsp.Plugin(), fslocal.Plugin(), fstool.Plugin(), caches.Plugin())
	tree := shelltest.Boot(t, options)
	return project{tree, t, tree.Agent()}
}

func (p project) must(tool string, a args) string {
	p.t.Helper()
	result := p.Call(p.a, tool, string(jsonx.Must(a)))
	require.NoError(p.t, result.Err)
	return result.Text
}

func (p project) query(operation, file string, line, character int) tools.Result {
	a := args{"operation": operation, "file_path": file, "line": line, "character": character}
	return p.Call(p.a, "lsp", string(jsonx.Must(a)))
}

// edit returns what follows the tool's own confirmation.
func (p project) edit(file, old, replacement string) string {
	p.t.Helper()
	_, more, _ := strings.Cut(p.must("edit", args{"file_path": file, "old_string": old, "new_string": replacement}), "\n\n")
	return more
}

func need(t testing.TB, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("DSH_TEST_LSP") != "1" {
		t.Skipf("install %s; DSH_TEST_LSP=1 insists", program)
	}
}

func goFiles() map[string]string {
	return map[string]string{
		"go.mod": "module example.com/m\n\ngo 1.22\n",
		"a b.go": "\uFEFFpackage m\r\n\r\n// Shape has an area.\r\ntype Shape interface{ Area() int }\r\n\r\n" +
			"type Square struct{}\r\n\r\nfunc (Square) Area() int { return Side() }\r\n\r\nfunc Side() int { return 2 }\r\n",
		"use/use.go": "package use\n\nimport \"example.com/m\"\n\nvar Name, Size = \"😀😀\", m.Side()\n\nvar Old int = \"old\"\n",
	}
}

const heading = "New errors after this change:\n"

func TestGopls(t *testing.T) {
	need(t, "gopls")
	t.Parallel()
	for backend, mode := range map[string]sandbox.Mode{"bubblewrap": sandbox.ReadOnly, "landlock": sandbox.WorkspaceWrite} {
		t.Run(backend, func(t *testing.T) {
			shelltest.NeedBackend(t, backend)
			t.Parallel()
			p := boot(t, dshtest.Options{Patch: patient + "- {id: sandbox-local, config: {backend: " + backend + "}}"}, goFiles())
			require.NoError(t, sandbox.ModeSet.Append(p.a.Session(), sandbox.ModeChange{Mode: mode}))
			// Each emoji counts twice.
			assert.Equal(t, "a b.go:10:6", p.query("goToDefinition", "use/use.go", 5, 28).Text)
			assert.Equal(t, "a b.go:8:35\na b.go:10:6\nuse/use.go:5:28", p.query("findReferences", "a b.go", 10, 6).Text)
			assert.Equal(t, "a b.go:6:6", p.query("goToImplementation", "a b.go", 4, 6).Text)
			assert.Contains(t, p.query("hover", "a b.go", 4, 6).Text, "Shape has an area.")
			assert.Equal(t, "No results.", p.query("goToDefinition", "a b.go", 2, 1).Text)
			assert.JSONEq(t, `{"kind":"hover","hover":null}`, string(jsonx.Must(p.query("hover", "a b.go", 2, 1).Value)))
			if mode == sandbox.ReadOnly {
				return
			}
			assert.Empty(t, p.edit("use/use.go", "var Name", "// The old error moves.\nvar Name"))
			shelltest.Bash(t, p.Tree, p.a, `mkdir more; printf 'package more\nimport "example.com/m"\nvar N = m.Side()\n' >more/m.go`)
			assert.Equal(t, heading+"a b.go:8:35: undefined: Side\nmore/m.go:3:11: undefined: m.Side\nuse/use.go:6:28: undefined: m.Side",
				p.edit("a b.go", "func Side", "func Edge"))
			assert.Empty(t, p.edit("a b.go", "func Edge", "func Side"))
			assert.Contains(t, p.must("write", args{"file_path": "new.go", "content": "package m\n\nvar X = missing\n"}),
				heading+"new.go:3:9: undefined: missing")
			shelltest.Bash(t, p.Tree, p.a, "rm -r use")
			assert.Equal(t, "a b.go:8:35\na b.go:10:6\nmore/m.go:3:11", p.query("findReferences", "a b.go", 10, 6).Text)
		})
	}
}

func TestPyright(t *testing.T) {
	need(t, "pyright-langserver")
	t.Parallel()
	p := boot(t, dshtest.Options{Patch: patient}, map[string]string{
		"shapes.py": "def side() -> int:\r\n    return 2\r\n\r\nold: int = 'old'\r\n",
		"use it.py": "from shapes import side\nname, size = '😀😀', side()\n",
	})
	assert.Equal(t, "shapes.py:1:5\nuse it.py:1:20\nuse it.py:2:22", p.query("findReferences", "shapes.py", 1, 5).Text)
	assert.Equal(t, "shapes.py:1:5", p.query("goToDefinition", "use it.py", 2, 22).Text)
	assert.Contains(t, p.query("hover", "use it.py", 2, 22).Text, "def side() -> int")
	assert.ErrorIs(t, p.query("goToImplementation", "shapes.py", 1, 5).Err, lsp.UnsupportedOperation)

	assert.Empty(t, p.edit("shapes.py", "def side", "# The old error moves.\ndef side"))
	assert.Regexp(t, "^"+heading+`use it.py:2:22: Argument missing[^\n]*$`, p.edit("shapes.py", "side()", "side(n: int)"))
	shelltest.Bash(t, p.Tree, p.a, "echo 'made = 1' >made.py")
	assert.Empty(t, p.edit("use it.py", "name, size", "from made import made\nname, size"))
	shelltest.Bash(t, p.Tree, p.a, "echo 'from made import made' >later.py")
	assert.Equal(t, "later.py:1:18\nmade.py:1:1\nuse it.py:2:18", p.query("findReferences", "made.py", 1, 1).Text)
}

func TestTypeScript(t *testing.T) {
	if _, err := exec.LookPath("typescript-language-server"); err != nil {
		t.Skip("install typescript-language-server and typescript")
	}
	t.Parallel()
	p := boot(t, dshtest.Options{Patch: patient}, map[string]string{
		"tsconfig.json": `{"compilerOptions": {"strict": true, "lib": ["es5"]}}`,
		"side.ts":       "export function side() { return 2 }\r\nconst old: number = 'old'\r\n",
		"use it.ts":     "import { side } from './side'\nexport const all = ['😀', side()]\n",
	})
	assert.Empty(t, p.edit("side.ts", "export", "// The old error moves.\nexport"))
	assert.Equal(t, "side.ts:2:17\nuse it.ts:1:10\nuse it.ts:2:27", p.query("findReferences", "use it.ts", 2, 27).Text)
	assert.Equal(t, heading+"use it.ts:2:27: Expected 1 arguments, but got 0.", p.edit("side.ts", "side()", "side(n: number)"))
}

func BenchmarkEdit(b *testing.B) {
	need(b, "gopls")
	for _, diagnostics := range []bool{false, true} {
		b.Run(fmt.Sprint("diagnostics=", diagnostics), func(b *testing.B) {
			patch := fmt.Sprintf("- {id: lsp, config: {editWaitMs: 100000, diagnostics: %t}}", diagnostics)
			p := boot(b, dshtest.Options{Patch: patch}, goFiles())
			p.edit("a b.go", "return 2", "return 0+2")
			for b.Loop() {
				p.edit("a b.go", "return 0+", "return 0+0+")
			}
		})
	}
}
