package remote_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// sshd is a server on loopback with its own keys. In its mount namespace, and only there, Root holds
// what this machine has in backing.
type sshd struct {
	Root, backing string
	// Config is that of a client, which has the hosts box, stranger and locked.
	Config string
}

func need(t testing.TB, program, debianPackage string) string {
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("DSH_TEST_SANDBOX") != "" {
		t.Fatalf("install %s", debianPackage)
	}
	t.Skipf("install %s", debianPackage)
	return ""
}

func needGopls(t testing.TB) {
	if _, err := exec.LookPath("gopls"); err != nil && os.Getenv("DSH_TEST_LSP") != "1" {
		t.Skip("install gopls; DSH_TEST_LSP=1 insists")
	}
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

func read(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func startSSHD(t testing.TB) *sshd {
	server, bwrap := need(t, "sshd", "openssh-server"), need(t, "bwrap", "bubblewrap")
	keygen, dir := need(t, "ssh-keygen", "openssh-client"), tempDir(t)
	s := &sshd{Root: tempDir(t), backing: tempDir(t), Config: dir + "/ssh_config"}
	for _, key := range []string{"host", "user", "wrong"} {
		require.NoError(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+key).Run())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	require.NoError(t, listener.Close())
	me, err := user.Current()
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(s.backing+"/home", 0o700))
	dshtest.WriteFile(t, s.backing+"/home/.bashrc", "echo only the login reads this >&2")

	fill := strings.NewReplacer("DIR", dir, "PORT", fmt.Sprint(port), "ROOT", s.Root, "LOGIN", me.Username,
		"SEARCHED", os.Getenv("PATH")).Replace
	dshtest.WriteFile(t, dir+"/sshd_config", fill(`ListenAddress 127.0.0.1:PORT
HostKey DIR/host
AuthorizedKeysFile DIR/user.pub
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
SetEnv HOME=ROOT/home PATH=SEARCHED ON_THE_FAR_END=yes
`))
	dshtest.WriteFile(t, dir+"/known_hosts", "box "+read(t, dir+"/host.pub"))
	dshtest.WriteFile(t, s.Config, fill(`Host stranger
  HostKeyAlias stranger
Host locked
  IdentityFile DIR/wrong
Host * !locked
  IdentityFile DIR/user
Host *
  HostName 127.0.0.1
  Port PORT
  User LOGIN
  HostKeyAlias box
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile DIR/known_hosts
  GlobalKnownHostsFile /dev/null
`))
	log, err := os.Create(dir + "/log")
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(bwrap, "--die-with-parent", "--dev-bind", "/", "/", "--bind", s.backing, s.Root,
		"--tmpfs", "/run", "--dir", "/run/sshd", server, "-D", "-e", "-f", dir+"/sshd_config")
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
	})
	listening := func() bool { return strings.Contains(read(t, log.Name()), "Server listening") }
	dshtest.Eventually(t, func() bool {
		select {
		case <-ended:
			return true
		default:
			return listening()
		}
	}, "sshd starts")
	if !listening() && os.Getenv("DSH_TEST_SANDBOX") == "" {
		t.Skip("sshd cannot have a mount namespace here: " + read(t, log.Name()))
	}
	require.True(t, listening(), read(t, log.Name()))
	// An account whose shell is nologin, as on some build machines, runs nothing over ssh.
	said, err := exec.Command("ssh", "-F", s.Config, "box", "true").CombinedOutput()
	if err != nil && os.Getenv("DSH_TEST_SANDBOX") == "" {
		t.Skipf("%s cannot log in over ssh: %s", me.Username, said)
	}
	require.NoError(t, err, string(said))
	return s
}

// use makes a world's dsh reach this server.
func (s *sshd) use(t testing.TB, w *dshtest.World) {
	dshtest.WriteFile(t, w.Home+"/cordis.patch.yml", fmt.Sprintf("- {id: remote, config: {ssh: [ssh, -F, %q]}}\n", s.Config))
}
