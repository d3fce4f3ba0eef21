package toolchains

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

const nobody = 65534

// machine is an ordinary user's home and project. They lie outside /tmp, which any command may write.
type machine struct {
	root, home, project string
	env                 []string
}

func newMachine(t *testing.T) *machine {
	root, err := os.MkdirTemp("/var/tmp", "dsh-test-")
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, exec.Command("chmod", "-R", "u+w", root).Run()) // Go's modules are read-only
		require.NoError(t, os.RemoveAll(root))
	})
	m := &machine{root: root, home: root + "/home", project: root + "/project"}
	m.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.home, "LANG=C.UTF-8", "DEEPSEEK_API_KEY=sk-test"}
	m.env = append(m.env, "MAVEN_OPTS=-Duser.home="+m.home) // Java takes no notice of HOME
	require.NoError(t, os.Mkdir(m.project, 0o755))
	m.write(t, m.home, files{".gitconfig": "[user]\nname = Tester\nemail = tester@example.test\n"})
	return m
}

// write adds files to a directory, as the user's.
func (m *machine) write(t *testing.T, dir string, content files) {
	for name, text := range content {
		dshtest.WriteFile(t, filepath.Join(dir, name), text)
	}
	if os.Geteuid() == 0 {
		require.NoError(t, exec.Command("chown", "-hR", fmt.Sprintf("%d:%d", nobody, nobody), m.root).Run())
	}
}

// run runs a program as the user, in the project.
func (m *machine) run(t *testing.T, env []string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = m.project, slices.Concat(env, m.env), time.Second
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// shell runs a command of the user's own, outside dsh.
func (m *machine) shell(t *testing.T, command string) string {
	t.Helper()
	output, err := m.run(t, nil, "bash", "-ec", command)
	require.NoError(t, err, "%s\n%s", command, output)
	return output
}

// need skips the test unless the user can run a command.
func (m *machine) need(t *testing.T, command, install string) {
	if output, err := m.run(t, nil, "bash", "-ec", command); err != nil {
		missing(t, fmt.Sprintf("install %s where a user who is not root can run it: %s", install, output))
	}
}

func missing(t *testing.T, why string) {
	if os.Getenv("DSH_TEST_TOOLCHAINS") == "1" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// install copies dsh to where the user can run it.
func (m *machine) install(t *testing.T) {
	require.NoError(t, exec.Command("install", "-m", "755", dshtest.Binary(t), m.root+"/dsh").Run())
}

// useBackend changes the only setting that differs from the defaults.
func (m *machine) useBackend(t *testing.T, backend string) {
	m.write(t, m.home, files{".dsh/cordis.patch.yml": "- {id: sandbox, config: {backend: " + backend + "}}\n"})
	output, err := m.run(t, nil, m.root+"/dsh", "tool", "call", "bash", `{"command": "true", "description": "Try"}`)
	if err != nil {
		require.Contains(t, output, "sandbox is unavailable")
		missing(t, "install or enable "+backend+": "+output)
	}
}

// dsh runs the program, which must succeed.
func (m *machine) dsh(t *testing.T, script modeltest.Script, args ...string) string {
	t.Helper()
	env := []string{"DEEPSEEK_BASE_URL=" + modeltest.Start(t, script).URL}
	output, err := m.run(t, env, append([]string{m.root + "/dsh"}, args...)...)
	require.NoError(t, err, output)
	return output
}

// newProject replaces the project with a repository of one commit.
func (m *machine) newProject(t *testing.T, content files) {
	m.shell(t, "find . -mindepth 1 -delete")
	m.write(t, m.project, content)
	m.shell(t, `printf '%s\n' node_modules target .venv __pycache__ >.gitignore
		git init -q; git add -A; git commit -qm First`)
}

// usersFiles describes every file in the home that is not dsh's.
func (m *machine) usersFiles(t *testing.T) files {
	found := files{}
	require.NoError(t, filepath.WalkDir(m.home, func(path string, entry fs.DirEntry, err error) error {
		if path == m.home+"/.dsh" || path == m.home+"/.cache/dsh" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		found[path] = fmt.Sprint(info.Size(), info.Mode(), info.ModTime())
		return nil
	}))
	return found
}
