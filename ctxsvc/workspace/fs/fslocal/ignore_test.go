package fslocal

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newGitWorld(t *testing.T) world {
	w := newWorld(t, nil)
	w.env = map[string]string{"HOME": w.at("../user"), "GIT_CONFIG_NOSYSTEM": "1"}
	w.put("../user/.gitconfig", "[user]\nname = t\nemail = t@example.invalid\n")
	return w
}

func (w world) git(dir string, args ...string) string {
	command := exec.CommandContext(w.t.Context(), "git", args...)
	command.Dir = w.at(dir)
	for name, value := range w.env {
		command.Env = append(command.Env, name+"="+value)
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(w.t, err, "git %v: %s", args, &stderr)
	return string(output)
}

// seenByGit lists the files that are tracked or not ignored, and those of the repositories among them.
func (w world) seenByGit(dir string) (paths []string) {
	for name := range strings.SplitSeq(w.git(dir, "ls-files", "-zco", "--exclude-standard"), "\x00") {
		name = path.Join(dir, name)
		if info, err := os.Lstat(w.at(name)); err == nil && info.Mode().IsRegular() {
			paths = append(paths, name)
		} else if _, err := os.Stat(w.at(name + "/.git")); err == nil && name != dir {
			paths = append(paths, w.seenByGit(name)...)
		}
	}
	return paths
}

func (w world) glob(root, glob string) []string {
	found, err := w.Glob(w.t.Context(), w.policy, w.query(root, glob))
	require.NoError(w.t, err)
	return found.Items
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func randomRules(r *rand.Rand) string {
	var text strings.Builder
	text.WriteString(pick(r, "", "", "\uFEFF"))
	for range 1 + r.IntN(5) {
		var segments []string
		for range 1 + r.IntN(5)/2 {
			segments = append(segments, pick(r, "a", "b", "c", "A", "*", "**", "**", "***", "?", "??",
				"*.o", "x*", "*.*", "x.[co]", "[!a]",
				"[^b-c]", "[c-a]", "[]a]", "[a-]", "[[:digit:]]", "[[:alpha:]].?", "[[:no:]]", "[a", "{a,b}", `\#n`, "#n",
				`\!n`, `s\ `, "s ", ".*", "é", `\[a`, `a\`, "f", "*f*"))
		}
		text.WriteString(pick(r, "", "", "!") + pick(r, "", "", "/") + strings.Join(segments, "/") + pick(r, "", "", "/"))
		text.WriteString(pick(r, "\n", "\n", "\r\n", "  \n", "\t\n", "\n\n"))
	}
	return strings.TrimSuffix(text.String(), pick(r, "", "\n"))
}

func (w world) putRandomTree(r *rand.Rand, top string) (files []string) {
	dirs := map[string]bool{".": true}
	for range 40 {
		dir := "."
		for range r.IntN(4) {
			dir = path.Join(dir, pick(r, "a", "b", "c", ".d", "{a,b}"))
			dirs[dir] = true
		}
		name := path.Join(dir, pick(r, "f", "x.o", "x.c", "1", "#n", "!n", "s ", "s", ".f", "é", "[a", "]", "-", "Y.O"))
		w.put(path.Join(top, name), "needle\n")
		files = append(files, name)
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if r.IntN(4) == 0 {
			w.put(path.Join(top, dir, ".gitignore"), randomRules(r))
		}
	}
	return files
}

func TestSearchesIgnoreWhatGitDoes(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, w := rand.New(rand.NewPCG(seed, 0)), newGitWorld(t)
			w.git(".", "init", "-q", "--template=", "--object-format="+pick(r, "sha1", "sha1", "sha256"), "main")
			w.put("main/.git/info/exclude", randomRules(r))
			w.put("../user/.config/git/ignore", randomRules(r))
			w.put("../user/rules", randomRules(r))
			w.put("../user/more", "[Core]\r\n\texcludesFile = \"~/rules\" ; why\r\n")
			switch r.IntN(6) {
			case 0:
				w.git("main", "config", "core.excludesFile", w.at("../user/rules"))
			case 1:
				w.git("main", "config", "--global", "include.path", "more")
			case 2:
				w.git("main", "config", "--global", "includeIf.gitdir:"+pick(r, "main/", "other/")+".path", "~/more")
			case 3:
				w.git("main", "config", "core.ignoreCase", "true")
			}
			top := pick(r, "main", "main", "linked")
			if top == "linked" {
				w.git("main", "commit", "-qm", "one", "--allow-empty")
				w.git("main", "worktree", "add", "-q", "../linked")
			}
			files := w.putRandomTree(r, top)
			w.git(top, append([]string{"update-index", "--add", "--index-version", pick(r, "2", "4"), "--"}, files[:10]...)...)
			if r.IntN(3) == 0 {
				w.git(top, "update-index", "--split-index")
				w.git(top, "-c", "splitIndex.maxPercentChange=100", "update-index", "--force-remove", "--", files[0], files[1])
			}
			w.git(top, "-c", "splitIndex.maxPercentChange=100", "--literal-pathspecs", "add", "-fN", "--", files[10])
			if r.IntN(2) == 0 {
				w.git(top, "init", "-q", "--template=", "--separate-git-dir", w.at("module"), "a/sub")
				w.putRandomTree(r, top+"/a/sub")
				if r.IntN(2) == 0 {
					commit := strings.Repeat("1", len(strings.TrimSpace(w.git(top, "hash-object", "/dev/null"))))
					w.git(top, "update-index", "--add", "--cacheinfo", "160000,"+commit+",a/sub")
				}
			}

			want := w.seenByGit(top)
			assert.ElementsMatch(t, want, w.glob(top, "*"))
			rules := func(name string) bool { return path.Base(name) == ".gitignore" }
			assert.ElementsMatch(t, slices.DeleteFunc(slices.Clone(want), rules), w.grep(top, "", "needle"))
			// A directory that is ignored as a whole is searched in full once it is named.
			if w.git(top, "ls-files", "-o", "--exclude-standard", "--", "b") != "" {
				assert.ElementsMatch(t, w.seenByGit(top+"/b"), w.glob(top+"/b", "*"))
			}
		})
	}
}

func TestIgnoredFilesAreFoundWhenAskedFor(t *testing.T) {
	w := newGitWorld(t)
	w.put("p/.gitignore", "*.log\nbuild/\n")
	for _, name := range []string{"p/a.log", "p/build/b.log", "p/build/deep/c", "p/kept"} {
		w.put(name, "needle\n")
	}
	assert.Len(t, w.grep("p", "", "needle"), 4, "git ignores nothing outside a repository")
	w.git("p", "init", "-q")
	assert.Equal(t, []string{"p/kept"}, w.grep("p", "", "needle"))
	assert.Empty(t, w.grep("p", "*.log", "needle"))
	assert.Equal(t, []string{"p/a.log"}, w.grep("p/a.log", "", "needle"))
	assert.Equal(t, []string{"p/build/b.log", "p/build/deep/c"}, w.grep("p/build", "", "needle"))
	assert.Equal(t, []string{"p/build/deep/c"}, w.glob("p/build/deep", "*"))
	assert.Equal(t, []string{"p/build/b.log"}, w.glob("p", "build/**/*.log"))
	query := w.query("p", "*.log")
	query.IncludeIgnored = true
	found, err := w.Glob(t.Context(), w.policy, query)
	require.NoError(t, err)
	assert.Len(t, found.Items, 2)
}

func TestARepositoryCannotMakeASearchRunOrRevealAnything(t *testing.T) {
	w := newGitWorld(t)
	w.git(".", "init", "-q", "p")
	w.put("p/s3cr3t", "")
	w.put("p/a.log", "")
	w.put("p/.git/info/exclude", "*.log\n")
	w.put("p/.git/index", "DIRC\x00\x00\x00\x04\xff\xff\xff\xff")
	const config = "[core]\nfsmonitor = touch %s\nexcludesFile = %s\n[include]\npath = config\npath = config\n"
	w.put("p/.git/config", fmt.Sprintf(config, w.at("ran"), w.at("home/.env")))
	assert.Equal(t, []string{"p/s3cr3t"}, w.glob("p", "*"))
	assert.NoFileExists(t, w.at("ran"))
}
