package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/dsh-go/dsh/dshtest"
)

// server is a Temporal development server on loopback.
type server struct {
	address string
	dir     string
	args    []string
	process *exec.Cmd
	client  client.Client
}

// shared serves the tests that leave their server alone. Each has a task queue of its own.
var shared struct {
	sync.Mutex
	*server
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared.server != nil {
		shared.close()
	}
	os.Exit(code)
}

func needTemporal(t testing.TB) {
	t.Helper()
	dshtest.Slow(t, "temporalio-cli from conda-forge")
	if _, err := exec.LookPath("temporal"); err != nil {
		const advice = "this needs the program temporal in PATH: install temporalio-cli from conda-forge"
		require.NotEqual(t, "1", os.Getenv("DSH_TEST_TEMPORAL"), advice)
		t.Skip(advice)
	}
}

func sharedServer(t testing.TB) *server {
	needTemporal(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = newServer(t)
		shared.start(t)
	}
	return shared.server
}

// durableServer keeps its state in a file, so that it can be killed and started again.
func durableServer(t testing.TB) *server {
	needTemporal(t)
	s := newServer(t, "--db-filename", "temporal.db")
	t.Cleanup(s.close)
	s.start(t)
	return s
}

func newServer(t testing.TB, args ...string) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	s := &server{address: listener.Addr().String()}
	s.args = append([]string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port}, args...)
	s.dir, err = os.MkdirTemp("", "temporal")
	require.NoError(t, err)
	silent := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	s.client, err = client.NewLazyClient(client.Options{HostPort: s.address, Logger: silent})
	require.NoError(t, err)
	return s
}

func (s *server) start(t testing.TB) {
	s.process = exec.Command("temporal", s.args...)
	s.process.Dir, s.process.Env = s.dir, []string{"HOME=" + s.dir}
	require.NoError(t, s.process.Start())
	answers := func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		request := &workflowservice.DescribeNamespaceRequest{Namespace: client.DefaultNamespace}
		_, err := s.client.WorkflowService().DescribeNamespace(ctx, request)
		return err == nil
	}
	require.Eventually(t, answers, dshtest.Timeout, 100*time.Millisecond, "the server starts")
}

func (s *server) kill() {
	if s.process.Process != nil {
		_ = s.process.Process.Kill() // It may have been killed already.
		_ = s.process.Wait()
	}
}

func (s *server) close() {
	s.client.Close()
	s.kill()
	os.RemoveAll(s.dir)
}
