package sandboxlocal_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const socketFlag = "--use-socket"

// useSocket is a program that does one thing with a socket or a terminal.
func useSocket(action string, args []string) {
	must := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
	}
	dial := func(network, address string) {
		conn, err := net.Dial(network, address)
		must(err)
		_, err = io.Copy(os.Stdout, conn)
		must(err)
	}
	switch action {
	case "dial":
		dial(args[0], args[1])
	case "send":
		conn, err := net.Dial(args[0], args[1])
		must(err)
		_, err = conn.Write([]byte("leaked"))
		must(err)
	case "serve", "both":
		listener, err := net.Listen(args[0], args[1])
		must(err)
		if action == "serve" {
			must(os.WriteFile("address", []byte(listener.Addr().String()), 0o600))
			greet(listener, new(atomic.Int32))
		}
		go greet(listener, new(atomic.Int32))
		dial(args[0], listener.Addr().String())
	case "fast-open":
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		must(err)
		to, err := net.ResolveTCPAddr("tcp", args[0])
		must(err)
		must(unix.Sendto(socket, []byte("leaked"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Port: to.Port, Addr: [4]byte(to.IP.To4())}))
	case "terminal", "type":
		master, name, err := newTerminal()
		must(err)
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, master.Fd(), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY)
		if errno != 0 {
			must(errno)
		}
		named, err := os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
		must(err)
		if action == "type" {
			_, _ = unix.Setsid() // it may lead a session already
			must(unix.IoctlSetInt(int(peer), unix.TIOCSCTTY, 0))
			fmt.Println("typing")
			must(unix.IoctlSetPointerInt(int(peer), unix.TIOCSTI, 'x'))
		}
		_, err = named.WriteString("hello")
		must(err)
		_, err = io.CopyN(os.Stdout, master, 5)
		must(err)
	case "open":
		_, err := os.OpenFile(args[0], os.O_RDWR|unix.O_NOCTTY, 0)
		must(err)
	}
	syscall.Exit(0)
}

func newTerminal() (master *os.File, name string, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, "", err
	}
	if err := unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		return nil, "", err
	}
	index, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	return master, fmt.Sprint("/dev/pts/", index), err
}

func greet(listener net.Listener, visits *atomic.Int32) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		visits.Add(1)
		fmt.Fprint(conn, "hello")
		conn.Close()
	}
}

// standIn is a server outside the sandbox.
func standIn(t *testing.T, network, address string, visits *atomic.Int32) string {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go greet(listener, visits)
	return listener.Addr().String()
}

// socketWorld returns a world with a sandbox section, and the start of a command that runs useSocket.
func socketWorld(t *testing.T, backend string, mode sandbox.Mode, root, section string) (*world, string) {
	(&world{t: t, root: root}).write("home/settings.yaml", "sandbox: {"+section+"}\n")
	w := newWorldWith(t, backend, mode, root, "home", dshtest.Options{Plugins: []plugin.Definition{settings.Plugin()}})
	return w, w.self() + " " + socketFlag + " "
}

func TestConfinesSockets(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		for _, mode := range []sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite} {
			w, use := socketWorld(t, backend, mode, outsideTemp(t), "")
			var visits atomic.Int32
			temp, err := os.MkdirTemp("", "dsh-test-")
			require.NoError(t, err)
			defer os.RemoveAll(temp)
			for _, address := range []string{w.root + "/outside/bus", w.Cwd + "/editor", temp + "/server", "@" + w.root} {
				output := w.bash(use + "dial unix " + standIn(t, "unix", address, &visits))
				assert.Contains(t, output, "operation not permitted", address)
				assert.Contains(t, output, sandbox.EscalationHint, address)
			}
			w.refused(
				"ln -s ../outside/bus soft; "+use+"dial unix soft",
				"ln editor hard; "+use+"dial unix hard",
				use+"dial unix /proc/self/cwd/editor",
				use+"both unix mine; mv editor mine; "+use+"dial unix mine",
			)
			assert.Zero(t, visits.Load())
			assert.Equal(t, "hello", w.bash(use+"dial tcp "+standIn(t, "tcp", "127.0.0.1:0", &visits)))
		}
	})
}

func TestConfinesNoSocketOfACommandsOwn(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		for _, section := range []string{"", "network: false"} {
			w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), section)
			w.caller = w.Agent()
			for _, place := range []string{"unix one", "unixpacket $PWD/two", "unix @" + w.root, "tcp 127.0.0.1:0"} {
				assert.Equal(t, "hello", w.bash(use+"both "+place), place)
			}
			assert.Contains(t, w.bash(use+"dial unix one"), "connection refused", "its server has gone")
			assert.Contains(t, w.bash(use+"dial unix none"), "no such file")
			for _, place := range []string{"unix job", "tcp 127.0.0.1:0"} {
				w.allowed("rm -f address")
				shelltest.Bash(t, w.Tree, w.caller, use+"serve "+place, "run_in_background", true)
				network, _, _ := strings.Cut(place, " ")
				assert.Equal(t, "hello", w.bash("until [ -s address ]; do sleep 0.01; done; "+use+"dial "+network+" $(< address)"))
			}
			if section == "" {
				w.write("work/plugins/a.wasm", "code")
				w.PluginDirs = []string{"plugins"}
				assert.Equal(t, "hello", w.bash(use+"dial unix job"), "from another sandbox")
			}
		}
	})
}

