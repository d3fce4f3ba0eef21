package sandboxpolicy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t testing.TB, options dshtest.Options) (*dshtest.Tree, sandbox.Policies) {
	options.Plugins, options.Model = []plugin.Definition{sandboxpolicy.Plugin(), approval.Plugin()}, modeltest.Steps(modeltest.Say("ok"))
	tree := dshtest.Boot(t, options)
	return tree, dshtest.Service(tree, sandbox.PolicyKey)
}

func TestPaths(t *testing.T) {
	work, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(work+"/dotfiles", 0o700))
	require.NoError(t, os.Symlink("dotfiles", work+"/home"))
	require.NoError(t, os.WriteFile(work+"/keys", []byte("version: 1\n"), 0o600))
	require.NoError(t, os.WriteFile(work+"/settings", nil, 0o600))
	require.NoError(t, os.Symlink("../keys", work+"/dotfiles/.credentials.yaml"))
	require.NoError(t, os.Symlink("../settings", work+"/dotfiles/settings.yaml"))
	require.NoError(t, os.Symlink("loop", work+"/dotfiles/loop"))
	_, policies := boot(t, dshtest.Options{Cwd: work, Home: work + "/home"})
	assert.NotContains(t, policies.Resolve(nil).Protected, work+"/compiled")
	require.NoError(t, os.MkdirAll(work+"/dotfiles/cache", 0o700))
	require.NoError(t, os.RemoveAll(work+"/dotfiles/cache/wasm"))
	require.NoError(t, os.Symlink("../../compiled", work+"/dotfiles/cache/wasm"))
	p := policies.Resolve(nil)
	assert.False(t, p.CanWrite(work+"/a"), "the default is read-only")

	p.Mode = sandbox.WorkspaceWrite
	for path, want := range map[string][2]bool{
		work + "/a": {true, true}, work + "/dotfiles-2/a": {true, true}, work + "/.env": {true, true},
		work + "/dotfiles/plugins/a.wasm": {true, false}, work + "/settings": {true, false}, work + "/home": {true, false},
		work + "/dotfiles/.env": {}, work + "/dotfiles/secrets/a/b": {}, work + "/keys": {},
		work + "/dotfiles/session-store/sessions.db": {}, work + "/dotfiles/sessions/a": {}, work + "/dotfiles/plugin-state/a.json": {},
		work + "/dotfiles/spill/a": {}, work + "/compiled/a": {true, false},
		"/etc/hosts": {true, false}, "/tmpx": {true, false}, "/proc/cpuinfo": {true, false}, "/proc/1/task/1/environ": {}, "/proc/self/mem": {},
	} {
		assert.Equal(t, want, [2]bool{p.CanRead(path), p.CanWrite(path)}, path)
	}
	p.Mode = sandbox.FullAccess
	assert.True(t, p.CanRead(work+"/keys") && p.CanWrite("/etc/hosts"))
}

func TestBrowserProfilesAreHidden(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, dir := range []string{".config/chromium", "xdg/google-chrome", "moved"} {
		require.NoError(t, os.MkdirAll(filepath.Join(home, dir), 0o700))
	}
	require.NoError(t, os.Symlink("moved", home+"/.mozilla"))
	_, policies := boot(t, dshtest.Options{Env: []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home + "/xdg"}})
	p := policies.Resolve(nil)
	for _, file := range []string{".config/chromium/Default/Cookies", "xdg/google-chrome/Default/Cookies", "moved/firefox/cookies.sqlite"} {
		assert.False(t, p.CanRead(filepath.Join(home, file)), file)
	}
	assert.True(t, p.CanRead(home+"/.config/git/config"))
	assert.NotContains(t, p.Hidden, home+"/.config/BraveSoftware", "it does not exist")
}

func TestSecretsAreTakenOutOfTheUsersOwnSettings(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	secret := map[string]string{
		".bashrc":                   "alias l=ls\nexport OPENAI_API_KEY=SEKRET-123 A=b\nexport X_URL='postgres://me:SEKRET@db/app'\n",
		".profile":                  "(export A_TOKEN=SEKRET-123)|cat\nB_PASSWORD='long,one;SEKRET'\nC_SECRET=\"/two words SEKRET\"\n",
		".config/fish/config.fish":  "set -gx GH_TOKEN SEKRET-123\r\n",
		".yarnrc.yml":               "npmRegistryServer: https://registry.example\nnpmAuthToken: SEKRET-123\n",
		".bunfig.toml":              `registry = {url = "https://registry.example", token = "SEKRET-123"}`,
		".gradle/gradle.properties": "org.gradle.jvmargs=-Xmx2g -Djavax.net.ssl.trustStorePassword=changeit\nmavenPassword=SEKRET-123\n",
		".gitconfig":                "[url \"https://me:SEKRET@git.example/\"]\n[http]\nextraheader = Authorization: Bearer SEKRET-123\n",
		".config/pnpm/rc":           "//registry.example/:_authToken=SEKRET\n",
	}
	harmless := map[string]string{
		".zshrc":             "export GH_TOKEN=$(gh auth token)\nexport SSH_KEY_PATH=keys/deploy-key\nSSH_KEY_TYPE=ed25519-sk\nKEYTIMEOUT=10000000\n",
		".config/git/config": "[url \"ssh://git@git.example/\"]\n[user]\nsigningKey = 0123456789ABCDEF\n[alias]\nkeys = \"shortlog -sn\"\n",
	}
	for _, files := range []map[string]string{secret, harmless} {
		for name, content := range files {
			dshtest.WriteFile(t, filepath.Join(home, name), content)
		}
	}
	_, policies := boot(t, dshtest.Options{Env: []string{"HOME=" + home}})
	p, copies := policies.Resolve(nil), ""
	for name := range secret {
		assert.False(t, p.CanRead(filepath.Join(home, name)), name)
	}
	for name := range harmless {
		assert.True(t, p.CanRead(filepath.Join(home, name)), name)
	}
	for _, substitute := range p.Substitutes {
		content, err := os.ReadFile(substitute.Copy)
		require.NoError(t, err)
		copies += string(content)
	}
	assert.NotContains(t, copies, "SEKRET")
	for _, kept := range []string{"alias l=ls", " A=b", "@db/app", `url = "https://registry.example"`, "=changeit", "x)|cat"} {
		assert.Contains(t, copies, kept)
	}
}

