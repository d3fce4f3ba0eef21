package launcher

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func named(name string) plugin.Definition {
	return plugin.Simple(name, func(*cordis.Context) error { return nil })
}

func TestABadExtraPluginIsRefused(t *testing.T) {
	for want, second := range map[string]plugin.Definition{
		`an earlier one is also named "mine"`:           named("mine"),
		`"tool-fs" is the name of a standard plugin`:    named("tool-fs"),
		`"tool-ralph" is the name of a standard plugin`: named("tool-ralph"),
		`"a.wasm" cannot be its name`:                   named("a.wasm"),
		`"" cannot be its name`:                         named(""),
		`it is empty`:                                   {},
	} {
		_, err := New(named("mine"), second)
		assert.ErrorContains(t, err, "extra plugin 2 of this program: "+want)
	}
}

func TestTheFlagsOfAProgramAreNotTheProfiles(t *testing.T) {
	l, err := New()
	require.NoError(t, err)
	root := l.Command()
	root.PersistentFlags().String("server", "", "")
	for given, want := range map[string]string{
		"--profile p --server s --model m":     "--profile p --server s -- --model m",
		"--server=s web --dump-config word":    "--server=s web --dump-config -- word",
		"--profile p --version":                "--profile p -- --version",
		"--profile p tool list":                "--profile p tool list",
		"-p --model m --add-dir a --add-dir=b": "-p --add-dir a --add-dir=b -- --model m",
		"-p --json -- --add-dir a":             "-p -- --json -- --add-dir a",
		"--help":                               "--help",
	} {
		assert.Equal(t, want, strings.Join(separate(root, strings.Fields(given)), " "))
	}
}

// The go command keeps another module out of our internal packages, and nothing above the
// module's directory is ours.
func TestAnotherModuleBuildsAndTestsItsOwnDsh(t *testing.T) {
	ours, theirs := dshtest.Root(t), t.TempDir()
	example := os.DirFS(filepath.Join(ours, "examples", "mydsh"))
	require.NoError(t, os.CopyFS(filepath.Join(theirs, "examples", "mydsh"), example))
	// These stand in for go mod tidy, which needs the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(ours, name))
		require.NoError(t, err)
		dshtest.WriteFile(t, filepath.Join(theirs, name), data)
	}
	env := append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	goCommand := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = theirs, env
		printed, err := cmd.CombinedOutput()
		require.NoError(t, err, string(printed))
		return strings.TrimSpace(string(printed))
	}
	// The build cache stays in use, but the program that their test builds is thrown away.
	env = append(env, "GOCACHE="+goCommand("env", "GOCACHE"), "XDG_CACHE_HOME="+t.TempDir())
	const module = "github.com/dsh-go/dsh"
	goCommand("mod", "edit", "-module=example.com/mydsh", "-require="+module+"@v0.0.0", "-replace="+module+"="+ours)
	printed := goCommand("test", "-v", "-vet=off", "./...")
	assert.Contains(t, printed, "--- PASS: TestThePlugin")
	assert.Contains(t, printed, "--- PASS: TestTheProgram")
}
