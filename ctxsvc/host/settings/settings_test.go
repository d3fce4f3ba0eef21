package settings_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Name   string         `json:"name,omitzero"`
	Size   int            `json:"size,omitzero" min:"1"`
	Tags   []string       `json:"tags,omitzero"`
	Limits map[string]int `json:"limits,omitzero"`
}

type fixture struct {
	*dshtest.Tree
	*settings.Service
	t       *testing.T
	path    string
	current func() (config, error)
	updates atomic.Int32
}

func tryBoot(t *testing.T, content string) (f *fixture, err error) {
	home := t.TempDir()
	f = &fixture{t: t, path: filepath.Join(home, "settings.yaml")}
	if content != "" {
		f.save(content)
	}
	demo := plugin.Define("demo", config{Name: "default", Size: 1}, func(c *cordis.Context, row config) error {
		f.current = settings.Bind(c, "demo", row)
		return settings.Updated.On(c, func(string) error { f.updates.Add(1); return nil })
	})
	f.Tree, err = dshtest.TryBoot(t, dshtest.Options{Home: home, Plugins: []plugin.Definition{settings.Plugin(), demo},
		Patch: "- {id: demo, config: {size: 2, tags: [a, b], limits: {x: 1}}}\n"})
	f.Service, _ = settings.Key.Get(f.Context)
	return f, err
}

func boot(t *testing.T, content string) *fixture {
	f, err := tryBoot(t, content)
	require.NoError(t, err)
	return f
}

// save writes by rename, as editors do.
func (f *fixture) save(content string) {
	require.NoError(f.t, os.WriteFile(f.path+"~", []byte(content), 0o644))
	require.NoError(f.t, os.Rename(f.path+"~", f.path))
}

func (f *fixture) text() string {
	content, err := os.ReadFile(f.path)
	require.NoError(f.t, err)
	return string(content)
}

func (f *fixture) get() config {
	current, err := f.current()
	assert.NoError(f.t, err)
	return current
}

func TestSectionIsLaidOverTheRow(t *testing.T) {
	clean := "# mine\ndemo:\n  tags: [文]\n\n  limits: {y: 2}\nunknown: 1\n"
	for _, content := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		assert.Equal(t, config{"default", 2, []string{"文"}, map[string]int{"x": 1, "y": 2}}, boot(t, content).get())
	}
}

func TestNothingSetLeavesTheRow(t *testing.T) {
	row := config{"default", 2, []string{"a", "b"}, map[string]int{"x": 1}}
	for _, content := range []string{"", "# nothing\n", "---\n", "demo:\n  # size: 3\n"} {
		assert.Equal(t, row, boot(t, content).get(), content)
	}
	f := boot(t, "demo: {size: 9}")
	require.NoError(t, f.Repatch("- {id: settings-file, disabled: true}\n- {id: demo, config: {size: 2, tags: [a, b], limits: {x: 1}}}\n"))
	assert.Equal(t, row, f.get())
}

func TestInvalidAtBoot(t *testing.T) {
	for _, content := range []string{"demo: [", "- a\n", "a: 1\na: 2\n", "a: 1\n---\nb: 2\n"} {
		_, err := tryBoot(t, content)
		assert.ErrorContains(t, err, "settings.yaml: ", content)
	}
	_, err := boot(t, "demo:\n  name: a\n  size: 0\n  typo: 1\n").current()
	assert.ErrorIs(t, err, settings.Invalid)
	assert.ErrorContains(t, err, "settings.yaml:3: demo.size must be at least 1")
	assert.ErrorContains(t, err, "settings.yaml:4: demo.typo is not a known key")
}

func TestLiveEdits(t *testing.T) {
	f := boot(t, "")
	for size := 3; size <= 5; size++ {
		f.save(fmt.Sprintf("demo: {size: %d}\n", size))
		dshtest.Eventually(t, func() bool { return int(f.updates.Load()) == size-2 }, "the edit applies")
		assert.Equal(t, size, f.get().Size)
	}
	for content, warning := range map[string]string{"demo: [": "last good version", "demo: {size: big}": "settings.yaml:1: demo.size"} {
		f.save(content)
		dshtest.Eventually(t, func() bool { return strings.Contains(f.Logs(), warning) }, warning)
		assert.Equal(t, 5, f.get().Size)
	}
	require.NoError(t, os.Remove(f.path))
	dshtest.Eventually(t, func() bool { return f.get().Size == 2 }, "the row's value is back")
}

func TestUpdatedFiresOnlyForANewResolvedValue(t *testing.T) {
	f := boot(t, "")
	require.NoError(t, f.Update("demo", config{Size: 2}, ""))
	assert.Zero(t, f.updates.Load())
	require.NoError(t, f.Update("demo", config{Size: 3}, ""))
	dshtest.Eventually(t, func() bool { return f.updates.Load() == 1 }, "one update")
}

