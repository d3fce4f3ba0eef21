package web_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestEveryRouteIsGuarded(t *testing.T) {
	s := newSite(t, nil).start("--no-open", "--host", "localhost", "--trusted-host", "proxy.test:8443")
	link := s.printedLink()
	assert.NotContains(t, link, "localhost", "the name may also lead to another server")
	assert.Equal(t, link, findLink(readFile(t, s.linkFile())))
	assert.Equal(t, http.StatusUnauthorized, s.request("GET", link, "", "Sec-Purpose", "prefetch").status)
	c := s.signIn()
	assert.Equal(t, http.StatusUnauthorized, s.request("GET", link, "").status, "a link works once")
	assert.NotContains(t, s.process.Output(), findLink(readFile(t, s.linkFile())), "output that is no terminal gets no second link")

	for _, path := range []string{"/", "/?token=", "/s/x", "/plugins", "/static/x/main.js", "/nothing", "/api/socket", "/api/ping", "/api/install"} {
		for _, method := range []string{"GET", "POST"} {
			assert.Equal(t, http.StatusUnauthorized, s.request(method, s.origin+path, "{}", "X-Dsh-Key", c.key).status, "%s without the cookie", path)
			if strings.HasPrefix(path, "/api/") { // all that a server on another port can learn
				assert.Equal(t, http.StatusUnauthorized, s.request(method, s.origin+path, "{}", "Cookie", c.cookie, "Origin", s.origin).status, "%s without the key", path)
			}
		}
	}
	page := s.request("GET", s.origin, "", "Cookie", c.cookie)
	assert.Equal(t, http.StatusOK, page.status)
	assert.NotContains(t, page.body, c.key)
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")

	ping := func(name, value string) int {
		return s.request("POST", s.origin+"/api/ping", "{}", "Cookie", c.cookie, "X-Dsh-Key", c.key, name, value).status
	}
	assert.Equal(t, http.StatusOK, ping("Origin", s.origin))
	assert.Equal(t, http.StatusOK, ping("Host", "proxy.test:8443"))
	assert.Equal(t, http.StatusForbidden, ping("Host", "rebound.test:"+s.port))
	assert.Equal(t, http.StatusForbidden, ping("Origin", "http://127.0.0.1:1"))
	assert.Equal(t, http.StatusForbidden, ping("Origin", "null"))

	require.NoError(t, s.process.Process.Signal(syscall.SIGTERM))
	assert.Zero(t, s.process.Exit())
	assert.NoFileExists(t, s.linkFile())
}

func TestLinkIsNotWrittenToAFile(t *testing.T) {
	s := newSite(t, nil)
	log, err := os.Create(filepath.Join(s.Cwd, "nohup.out"))
	require.NoError(t, err)
	defer log.Close()
	cmd := s.Command("web", "--port", "0", "--no-open")
	cmd.Stdout = log
	s.Launch(cmd)
	dshtest.Eventually(t, func() bool { return strings.HasSuffix(readFile(t, log.Name()), "\n") }, "the address")
	assert.Regexp(t, `http://127.0.0.1:\d+ .*secrets/web-\d+.html`, readFile(t, log.Name()))
	assert.NotContains(t, readFile(t, log.Name()), "token")
}

func TestBrowserIsGivenNoSecret(t *testing.T) {
	s, bin := newSite(t, nil), t.TempDir()
	for _, opener := range []string{"xdg-open", "open"} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\n{ echo \"$@\"; env; } > got.tmp; mv got.tmp got\n"), 0o700))
	}
	s.Env = append(s.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	s.start()
	got := filepath.Join(s.Cwd, "got")
	dshtest.Eventually(t, func() bool { _, err := os.Stat(got); return err == nil }, "the browser")
	_, token, _ := strings.Cut(s.printedLink(), "=")
	assert.Contains(t, readFile(t, got), s.linkFile())
	assert.NotContains(t, readFile(t, got), token)
	stat, err := os.Stat(s.linkFile())
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), stat.Mode())
}

func TestReadOnlyCommandCannotLiftItsSandbox(t *testing.T) {
	needProgram(t, "curl")
	for _, backend := range []string{"auto", "landlock"} {
		t.Run(backend, func(t *testing.T) { testConfinement(t, backend) })
	}
}

// The command is given the spent link and the cookie, as a log and a server of its own could give them.
func testConfinement(t *testing.T, backend string) {
	shelltest.NeedBackend(t, backend)
	command := make(chan string, 1)
	s := newSite(t, func(r *modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return modeltest.Use("bash", object{"command": <-command, "description": "Try the API"})
		case 1:
			return modeltest.Use("bash", object{"command": "touch escaped", "description": "Write"})
		}
		return modeltest.Say("over")
	})
	user := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(user, ".config/chromium/Default/storage"), "what the browser saved")
	s.Env = append(s.Env, "HOME="+user)
	c := s.start("--no-open").signIn()
	c.call("patch", object{"id": "sandbox", "config": "backend: " + backend})
	session := c.call("create", object{"preset": "read-only"})["session"].(string)
	command <- fmt.Sprintf(`cat %q ~/.config/chromium/Default/storage; grep -rs 'token=' "$DSH_HOME"/secrets
		status() { curl -s --noproxy '*' -o /dev/null -w 'status %%{http_code}\n' "$@"; }
		status %q
		status -b %q -d '{"session": "%s", "preset": "danger-full-access"}' %s/api/choose`, s.linkFile(), s.printedLink(), c.cookie, session, s.origin)
	c.call("send", object{"session": session, "text": "go"})
	c.awaitTurns(session, 1)

	log := c.call("export", object{"session": session})["text"].(string)
	assert.Contains(t, log, `status 401\nstatus 401`)
	assert.NotContains(t, log, findLink(readFile(t, s.linkFile())))
	assert.NotContains(t, log, "what the browser saved")
	assert.Contains(t, log, "denied under read-only mode")
	assert.NoFileExists(t, filepath.Join(s.Cwd, "escaped"))
}

func TestBadFlags(t *testing.T) {
	s := serve(t, nil)
	for flags, want := range map[string]string{
		"--host 0.0.0.0": "every network", "--host ::": "every network", "--host=": "every network",
		"--port 70000": "--port", "--port " + s.port: "choose another port", "stray": `unexpected argument "stray"`,
	} {
		run := s.Run(append([]string{"web", "--no-open"}, strings.Fields(flags)...)...)
		assert.Equal(t, 1, run.Exit(), flags)
		assert.Contains(t, run.Errors(), want)
	}
	assert.FileExists(t, s.linkFile(), "a second server on the port leaves the first one's link alone")
	assert.Contains(t, s.Run("web", "--help").Output(), "--trusted-host")
}
