package plugincli_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

type files = map[string]string

// release is a module with one tool, which has the module's name and answers with its version.
func release(name, version string, wants ...string) string {
	manifest := abi.Manifest{ABI: abi.Version, Name: name, Version: version, Description: "Tells its version", Inject: []string{"tools"}}
	register := func(method string, payload any) {
		manifest.Registrations = append(manifest.Registrations, abi.Registration{Method: method, Payload: jsonx.Must(payload)})
	}
	register("tools.register", map[string]any{"name": name, "description": "Answers", "parameters": map[string]string{"type": "object"}})
	for _, grant := range wants {
		register("grants.want", grant)
	}
	return string(wasmtest.Guest{Manifest: string(jsonx.Must(manifest)), Reply: fmt.Sprintf(`{"value":%q}`, version)}.Bytes())
}

// script is a plugin with one tool, which has the plugin's name and answers with an expression.
func script(name, answer string) string {
	return fmt.Sprintf(`export const name = %[1]q, inject = ['tools']
export const apply = (ctx, config) => ctx.tools.register({
  name: %[1]q, description: 'Answers', parameters: { type: 'object' }, execute: () => %[2]s,
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
})
`, name, answer)
}

func tarball(t *testing.T, content files) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content[name]))}))
		_, err := archive.Write([]byte(content[name]))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	return packed.String()
}

func put(t *testing.T, dir string, content files) {
	for name, data := range content {
		dshtest.WriteFile(t, filepath.Join(dir, name), data)
	}
}

func (w world) answer(tool string, more ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.ok(append(more, "tool", "call", tool)...))
}

// setUp returns the home's files, without those that any run may touch.
func (w world) setUp() files {
	found := files{}
	require.NoError(w.t, fs.WalkDir(os.DirFS(w.Home), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "cache" || name == "session-store" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() && name != "plugin-grantees.json" {
			found[name] = w.read(w.Home, name)
		}
		return err
	}))
	return found
}

// changesNothing is refused for a command that must leave the home as it was.
func (w world) changesNothing(want string, args ...string) {
	w.t.Helper()
	before := w.setUp()
	w.refused(want, args...)
	assert.Equal(w.t, before, w.setUp(), args)
}

// newMachine returns a world that has only w's lock file, and these variables.
func (w world) newMachine(env ...string) world {
	other := newWorld(w.t)
	other.Env = append(other.Env, env...)
	put(w.t, other.Home, files{"plugins.lock": w.read(w.Home, "plugins.lock")})
	return other
}
