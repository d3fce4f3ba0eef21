package saved_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/saved"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func read(t *testing.T, source string) (saved.Workflow, error) {
	decoded, err := text.Read(strings.NewReader(source))
	require.NoError(t, err)
	return saved.Parse("audit.js", decoded)
}

func TestMetaIsReadAsData(t *testing.T) {
	source := "// 审计\n/* a * note */\nexport const meta = {\n  'description': `a } brace`, // why\n  phases: [{ title: \"四\" },],\n}\nreturn 1\n"
	for _, source := range []string{source, "\uFEFF" + strings.ReplaceAll(source, "\n", "\r\n"), strings.Replace(source, " const meta = ", "\u00a0const\u00a0meta = /* data */ ", 1)} {
		w, err := read(t, source)
		require.NoError(t, err)
		assert.JSONEq(t, `{"name":"audit","description":"a } brace","phases":[{"title":"四"}]}`, string(w.Meta))
		assert.Equal(t, "\n\n\n\n\n\nreturn 1\n", w.Script)
	}
	for _, meta := range []string{"{ name: f() }", "{ name: `${1}` }", "{ ...other }", "{ get name() { return 'x' } }", "{ ['name']: 'x' }", "load({})", "{ name: 'x'", "", "{ a: " + strings.Repeat("[", 1<<20) + "}"} {
		_, err := read(t, "export const meta = "+meta)
		assert.ErrorIs(t, err, workflow.MetaInvalid, "%.40s", meta)
	}
}

func TestTheNearestWorkflowWins(t *testing.T) {
	root, home := t.TempDir(), t.TempDir()
	project := filepath.Join(root, ".dsh", "workflows")
	for path, source := range map[string]string{
		root + "/.git/HEAD": "", project + "/a.js": "project", home + "/workflows/a.js": "home", home + "/workflows/change-files.js": "home", home + "/secret.js": "secret",
	} {
		dshtest.WriteFile(t, path, source)
	}
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Plugins: []plugin.Definition{fslocal.Plugin()}})
	library := saved.Library{World: world.Of(tree.Context, nil), Cwd: filepath.Join(root, "src")}
	for name, want := range map[string]string{"a": "project", "change-files": "home"} {
		w, err := library.Find(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, want, w.Script)
	}
	assert.Len(t, library.List(t.Context()), 3)

	require.NoError(t, os.Symlink(home+"/secret.js", project+"/link.js"))
	for _, name := range []string{"link", "../secret", ""} {
		_, err := library.Find(t.Context(), name)
		assert.Error(t, err, name)
	}
}