func TestSecretsAreTakenOutOfIncludedGitConfigs(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	dshtest.WriteFile(t, home+"/.gitconfig", "[include]\r\npath = plain # why\r\npath = missing\r\npath = ~/git/local")
	dshtest.WriteFile(t, home+"/plain", "[user]\nname = Plain\n")
	dshtest.WriteFile(t, home+"/git/local", "[include]\npath = \"my tokens\"\n[core]\nabbrev = 9\n")
	_, policies := boot(t, dshtest.Options{Env: []string{"HOME=" + home}})
	for _, email := range []string{"first@example.test", "second@example.test"} {
		dshtest.WriteFile(t, home+"/git/my tokens", "[github]\ntoken = SEKRET-123\n[user]\nemail = "+email+"\n")
		p, git := policies.Resolve(nil), exec.Command("git", "config", "--global", "--includes", "--list")
		assert.False(t, p.CanRead(home+"/git/my tokens"))
		assert.True(t, p.CanRead(home+"/plain"))
		git.Env = []string{"HOME=" + home}
		for _, substitute := range p.Substitutes {
			if substitute.Variable != "" {
				git.Env = append(git.Env, substitute.Variable+"="+substitute.Value)
			}
		}
		listed, err := git.CombinedOutput()
		require.NoError(t, err, string(listed))
		assert.NotContains(t, string(listed), "SEKRET")
		for _, kept := range []string{"user.name=Plain", "core.abbrev=9", email} {
			assert.Contains(t, string(listed), kept)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	_, policies := boot(b, dshtest.Options{})
	for b.Loop() {
		policies.Resolve(nil)
	}
}

func TestContextIsSentOnlyOnChange(t *testing.T) {
	tree, _ := boot(t, dshtest.Options{})
	a := tree.Agent()
	tree.Ask(a, "one")
	tree.Ask(a, "two")
	require.NoError(t, sandbox.ModeSet.Append(a.Session(), sandbox.ModeChange{Mode: sandbox.FullAccess}))
	tree.Ask(a, "three")
	requests := tree.Model.Requests()
	said := requests[2].Texts("user")
	require.Len(t, said, 3)
	assert.Contains(t, said[0], "read-only")
	assert.Equal(t, "two", said[1])
	assert.Contains(t, said[2], "danger-full-access")
	assert.Equal(t, requests[0].Texts("system"), requests[2].Texts("system"))
}

func TestDelegation(t *testing.T) {
	tree, policies := boot(t, dshtest.Options{Patch: "- {id: sandbox-policy, config: {mode: workspace-write}}"})
	parent := tree.Agent()
	set := func(mode sandbox.Mode) {
		require.NoError(t, sandbox.ModeSet.Append(parent.Session(), sandbox.ModeChange{Mode: mode}))
	}
	plain := tree.Start(agent.Spec{Owner: parent, Header: session.Header{Cwd: "/"}})
	assert.Empty(t, dshtest.Logged(t, plain.Session(), sandbox.ModeSet), "the default is not copied")
	assert.Equal(t, policies.Resolve(parent).Writable, policies.Resolve(plain).Writable)

	set(sandbox.FullAccess)
	tree.Ask(parent, "one")
	seed := parent.Session().Events()
	set(sandbox.ReadOnly)
	fork := tree.Start(agent.Spec{Owner: parent, Seed: seed})
	assert.Equal(t, sandbox.ReadOnly, policies.Mode(fork))

	for _, child := range []*agent.Agent{plain, fork} {
		tree.Ask(child, "work")
		mode := policies.Mode(child)
		child.Dispose()
		set(sandbox.FullAccess)
		resumed := tree.Start(agent.Spec{Owner: parent, Resume: true, Header: session.Header{ID: child.ID()}})
		assert.Equal(t, mode, policies.Mode(resumed))
		assert.Equal(t, []approval.PolicyChange{{Policy: approval.Never, Source: "delegation"}}, dshtest.Logged(t, resumed.Session(), approval.PolicySet))
	}
	assert.True(t, tree.Model.Requests()[1].Mentions("delegated subagent"))
}
