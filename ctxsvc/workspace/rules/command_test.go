package rules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/person/approval"
)

func TestAPrefixAllowsNothingMore(t *testing.T) {
	rule := approval.Rule{Command: "git status", Prefix: true}
	for _, script := range []string{
		"git status", "  git  status\n", `"git" 'status' --short`, "git status -sb src/ '文档 1'", "git status 2>&1",
		"git status HEAD~1", `git status "a; b *"`,
	} {
		assert.True(t, allowsCommand(rule, script), script)
	}
	for _, rest := range []string{
		"; x", " && x", " || x", " | x", " |& x", " &", "\nx", "\rx", " # x", "x", " ''#; x", " '",
		" $(x)", " `x`", ` "$(x)"`, " <(x)", " $X", ` "${X}"`, " $((1))", ` $'\x41'`, ` $"a"`, ` \;`, " \\\nx",
		" >x", " >>x", " <x", " 2>x", " &>x", " >&x", " <<<x", " *", " ?", " [a]", " {a,b}", " @(a)", " ~", " a=~",
		" --output=x", " --upload-pack x", " /etc", " ../x", " a/../..", " host:x", " 'host: x'", " +main", " -b=/etc",
		" ''", " a\u202eb", " " + strings.Repeat("a", maxCommandBytes),
	} {
		assert.False(t, allowsCommand(rule, "git status"+rest), rest)
	}
	for _, script := range []string{
		"", "git", "X=1 git status", "! git status", "(git status)", "{ git status; }", "time git status",
		"./git status", "git -c a=b status", "'git status'", "git() { x; }", "cd x; git status", "coproc git status",
	} {
		assert.False(t, allowsCommand(rule, script), script)
	}
	assert.False(t, allowsCommand(approval.Rule{Command: "rm a"}, "rm a b"), "it is no prefix")
	assert.False(t, allowsCommand(approval.Rule{Prefix: true}, "rm a"), "an empty prefix is none")
}

func TestOffers(t *testing.T) {
	for script, want := range map[string]approval.Rule{
		"git push -u origin main":    {Command: "git push", Prefix: true},
		`git commit -m "fix: it, $"`: {},
		`git commit -m "fix: it"`:    {Command: "git commit", Prefix: true},
		"go test -count=1 ./...":     {Command: "go test", Prefix: true},
		"git push --force":           {Command: "git push --force"},
		`rm -r "a b"`:                {Command: "rm -r 'a b'"},
		"make install":               {Command: "make install"},

		"bash -c ls": {}, "sudo ls": {}, "env ls": {}, "python3.12 a.py": {}, "/bin/sh x": {}, "./x": {}, ". x": {},
		"xargs rm": {}, "BASH x": {}, "git push; ls": {},
	} {
		rule, ok := commandRule(script)
		if assert.Equal(t, want.Command != "", ok, script) && ok {
			assert.Equal(t, want, rule)
			assert.True(t, allowsCommand(rule, script), script)
		}
	}
}

// A rule is shown and stored as joined words, which must mean what the command did.
func FuzzSplit(f *testing.F) {
	f.Add(`go test -run 'A|B' "./a b" x\ y 2>&1`)
	f.Fuzz(func(t *testing.T, script string) {
		words := split(script)
		if again := split(join(words)); again != nil {
			assert.Equal(t, words, again)
		}
	})
}
