package web_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// TestChineseKeepsUpWithTheServer holds the table fromServer against the Go source.
func TestChineseKeepsUpWithTheServer(t *testing.T) {
	blanks := regexp.MustCompile(`%[.\d]*[a-z]|\{\d\}`)
	var translated []string
	for _, entry := range regexp.MustCompile(`(?m)^  "(.*?)": `).FindAllStringSubmatch(readFile(t, "static/zh.js"), -1) {
		translated = append(translated, blanks.ReplaceAllString(entry[1], "_"))
	}
	refusal := regexp.MustCompile(`(?:errors\.New|fmt\.Errorf)\("(.*?)"`)
	description := regexp.MustCompile(`(?s)commands\.Command\{.*?Description: +"(.*?)"`)
	continuation := regexp.MustCompile(`" ?\+\n\s*"`) // A long string goes on in the next line.
	var all strings.Builder
	for _, dir := range []string{"apps", "ctxsvc"} {
		root := os.DirFS(filepath.Join(dshtest.Root(t), dir))
		require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "bridge/") {
				return err
			}
			data, err := fs.ReadFile(root, name)
			source := continuation.ReplaceAllString(string(data), "")
			all.WriteString(source)
			said := description.FindAllStringSubmatch(source, -1)
			if path.Dir(name) == "web" && name != "web/web.go" { // whose errors are for a terminal
				said = refusal.FindAllStringSubmatch(source, -1)
			}
			for _, sentence := range said {
				assert.True(t, slices.Contains(translated, blanks.ReplaceAllString(sentence[1], "_")), "static/zh.js lacks %q of %s", sentence[1], name)
			}
			return err
		}))
	}
	for _, sentence := range translated {
		for part := range strings.SplitSeq(sentence, "_") {
			assert.True(t, strings.Contains(all.String(), part), "static/zh.js has %q, which the server no longer says", sentence)
		}
	}
}
