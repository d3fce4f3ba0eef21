package plugincli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// compile runs a command with no time limit, since the compiler's cache may be cold.
func (w world) compile(cmd *exec.Cmd) {
	w.t.Helper()
	cmd.Env = w.Env
	printed, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", printed)
}

func TestNewRefusesBadNamesAndNeverOverwrites(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"", ".", "../up", "a/b", "a b", "a.b", "9lives", `a"b`, "你好", strings.Repeat("a", 65)} {
		w.refused("cannot be the name", "plugin", "new", name)
	}
	w.refused("the profile has already", "plugin", "new", "tool-ralph")
	w.refused("built-in", "plugin", "new", "settings-file")
	w.refused("go, rust or ts", "plugin", "new", "x", "--lang", "cobol")
	entries, err := os.ReadDir(w.Cwd)
	require.NoError(t, err)
	assert.Empty(t, entries)

	dshtest.WriteFile(t, filepath.Join(w.Cwd, "mine", "main.go"), "precious")
	w.refused("exists already", "plugin", "new", "mine")
	w.refused("is not a .wasm file", "plugin", "build", "mine", "-o", "mine/main.go")
	assert.Equal(t, "precious", w.read(w.Cwd, "mine", "main.go"))
	w.refused("neither Go files nor a Cargo.toml", "plugin", "build")
	w.refused("not a directory", "plugin", "dev", "nowhere")

	w.Env = append(w.Env, "PATH=")
	w.refused("install Go", "plugin", "build", "mine")
}

func TestDevDeliversToARunningDshAndSurvivesErrors(t *testing.T) {
	w := newWorld(t)
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off")
	const name = "my-first_Tool"
	w.ok("plugin", "new", name)
	w.compile(w.Command("plugin", "build", name))
	built, source := w.read(w.Cwd, name, name+".wasm"), w.read(w.Cwd, name, "main.go")

	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "idle", "profile.yml"), "bundles: [base]")
	server, dev := w.Start("--profile", "idle"), w.Start("plugin", "dev", name)
	await := func(printed func() string, want string) {
		t.Helper()
		dshtest.Eventually(t, func() bool { return strings.Contains(printed(), want) }, want)
	}
	await(server.Errors, "is running")
	await(dev.Output, "Delivered")

	dshtest.WriteFile(t, filepath.Join(w.Cwd, name, "main.go"), source+"\nvar _ = missing\n")
	await(dev.Errors, "undefined: missing")
	w.refused("undefined: missing", "plugin", "build", name)
	assert.True(t, built == w.read(w.Cwd, name, name+".wasm") && built == w.read(w.Home, "plugins", name+".wasm"), "the last good build stays")

	// This one compiles, but could never start.
	waits := strings.Replace(source, `{"tools"}`, `{"tools", "absent"}`, 1)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, name, "main.go"), waits)
	await(dev.Errors, "nothing provides absent")
	installed := filepath.Join(w.Home, "plugins", name+".wasm")
	w.refused("nothing provides absent", "plugin", "build", name)
	w.refused("nothing provides absent", "plugin", "build", name, "-o", installed)
	assert.True(t, built == w.read(w.Cwd, name, name+".wasm") && built == w.read(installed), "the good build stays")

	// The fix is in a directory that did not exist when watching began.
	dshtest.WriteFile(t, filepath.Join(w.Cwd, name, "main.go"), strings.NewReplacer(`"Hello"`, "words.Hi", `"context"`, `"context"; "example.com/dsh-`+name+`/words"`).Replace(source))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, name, "words", "words.go"), "package words\nconst Hi = unknown\n")
	await(dev.Errors, "undefined: unknown")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, name, "words", "words.go"), "package words\nconst Hi = `Ahoy`\n")
	await(server.Errors, "updated "+name)
	assert.Equal(t, "Ahoy, Ada!\n", w.ok("tool", "call", name, `{"name": "Ada"}`))
	require.NoError(t, dev.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 0, dev.Exit())
}