func TestConfinesSocketsButTheNamedOnes(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		root := outsideTemp(t)
		section := fmt.Sprintf("network: false, sockets: [%[1]s/db, %[1]s/outside, %[1]s/work/link]", root)
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, root, section)
		var visits atomic.Int32
		for _, name := range []string{"db", "outside/db"} {
			assert.Equal(t, "hello", w.bash(use+"dial unix "+standIn(t, "unix", filepath.Join(root, name), &visits)))
		}
		w.allowed("ln -s " + standIn(t, "unix", root+"/db2", &visits) + " link")
		w.refused(use+"dial unix link", use+"dial unix ../db2")
		assert.EqualValues(t, 2, visits.Load())
	})
}

func TestConfinesTheNetwork(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "network: false")
		var visits atomic.Int32
		server := standIn(t, "tcp", "127.0.0.1:0", &visits)
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		require.NoError(t, err)
		defer udp.Close()

		w.refused(use+"dial tcp "+server, use+"fast-open "+server)
		assert.Zero(t, visits.Load())
		if backend == "landlock" { // bubblewrap's own loopback just has no such server
			assert.Contains(t, w.bash(use+"dial tcp "+server+" 2>&1 | tail"), sandbox.NetworkDenialMarker)
		}
		w.bash(use + "send udp " + udp.LocalAddr().String())
		_, err = udp.WriteTo([]byte("first"), udp.LocalAddr())
		require.NoError(t, err)
		packet := make([]byte, 10)
		n, _, err := udp.ReadFrom(packet)
		require.NoError(t, err)
		assert.Equal(t, "first", string(packet[:n]))

		policy := dshtest.Service(w.Tree, sandbox.PolicyKey).Resolve(nil)
		assert.False(t, policy.CanUseNetwork())
		w, use = socketWorld(t, backend, sandbox.FullAccess, outsideTemp(t), "network: false")
		assert.Equal(t, "hello", w.bash(use+"dial tcp "+server))
	})
}

func TestConfinesAServerToLoopback(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	require.NoError(t, err)
	at := slices.IndexFunc(addresses, func(a net.Addr) bool { return a.(*net.IPNet).IP.IsGlobalUnicast() })
	if at < 0 {
		t.Skip("this machine has only loopback")
	}
	own := addresses[at].(*net.IPNet).IP.String()
	eachBackend(t, func(t *testing.T, backend string) {
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "network: false")
		var visits atomic.Int32
		server := standIn(t, "tcp", net.JoinHostPort(own, "0"), &visits)
		assert.Contains(t, w.bash(use+"dial tcp "+server), sandbox.NetworkDenialMarker)
		assert.Zero(t, visits.Load())
		if backend == "bubblewrap" { // its ports are not this machine's
			return
		}
		w.caller = w.Agent()
		shelltest.Bash(t, w.Tree, w.caller, use+"serve tcp :0", "run_in_background", true)
		_, port, err := net.SplitHostPort(w.bash("until [ -s address ]; do sleep 0.01; done; cat address"))
		require.NoError(t, err)
		assert.Equal(t, "hello", w.bash(use+"dial tcp 127.0.0.1:"+port))
		_, err = net.Dial("tcp", net.JoinHostPort(own, port))
		assert.ErrorIs(t, err, unix.ECONNREFUSED)
	})
}

func TestConfinesTerminals(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w, use := socketWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "")
		master, name, err := newTerminal()
		require.NoError(t, err)
		defer master.Close()
		w.refused(use + "open " + name)
		assert.Equal(t, "hello", w.bash(use+"terminal"))
		assert.Regexp(t, `(?s)typing.*operation not permitted`, w.bash(use+"type"))
		w.allowed("rm $(mktemp -p /dev/shm)")
	})
}

func TestAServerSeesTheUserThatACommandBecame(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root's commands can become another user")
	}
	eachBackend(t, func(t *testing.T, backend string) {
		root := outsideTemp(t)
		w, _ := socketWorld(t, backend, sandbox.WorkspaceWrite, root, "sockets: ["+root+"/db]")
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: root + "/db"})
		require.NoError(t, err)
		defer listener.Close()
		require.NoError(t, errors.Join(os.Chmod(root, 0o755), os.Chmod(root+"/db", 0o777)))
		command := "setpriv --reuid 65534 --regid 65534 --clear-groups /dev/fd/3 " + socketFlag + " send unix ../db 3< " + w.self()
		require.NotContains(t, w.bash(command), "[exit code")
		conn, err := listener.AcceptUnix()
		require.NoError(t, err)
		defer conn.Close()
		file, err := conn.File()
		require.NoError(t, err)
		defer file.Close()
		peer, err := unix.GetsockoptUcred(int(file.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
		require.NoError(t, err)
		assert.EqualValues(t, 65534, peer.Uid)
	})
}
