package web_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// site is the real program serving the app.
type site struct {
	*dshtest.World
	t       testing.TB
	process *dshtest.Process
	origin  string
	port    string
}

// newSite answers the request for a title itself, and leaves the rest to script.
func newSite(t testing.TB, script modeltest.Script) *site {
	return &site{t: t, port: "0", World: dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if dshtest.IsTitle(r) {
			return modeltest.Say("A short title")
		}
		return script(r)
	})}
}

func serve(t testing.TB, script modeltest.Script) *site { return newSite(t, script).start("--no-open") }

// start uses the port of the last start, if there was one.
func (s *site) start(flags ...string) *site {
	s.process = s.Start(append([]string{"web", "--port", s.port}, flags...)...)
	dshtest.Eventually(s.t, func() bool { return strings.HasSuffix(s.process.Output(), "\n") }, "the link")
	link, err := url.Parse(s.printedLink())
	require.NoError(s.t, err)
	s.origin, s.port = "http://"+link.Host, link.Port()
	return s
}

func (s *site) kill() {
	require.NoError(s.t, s.process.Process.Signal(syscall.SIGKILL))
	s.process.Exit()
}

func findLink(text string) string {
	return regexp.MustCompile(`http://[\w.:]+/\?token=\w+`).FindString(text)
}

func (s *site) printedLink() string { return findLink(s.process.Output()) }
func (s *site) linkFile() string    { return filepath.Join(s.Home, "secrets", "web-"+s.port+".html") }

func readFile(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// client uses the API as a page does.
type client struct {
	*site
	cookie, key string
}

type response struct {
	status int
	header http.Header
	body   string
}

// request takes headers as names and values in turn.
func (s *site) request(method, address, body string, headers ...string) response {
	r, err := http.NewRequestWithContext(context.Background(), method, address, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	answer, err := http.DefaultClient.Do(r)
	require.NoError(s.t, err)
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	require.NoError(s.t, err)
	return response{answer.StatusCode, answer.Header, string(data)}
}

func (s *site) signIn() *client {
	page := s.request("GET", findLink(readFile(s.t, s.linkFile())), "")
	require.Equal(s.t, http.StatusOK, page.status)
	cookie, _, _ := strings.Cut(page.header.Get("Set-Cookie"), ";")
	return &client{s, cookie, regexp.MustCompile(`dsh-key" content="(\w+)`).FindStringSubmatch(page.body)[1]}
}

type object = map[string]any

func (c *client) post(path, body string) response {
	return c.request("POST", c.origin+"/api/"+path, body, "Cookie", c.cookie, "X-Dsh-Key", c.key)
}

func (c *client) call(method string, in object) object {
	c.t.Helper()
	answer := c.post(method, string(jsonx.Must(in)))
	require.Equal(c.t, http.StatusOK, answer.status, answer.body)
	out, _ := jsonx.Decode[object]([]byte(answer.body))
	return out
}

// refusal returns why a call failed, which it must.
func (c *client) refusal(method string, in object) string {
	c.t.Helper()
	answer := c.post(method, string(jsonx.Must(in)))
	require.Equal(c.t, http.StatusBadRequest, answer.status, answer.body)
	return answer.body
}

func (c *client) begin(text string) (session string) {
	session = c.call("create", object{})["session"].(string)
	c.call("send", object{"session": session, "text": text})
	return session
}

// awaitTurns waits until n turns of a session have ended.
func (c *client) awaitTurns(session string, n int) {
	dshtest.Eventually(c.t, func() bool {
		return c.call("events", object{"session": session, "text": "turn/end"})["total"].(float64) >= float64(n)
	}, "the end of a turn")
}

type socket struct {
	*websocket.Conn
	t testing.TB
}

func (c *client) watch(wanted object) socket {
	conn, _, err := websocket.Dial(context.Background(), c.origin+"/api/socket", //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{Subprotocols: []string{"dsh"}, HTTPHeader: http.Header{"Cookie": {c.cookie}, "X-Dsh-Key": {c.key}}})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	require.NoError(c.t, conn.Write(context.Background(), websocket.MessageText, jsonx.Must(wanted)))
	return socket{conn, c.t}
}

// until returns the first frame that holds text.
func (s socket) until(text string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), dshtest.Timeout)
	defer cancel()
	for {
		_, frame, err := s.Read(ctx)
		require.NoError(s.t, err, "waiting for %s", text)
		if bytes.Contains(frame, []byte(text)) {
			return frame
		}
	}
}

func needProgram(t testing.TB, name string) string {
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("DSH_TEST_BROWSER") != "1" {
		t.Skipf("%s is not installed", name)
	}
	require.NoError(t, err)
	return path
}

// await holds a reply back, but not past the end of its request.
func await(r *modeltest.Request, release <-chan struct{}) {
	select {
	case <-release:
	case <-r.Context.Done():
	}
}

// worker answers for a child that must give a report.
func worker(status, summary string) modeltest.Reply {
	report := object{"status": status, "summary": summary, "evidence": []string{}, "nextSteps": []string{}, "blocker": ""}
	if status == "continue" {
		report["nextSteps"] = []string{fmt.Sprintf("Go on from %q", summary)}
	} else {
		report["evidence"] = []string{"The tests pass"}
	}
	return modeltest.Use("structured_output", report)
}
