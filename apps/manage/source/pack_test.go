package source

import (
	"os"
	"path/filepath"
	"strings"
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

func TestWhatGitAndNpmLeaveOutIsNotPacked(t *testing.T) {
	const own, outer = "packages/a/.gitignore", ".gitignore"
	const workspace, repository = "package.json", ".git"
	for _, c := range []struct {
		ignores map[string]string
		listed  []string
		packed  string
		leftOut string
	}{
		{map[string]string{own: "*.pem\n/*\n!/src"}, nil, "README.md dist/main.js src/a.js", "dist/b.js src/k.pem"},
		{map[string]string{own: "*\n!*/\n!*.js"}, nil, "conf/a.js", "conf/prod.env"},
		{map[string]string{own: "private/\n!*.json"}, nil, "a.json", "private/key.json a.tgz"},
		{map[string]string{own: "\uFEFFREADME-*\n\\#*"}, nil, "README", "README-notes/a README-keys #a#"},
		{map[string]string{own: "*.{pem,key}\r\n  secret\r\n"}, nil, "a", "k.key k.pem secret"},
		{map[string]string{own: "*\n!lib/**\n!a/b/*.js"}, nil, "a/b/c.js lib/a lib/b/c", "a/b/c.env a/c.js b"},
		{map[string]string{own: "*\nprivate/\n!**/*.json"}, nil, "a/b.json", "a/c private/key.json"},
		{map[string]string{own: "lib\n!lib/a"}, nil, "a", "lib/key"},
		{map[string]string{own: "a", "packages/a/.npmignore": "b"}, nil, "a", "b"},
		{map[string]string{outer: "*.pem\n/packages/a/b", repository: ""}, nil, "a", "b src/k.pem"},
		{map[string]string{outer: "*.pem", workspace: `{"workspaces": ["packages/*"]}`}, nil, "a", "k.pem"},
		{map[string]string{outer: "*", own: "b", repository: ""}, nil, "a", "b"},
		{map[string]string{outer: "lib", own: "lib", repository: ""}, []string{"lib", "!*.pem"}, "lib/a", "a lib/k.pem"},
	} {
		top, files := t.TempDir(), fstest.MapFS{}
		for name, content := range c.ignores {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		for name := range strings.FieldsSeq(c.packed + " " + c.leftOut) {
			files["packages/a/"+name] = new(fstest.MapFile)
		}
		require.NoError(t, os.CopyFS(top, files))
		p := &Package{Dir: filepath.Join(top, "packages/a"), Main: "./dist/main.js", Files: c.listed}
		_, names, err := p.Pack()
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(c.packed), names, c.ignores)
	}
}
