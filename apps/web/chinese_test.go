package web_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// TestChineseKeepsUpWithTheServer holds the tables byCode and byCommand against the Go source.
func TestChineseKeepsUpWithTheServer(t *testing.T) {
	chinese := readFile(t, "static/zh.js")
	uncoded := regexp.MustCompile(`(?:errors\.New|fmt\.Errorf)\("[^%].*`)
	code := regexp.MustCompile(`fault\.Code(?:\(| += )"(\w+)"`)
	command := regexp.MustCompile(`commands\.Command\{\s*Name: +"(\w+)"`)
	var all strings.Builder
	for _, dir := range []string{"apps", "ctxsvc", "runtime"} {
		root := os.DirFS(filepath.Join(dshtest.Root(t), dir))
		require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source := readFile(t, filepath.Join(dshtest.Root(t), dir, name))
			all.WriteString(source)
			var keys [][]string
			if dir == "ctxsvc" {
				keys = command.FindAllStringSubmatch(source, -1)
			} else if path.Dir(name) == "web" && name != "web/web.go" { // Its errors are for a terminal.
				keys = code.FindAllStringSubmatch(source, -1)
				assert.Empty(t, uncoded.FindAllString(source, -1), "an error of %s has no fault.Code", name)
			}
			for _, key := range keys {
				assert.True(t, strings.Contains(chinese, "\n  "+key[1]+": "), "zh.js lacks %s of %s", key[1], name)
			}
			return nil
		}))
	}
	for _, entry := range regexp.MustCompile(`(?m)^  (\w+): `).FindAllStringSubmatch(chinese, -1) {
		assert.True(t, strings.Contains(all.String(), `"`+entry[1]+`"`), "the server no longer has %s", entry[1])
	}
}
