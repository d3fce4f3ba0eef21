package guestbuild

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSourceHashChangesWithWhatIsBuilt(t *testing.T) {
	// Each call makes the module in a new place, with a line added to one file.
	hashWith := func(changed string) string {
		files := fstest.MapFS{
			"go.mod":           {Data: []byte("module m\ngo 1.26\n")},
			"main.go":          {Data: []byte("package main\nimport _ \"m/lib\"\n")},
			"main_test.go":     {Data: []byte("package main\n")},
			"lib/a_wasip1.go":  {Data: []byte("package lib\nimport _ \"embed\"\n//go:embed *.txt\nvar s string\n")},
			"lib/a_linux.go":   {Data: []byte("package lib\n")},
			"lib/a prompt.txt": {},
		}
		files[changed].Data = append(files[changed].Data, "// more\n"...)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, files))
		hash, err := SourceHash(t.Context(), dir)
		require.NoError(t, err)
		return hash
	}
	unchanged := hashWith("main_test.go")
	assert.Equal(t, unchanged, hashWith("lib/a_linux.go"))
	for _, name := range []string{"main.go", "lib/a_wasip1.go", "lib/a prompt.txt"} {
		assert.NotEqual(t, unchanged, hashWith(name), name)
	}
}
