package lsp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/dshtest"
)

// bootRepository starts in a repository that has one file and ignores some others.
func bootRepository(t *testing.T, program, file, content string) project {
	need(t, program)
	t.Parallel()
	return boot(t, dshtest.Options{Patch: patient}, map[string]string{
		".git/HEAD":  "ref: refs/heads/main\n",
		".gitignore": "*.pb.go\ngen/\n.venv\nnode_modules\n",
		"go.mod":     "module example.com/m\n\ngo 1.22\n",
		file:         content,
	})
}

func (p project) run(command string) { shelltest.Bash(p.t, p.Tree, p.a, command) }

func TestGeneratedFilesThatGitIgnoresAreFollowed(t *testing.T) {
	p := bootRepository(t, "gopls", "a.go", "package m\n\n// imports\n\nvar A = 1\n")
	assert.Empty(t, p.edit("a.go", "= 1", "= 2"))
	p.run(`mkdir -p gen/api; echo 'package m; const B = 1' >b.pb.go; echo 'package api; const C = 1' >gen/api/c.go`)
	assert.Empty(t, p.edit("a.go", "// imports\n\nvar A = 2", "import \"example.com/m/gen/api\"\n\nvar A = B + api.C"))
	p.run(`echo 'const D = 1' >>b.pb.go; echo 'package api; const E = 1' >gen/api/e.go`)
	assert.Empty(t, p.edit("a.go", "B +", "B + D + api.E +"))
	assert.Contains(t, p.edit("a.go", "B +", "F +"), "undefined: F")
}

func TestPackagesInstalledForPythonAreFollowed(t *testing.T) {
	p := bootRepository(t, "pyright-langserver", "a.py", "a = 1\n")
	const install = `into=$(echo .venv/lib/*/site-packages)/$name; mkdir $into; echo 'b = 1' >$into/__init__.py`
	assert.Empty(t, p.edit("a.py", "a = 1", "a = 2"))
	p.run(`python3 -m venv --without-pip .venv; echo '*' >.venv/.gitignore; name=first; ` + install)
	assert.Empty(t, p.edit("a.py", "a =", "import first\na ="))
	p.run("name=second; " + install)
	assert.Empty(t, p.edit("a.py", "a =", "import second\na ="))
	assert.Contains(t, p.edit("a.py", "a =", "import third\na ="), `"third" could not be resolved`)
}

func TestPackagesInstalledForNodeAreFollowed(t *testing.T) {
	p := bootRepository(t, "typescript-language-server", "a.ts", "export const a = 1\n")
	const install = `into=node_modules/@scope/$name; mkdir -p $into; echo 'export const b: number' >$into/index.d.ts`
	for _, name := range []string{"first", "second"} {
		line := "import * as " + name + " from '@scope/" + name + "'\n"
		assert.Contains(t, p.edit("a.ts", "export const", line+"export const"), "Cannot find module")
		p.run("name=" + name + "; " + install)
		assert.Empty(t, p.edit("a.ts", line, line+"export * as "+name+"s from '@scope/"+name+"'\n"))
	}
}