func TestWritesKeepTheRestOfTheFile(t *testing.T) {
	before := "# top\nother:\n  z: 'one' # kept\n  a: [1, 2]\ndemo:\n  # why\n  size: 3 # small\n  name: x\n"
	after := "# top\nother:\n  z: 'one' # kept\n  a: [1, 2]\ndemo:\n  # why\n  size: 1000000 # small\n  tags:\n    - 'a: b'\n"
	for _, lineEnd := range []string{"\n", "\r\n"} {
		f := boot(t, strings.ReplaceAll(before, "\n", lineEnd))
		require.NoError(t, f.Update("demo", map[string]any{"size": 1e6, "name": nil, "tags": []string{"a: b"}}, ""))
		assert.Equal(t, strings.ReplaceAll(after, "\n", lineEnd), f.text())
		assert.Equal(t, 1_000_000, f.get().Size)
		info, err := os.Stat(f.path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
		assert.NoFileExists(t, f.path+".lock")
	}
}

func TestWritesToOddFiles(t *testing.T) {
	for before, after := range map[string]string{
		"# only a note":                   "# only a note\ndemo:\n  size: 3\n",
		"demo: # later\n":                 "demo: # later\n  size: 3\n",
		"demo:\n  # size: 9\nother: 1\n":  "demo:\n  size: 3\n# size: 9\nother: 1\n",
		"base: &b {name: x}\ndemo: *b\n":  "base: &b {name: x}\ndemo:\n  name: x\n  size: 3\n",
		"other: &o [1]\nagain: *o\n# z\n": "other: &o [1]\nagain: *o\n# z\n\ndemo:\n  size: 3\n",
	} {
		f := boot(t, before)
		require.NoError(t, f.Update("demo", config{Size: 3}, ""))
		assert.Equal(t, after, f.text())
	}
}

func TestRemovingASectionKeepsTheCommentsAroundIt(t *testing.T) {
	for _, before := range []string{"# note\ndemo: {size: 3}\nother: 1\n", "other: 1\n# note\ndemo: {size: 3}\n", "# note\ndemo: {size: 3}\n"} {
		f := boot(t, before)
		require.NoError(t, f.Replace("demo", nil, ""))
		assert.NotContains(t, f.text(), "demo")
		require.NoError(t, f.Update("demo", config{Size: 4}, ""))
		assert.Contains(t, f.text(), "# note\n", before)
	}
}

func TestReplaceAndMutate(t *testing.T) {
	f := boot(t, "demo: {name: x, size: 3}\n")
	require.NoError(t, f.Mutate("demo", []settings.Change{{Path: []string{"limits", "y"}, Value: 5}, {Path: []string{"name"}}, {Path: []string{"no", "such"}}}, ""))
	view, err := f.Read("demo")
	require.NoError(t, err)
	assert.JSONEq(t, `{"size":3,"limits":{"y":5}}`, string(view.User))
	assert.JSONEq(t, `{"name":"default","size":3,"tags":["a","b"],"limits":{"x":1,"y":5}}`, string(view.Value))
	require.NoError(t, f.Replace("demo", nil, view.Revision))
	assert.Equal(t, 2, f.get().Size)
	require.NoError(t, f.Replace("demo", config{Name: "y"}, ""))
	assert.Equal(t, "demo:\n  name: \"y\"\n", f.text())
}

func TestRefusedWritesChangeNothing(t *testing.T) {
	f := boot(t, "demo: {size: 3}\n")
	view, err := f.Read("demo")
	require.NoError(t, err)
	f.save("demo: {size: 4}\n")
	assert.ErrorIs(t, f.Update("demo", config{Size: 5}, view.Revision), settings.Conflict)
	assert.ErrorIs(t, f.Update("demo", config{Size: -1}, ""), settings.Invalid)
	assert.ErrorIs(t, f.Update("nobody", config{}, ""), settings.UnknownNamespace)
	require.NoError(t, os.WriteFile(f.path+".lock", nil, 0o600))
	assert.ErrorContains(t, f.Update("demo", config{Size: 5}, ""), "settings.yaml.lock")
	assert.Equal(t, "demo: {size: 4}\n", f.text())

	require.NoError(t, os.Remove(f.path+".lock"))
	f.save("demo: [")
	assert.Error(t, f.Update("demo", config{Size: 5}, ""))
	assert.Equal(t, "demo: [", f.text())
}

func TestConcurrentWritesThroughALinkAllLand(t *testing.T) {
	f := boot(t, "")
	target := filepath.Join(t.TempDir(), "dotfile")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	require.NoError(t, os.Symlink(target, f.path))
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() { assert.NoError(t, f.Update("demo", config{Limits: map[string]int{fmt.Sprint(i): i}}, "")) })
	}
	group.Wait()
	assert.Len(t, f.get().Limits, 5)
	linked, err := os.Readlink(f.path)
	require.NoError(t, err)
	assert.Equal(t, target, linked)
}

// FuzzFile checks that a write to any file that dsh starts with either lands or
// leaves the file alone.
func FuzzFile(f *testing.F) {
	f.Add("# mine\ndemo:\n  size: 3 # three\n  tags: [x]\nother: {a: 1}\n")
	f.Add("\uFEFFbase: &b {size: 4}\r\ndemo:\r\n  <<: *b\r\n")
	f.Add("demo: &d\n  name: |\n    two\n    lines\ncopy: *d\n")
	f.Fuzz(func(t *testing.T, content string) {
		home := t.TempDir()
		path, root := filepath.Join(home, "settings.yaml"), sessiontest.Root(t, home)
		dshtest.WriteFile(t, path, content)
		apply, err := settings.Plugin().Configure([]byte(`{"watch": false}`))
		require.NoError(t, err)
		if apply(root) != nil {
			return
		}
		service, _ := settings.Key.Get(root)
		current := settings.Bind(root, "demo", config{})
		_, _ = service.Read("demo")
		if err := service.Update("demo", config{Size: 7}, ""); err != nil {
			after, _ := os.ReadFile(path)
			require.Equal(t, content, string(after))
			return
		}
		got, err := current()
		require.NoError(t, err)
		require.Equal(t, 7, got.Size)
	})
}
