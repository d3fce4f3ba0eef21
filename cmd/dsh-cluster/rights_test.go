package main

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestChildHasTheNarrowerOfTwoSandboxes(t *testing.T) {
	for name, c := range map[string]struct {
		user, worker string
		canWrite     bool
	}{
		"a request does not widen": {"danger-full-access", "read-only", false},
		"a request narrows":        {"read-only", "danger-full-access", false},
		"both allow":               {"danger-full-access", "danger-full-access", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t, shell)
			f.worker("east", "--permission", c.worker)
			outside := filepath.Join(t.TempDir(), "outside.txt")

			script := `return await agent('cat notes.txt; touch inside.txt ` + outside + `')`
			said := output[string](t, f.start(script, "--permission", c.user))

			assert.Contains(t, said, "committed")
			written, _ := filepath.Glob(outside)
			assert.Equal(t, c.canWrite, len(written) == 1)
			assert.Equal(t, c.canWrite, f.git("status", "--short") != "")
		})
	}
}

func TestWorkerUsesItsOwnKeyAndNoSecretReachesTemporal(t *testing.T) {
	const usersKey, workersKey = "sk-of-the-user-0123456789", "sk-of-the-worker-0123456789"
	f := parallelFixture(t, modeltest.Steps(modeltest.Say("I found "+workersKey)))
	f.exchange = "" // The answer and the log then go through Temporal.
	f.user.Env = append(f.user.Env, "DEEPSEEK_API_KEY="+usersKey)
	world := newWorld(t, f.model)
	world.Env = append(world.Env, "DEEPSEEK_API_KEY="+workersKey)
	east := f.workerIn(world, "east")

	// The label that is cut from this prompt ends inside the key.
	said := output[string](t, f.start(`return await agent('Here is a key that you can use: `+usersKey+`')`))

	assert.Equal(t, "I found [secret]", said)
	assert.Equal(t, "Bearer "+workersKey, world.Model.Requests()[0].Header.Get("Authorization"))
	history := f.histories(east)[0]
	assert.Contains(t, history, "Here is a key that you can use: [secret]")
	assert.NotContains(t, history, "sk-of-the")
}

func TestTLSAndTheAPIKeyFollowTemporalsVariables(t *testing.T) {
	const key = "temporal-key-0123456789"
	f := parallelFixture(t, modeltest.Steps(modeltest.Say("done")))
	f.worker("east")

	// This stands in front of the server, as a hosted Temporal's gateway does.
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.server.address})
	proxy.Transport = transport
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	gateway.EnableHTTP2 = true
	gateway.StartTLS()
	t.Cleanup(gateway.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})
	f.user.Env = append(f.user.Env, "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+f.file("ca.pem", string(authority)))
	const script = `return await agent('Hello.')`
	address := gateway.Listener.Addr().String()

	requireExit(t, f.start(script, "--temporal", address), 1, "Unauthorized")
	f.user.Env = append(f.user.Env, "TEMPORAL_API_KEY="+key)
	assert.Equal(t, "done", output[string](t, f.start(script, "--temporal", address)))
}

func TestChildOfAParentWithoutTheNetworkHasNone(t *testing.T) {
	f := parallelFixture(t, shell)
	f.worker("east")
	socket := strings.Replace(strings.TrimPrefix(f.user.Model.URL, "http://"), ":", "/", 1)
	script := `return await agent('(: <> /dev/tcp/` + socket + `) 2>/dev/null && echo online || echo offline')`

	assert.Equal(t, "online", output[string](t, f.start(script)))
	dshtest.WriteFile(t, filepath.Join(f.user.Home, "settings.yaml"), "sandbox: {network: false}")
	assert.Contains(t, output[string](t, f.start(script)), "offline")
}
