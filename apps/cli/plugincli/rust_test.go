package plugincli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/guestbuild"
)

// needRust skips the test unless cargo can build the project, and returns the environment for that.
func (w world) needRust(project string) []string {
	dshtest.Slow(w.t, "Rust with its WebAssembly target")
	cache, err := os.UserCacheDir()
	require.NoError(w.t, err)
	// Cargo needs its own settings. The crates are built without optimisation, and kept between runs.
	env := append(os.Environ(), "DSH_HOME="+w.Home, "CARGO_TARGET_DIR="+filepath.Join(cache, "dsh-tests", "cargo"),
		"CARGO_PROFILE_RELEASE_OPT_LEVEL=0")
	if os.Getenv("DSH_TEST_RUST") == "1" {
		return env
	}
	libraries, _ := exec.Command("rustc", "--print", "target-libdir", "--target", guestbuild.RustTarget).Output()
	fetch := exec.Command("cargo", "fetch", "--offline", "--manifest-path", filepath.Join(project, "Cargo.toml"))
	if _, err := os.Stat(strings.TrimSpace(string(libraries))); err != nil || fetch.Run() != nil {
		w.t.Skip("Rust's WebAssembly target or the crates are not at hand; DSH_TEST_RUST=1 insists")
	}
	return append(env, "CARGO_NET_OFFLINE=true")
}

func TestRustProject(t *testing.T) {
	t.Parallel()
	w := world{dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("done"))), t}
	const name = "say-hi_2"
	w.ok("plugin", "new", name, "--lang", "rust")
	project, sources := filepath.Join(w.Cwd, name), filepath.Join(dshtest.Root(t), "plugins-src")
	builder := world{&dshtest.World{Env: w.needRust(project)}, t}

	// The SDK's own tests run in the project, so that its types are compiled only once for this machine.
	require.NoError(t, os.CopyFS(filepath.Join(project, "tests"), os.DirFS(filepath.Join(sources, "rust-sdk", "tests"))))
	cargo := exec.Command("cargo", "test", "--release")
	cargo.Dir = project
	builder.compile(cargo)
	builder.compile(w.Command("plugin", "add", name))
	assert.Equal(t, "Hello, \"Ada\"\n李!\n", w.ok("tool", "call", name, `{"name": "\"Ada\"\n李"}`))
	w.refused("name is empty", "tool", "call", name, `{"name": ""}`)
	w.refused("name", "tool", "call", name, `{"name": 1}`)

	server := httptest.NewServer(relayServer())
	t.Cleanup(server.Close)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), fmt.Sprintf("- id: relay\n  config: {server: %q}\n", server.Listener.Addr()))
	dshtest.WriteFile(t, filepath.Join(project, "src", "lib.rs"), w.read("testdata", "relay.rs"))
	require.NoError(t, os.Rename(project, filepath.Join(w.Cwd, "relay")))
	builder.compile(w.Command("plugin", "add", "relay", "--yes"))
	useRelay(w)
	serveRelay(w)
}

const relayedWords = 2000 // This is many times what either stream may have on its way.

// relayServer answers /pair only to two requests at once, and /dropped only once /endless has been dropped.
func relayServer() http.Handler {
	var pair sync.WaitGroup
	pair.Add(2)
	dropped, mux := make(chan struct{}), http.NewServeMux()
	mux.HandleFunc("/pair", func(w http.ResponseWriter, _ *http.Request) {
		pair.Done()
		pair.Wait()
		_, _ = w.Write([]byte{0, 255})
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		defer close(dropped)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, "数据库\r\n")
		}
	})
	mux.HandleFunc("/dropped", func(http.ResponseWriter, *http.Request) { <-dropped })
	mux.HandleFunc("/words", func(w http.ResponseWriter, _ *http.Request) {
		for i := range relayedWords {
			fmt.Fprintf(w, "%d,\n", i)
			w.(http.Flusher).Flush()
		}
	})
	return mux
}

func useRelay(w world) {
	t := w.t
	assert.JSONEq(t, "[0,255,0,255]", w.ok("tool", "call", "both", `{"path": "/pair"}`))
	assert.Equal(t, "数据库\n", w.ok("tool", "call", "first", `{"path": "/endless"}`))
	assert.Equal(t, "10\n", w.ok("tool", "call", "count", `{"path": ""}`))
	w.refused("read:", "tool", "call", "peek", `{"path": "relay/Cargo.toml"}`)
	w.refused("the path is empty", "tool", "call", "peek", `{"path": ""}`)

	var words strings.Builder
	for i := range relayedWords {
		fmt.Fprintf(&words, "%d,", i)
	}
	assert.Equal(t, words.String()+"\n", w.ok("-p", "--model", "relay/any", "Count."))
}

func serveRelay(w world) {
	t, p := w.t, w.Start("serve", "--port", "0")
	await := func(want string) {
		t.Helper()
		dshtest.Eventually(t, func() bool { return strings.Contains(p.Output()+p.Errors(), want) }, want)
	}
	await("dsh serve: ready")
	await("version 1 watches")
	route := regexp.MustCompile(`http://\S+`).FindString(p.Output()) + "/plugins/relay"
	response, err := http.Post(route, "text/plain", strings.NewReader("你好"))
	require.NoError(t, err)
	defer response.Body.Close()
	said, _ := io.ReadAll(response.Body)
	assert.Equal(t, "completed|你好|done", string(said))

	w.ok("config", "set", "relay", "version=2")
	await("version 2 watches")
	assert.Regexp(t, `(?s)version 1 was stopped: true.*version 2 watches`, p.Errors())
	w.ok("plugin", "remove", "relay")
	await("version 2 was stopped: true")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Zero(t, p.Exit())
}
