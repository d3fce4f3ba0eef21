package gitdir_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

// indexAfter returns an index with files and the gitlink sub, on which a script has then run.
func indexAfter(t testing.TB, script string) string {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("install git")
	}
	const setup = `git init -q; git config splitIndex.maxPercentChange 100; touch a b c; git add .
		link() { git update-index --add --cacheinfo "160000,$(echo | git hash-object --stdin),$1"; }; link sub
	`
	cmd := exec.Command("sh", "-ec", setup+script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(cmd.Dir, ".git", "index")
}

func TestGitlinksAreFoundInEachFormOfIndex(t *testing.T) {
	for script, want := range map[string][]string{
		"git update-index --index-version 4":                                  {"sub"},
		"link $(printf %05000d 0)":                                            {"sub"},
		"git update-index --split-index":                                      {"sub"},
		"git update-index --split-index; link b; link new":                    {"sub", "b", "new"},
		"git update-index --split-index; git update-index --force-remove sub": nil,
	} {
		require.ElementsMatch(t, want, gitdir.Gitlinks(indexAfter(t, script), 20), script)
	}
}

func FuzzIndex(f *testing.F) {
	for _, script := range []string{"", "git update-index --index-version 4", "git update-index --split-index; link b"} {
		content, err := os.ReadFile(indexAfter(f, script))
		require.NoError(f, err)
		f.Add(string(content))
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, entry := range gitdir.ReadIndex(func(string) (string, bool) { return content, true }, "index", 20) {
			require.NotEmpty(t, entry.Path)
			require.NotContains(t, entry.Path, "\x00")
		}
	})
}
