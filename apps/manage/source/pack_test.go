package source

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFoldersIgnoreFileKeepsItsFilesOut(t *testing.T) {
	p := &Package{Dir: t.TempDir(), Main: "index.js"}
	require.NoError(t, os.CopyFS(p.Dir, fstest.MapFS{
		"index.js": {}, "notes.log": {}, "config/a.json": {}, "config/token.json": {}, "config/deep/a.key": {},
		".gitignore": {Data: []byte("*.log\n")}, "config/.gitignore": {Data: []byte("/token.json\r\n*.key\r\n")},
	}))
	for _, p.Files = range [][]string{nil, {"config"}} {
		_, names, err := p.Pack()
		require.NoError(t, err)
		assert.Equal(t, []string{"config/a.json", "index.js"}, names)
	}
}
