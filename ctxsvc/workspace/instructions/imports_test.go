package instructions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportsArriveOnceAndFollowChanges(t *testing.T) {
	w := boot(t, "")
	w.Put("AGENTS.md", "SHARED")
	w.Put("CLAUDE.md", "\uFEFF@AGENTS.md\r\nSee @docs/a.md, (@docs/my\\ notes.md#top) and 见@.claude/规则.md。\r\n@big.md @d1.md")
	w.Put("docs/a.md", `FIRST "@b.md" 次は@j.mdを参照`)
	w.Put("docs/j.md", "JAPANESE")
	w.Put("docs/b.md", "SECOND @a.md @../CLAUDE.md")
	w.Put("docs/my notes.md", "SPACED")
	w.Put(".claude/规则.md", "CHINESE")
	w.Put("big.md", strings.Repeat("BIG ", 20_000))
	for depth := 1; depth <= 6; depth++ {
		w.Put(fmt.Sprintf("d%d.md", depth), fmt.Sprintf("DEPTH%d @d%d.md", depth, depth+1))
	}
	a := w.Agent()
	text := sent(w, a)
	for _, once := range []string{"SHARED", "FIRST", "SECOND", "SPACED", "CHINESE", "JAPANESE", "See", "DEPTH5", "big.md is too"} {
		assert.Equal(t, 1, strings.Count(text, once), once)
	}
	assert.NotContains(t, text, "DEPTH6")

	w.Put("docs/b.md", "CHANGED")
	require.NoError(t, w.Call(a, "read", `{"file_path":"docs/b.md"}`).Err)
	assert.Regexp(t, `(?s)Updated instructions from CLAUDE.md.*CHANGED`, sent(w, a))
}

func TestWhatIsNotImported(t *testing.T) {
	w := boot(t, "")
	outside := filepath.Join(t.TempDir(), "outside.md")
	for _, path := range []string{outside, "a.md", ".env", ".git/config"} {
		w.Put(path, "LEAKED")
	}
	require.NoError(t, os.Symlink(outside, w.At("out.md")))
	require.NoError(t, os.Symlink(".env", w.At("env.md")))
	upwards, err := filepath.Rel(w.Cwd, outside)
	require.NoError(t, err)
	w.Put("ok.md", "IMPORTED")
	w.Put("AGENTS.md", "`see @a.md` me@a.md <!--\n@a.md -->\n````\n```\n@a.md\n````\n"+
		"@out.md @env.md @.env @.git/config @missing @ok.md @"+outside+" @"+upwards)
	text := sent(w, w.Agent())
	assert.Contains(t, text, "IMPORTED")
	assert.NotContains(t, text, "LEAKED")
}
