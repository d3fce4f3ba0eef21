package launch_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

func dirWith(t *testing.T, dotEnv string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(dotEnv), 0o600))
	return dir
}

func read(t *testing.T, cwd, home string, inherited ...string) *launch.Env {
	return launch.ReadEnv(inherited, cwd, home, func(err error) { t.Errorf("warned: %v", err) })
}

func TestPrecedence(t *testing.T) {
	env := read(t, dirWith(t, "A=project\nB=project\nD=\n"), dirWith(t, "A=user\nB=user\nC=user\nD=user\n"), "A=process", "C=")
	for name, want := range map[string]launch.Source{"A": launch.FromProcess, "B": launch.FromProjectEnv, "C": launch.FromUserEnv, "D": launch.FromUserEnv, "E": ""} {
		_, source := env.Lookup(name)
		assert.Equal(t, want, source, name)
	}
	assert.Equal(t, map[string]string{"A": "process", "B": "project", "C": "user", "D": "user"}, env.All())
	assert.Equal(t, map[string]string{"B": "project"}, env.All(launch.FromProjectEnv))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{
		"KEY=值\n",
		"# note\rKEY=值\r",
		"\uFEFF# note\r\n\r\nexport KEY=\"值\" # why\r\n",
		"\xff\xfeK\x00E\x00Y\x00=\x00\x3c\x50\r\x00\n\x00",
	} {
		assert.Equal(t, map[string]string{"KEY": "值"}, read(t, dirWith(t, content), t.TempDir()).All(), "%q", content)
	}
}

func TestStartUpVariablesAreIgnored(t *testing.T) {
	for _, name := range []string{"deepseek_base_url", "https_proxy", "PATH", "LD_PRELOAD", "PYTHONPATH", "GIT_CONFIG_COUNT"} {
		assert.Equal(t, map[string]string{"A": "kept"}, read(t, dirWith(t, name+"=x\nA=kept\n"), t.TempDir()).All())
	}
	var warnings []error
	cwd, home := dirWith(t, "DSH_HOME=x\n"), dirWith(t, "HTTPS_PROXY=x\n")
	assert.Empty(t, launch.ReadEnv(nil, cwd, home, func(err error) { warnings = append(warnings, err) }).All())
	require.Len(t, warnings, 2, "these lines were meant for dsh")
	assert.ErrorContains(t, warnings[1], filepath.Join(cwd, ".env")+": DSH_HOME is ignored")
	assert.Len(t, read(t, dirWith(t, "NODE_ENV=x\nMY_PATH=x\n"), t.TempDir()).All(), 2)
}

func TestABrokenFileWarnsWithoutQuotingIt(t *testing.T) {
	var warning error
	env := launch.ReadEnv(nil, dirWith(t, "A='two\nlines'\nKEY=\"hunter2\njust words\nC=kept"), dirWith(t, "B=user\n"), func(err error) { warning = err })
	require.ErrorContains(t, warning, ".env:3: ")
	assert.NotContains(t, warning.Error(), "hunter2")
	assert.Equal(t, map[string]string{"A": "two\nlines", "B": "user", "C": "kept"}, env.All())
}

func TestValuesAreLiteral(t *testing.T) {
	env := read(t, dirWith(t, `A=pa$WORD ${B} # why
my-b = "x\n$A\d#"
C='x\n'
D=
E={"k": "v"}
OPENAI_BASE_URL=http://localhost
`), t.TempDir())
	want := map[string]string{"A": "pa$WORD ${B}", "my-b": "x\n$A\\d#", "C": `x\n`, "D": "", "E": `{"k": "v"}`, "OPENAI_BASE_URL": "http://localhost"}
	assert.Equal(t, want, env.All())
}

func TestParentsAndVirtualEnvironmentsAreNotRead(t *testing.T) {
	cwd := filepath.Join(dirWith(t, "A=parent\n"), "project")
	require.NoError(t, os.MkdirAll(filepath.Join(cwd, ".env"), 0o700))
	assert.Empty(t, read(t, cwd, t.TempDir()).All())
}
