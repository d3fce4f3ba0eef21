package gitdir_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	pieces := []string{"\n", "\n", "\r\n", "[core]", `[A "b\"]"]`, "[a.B]", "k = v", "\nKey-1=", " ", `""`, `";"`, "\\\n", `\n`, "#", "x"}
	random, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "config")
	for range 200 {
		parts := []string{"\uFEFF[s]\nfirst="}
		for range random.IntN(10) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		text := strings.Join(parts, "")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		listed, gitErr := exec.Command("git", "config", "-z", "-l", "-f", path).Output()
		entries, err := gitdir.ParseConfig(text)
		if gitErr != nil {
			continue
		}
		require.NoError(t, err, "%q", text)
		want := strings.Split(strings.TrimSuffix(string(listed), "\x00"), "\x00")
		require.Len(t, entries, len(want), "%q", text)
		for i, entry := range entries {
			if !strings.Contains(want[i], "\n") {
				want[i] += "\ntrue"
			}
			require.Equal(t, want[i], entry.Key()+"\n"+entry.Value, "%q", text)
		}
	}
}

// The guard cuts entries out by their places, so those must lie in order within the text.
func FuzzConfig(f *testing.F) {
	f.Add("\uFEFF[core]\r\n\tbare\n[a \"b\\\"\"] k = \"v;\" \\\n w # comment\n[c.D]e=")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := gitdir.ParseConfig(text)
		end := 0
		for _, e := range entries {
			require.True(t, end <= e.Start && e.Start < e.End && e.End <= len(text), "%+v", e)
			require.True(t, strings.HasPrefix(strings.ToLower(text[e.Start:e.End]), e.Name), "%+v", e)
			end = e.End
		}
	})
}

func TestPathsAreExpandedAsGitDoes(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	for path, want := range map[string]string{
		"~/a": "/home/a", "~" + me.Username + "/a": me.HomeDir + "/a", "%(prefix)//a": "/a", "a": "/dir/a", "/a": "/a",
	} {
		require.Equal(t, want, gitdir.Expand("/home", "/dir", path))
	}
}
