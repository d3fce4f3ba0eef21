package wasm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestBadModulesAreRefusedWithTheReason(t *testing.T) {
	good := tiny(1).Bytes()
	for name, test := range map[string]struct {
		module []byte
		code   error
		says   string
	}{
		"unknown import": {wasmtest.Guest{Manifest: oneTool, Import: "teleport"}.Bytes(), wasm.Unloadable, `ABI 1.*"teleport"`},
		"later ABI":      {wasmtest.Guest{Manifest: `{"abi":99,"news":true}`}.Bytes(), wasm.Unloadable, "ABI 99.*ABI 1"},
		"no manifest":    {wasmtest.Guest{Manifest: `hello`}.Bytes(), wasm.Unloadable, "gave no manifest"},
		"unknown hook":   {wasmtest.Guest{Manifest: `{"abi":1,"registrations":[{"method":"fly","payload":{}}]}`}.Bytes(), wasm.BadMessage, `no method "fly" .ABI 1.: the plugin may need a newer dsh`},
		"not wasm":       {[]byte("#!/bin/sh"), wasm.Unloadable, "not a WebAssembly module"},
		"half written":   {good[:len(good)/2], wasm.Unloadable, "cut short"},
		"no exports":     {good[:8], wasm.Unloadable, "does not export dsh_describe"},
		"endless start":  {wasmtest.Guest{Start: wasmtest.Loop}.Bytes(), wasm.TimedOut, "limits.timeMs"},
		"tail call":      {wasmtest.Guest{Dispatch: "\x12\x09"}.Bytes(), wasm.Unloadable, "instruction 0x12"},
		"huge manifest":  {wasmtest.Guest{Manifest: `{"abi":1,"inject":[` + strings.Repeat(`"",`, 2000) + `""]}`}.Bytes(), wasm.Unloadable, "over 2000"},
		"sets its fuel":  {wasmtest.Guest{Dispatch: "\x41\x01\x24\x02"}.Bytes(), wasm.Unloadable, "global 2"},
	} {
		t.Run(name, func(t *testing.T) {
			policy := wasm.Policy{}
			if errors.Is(test.code, wasm.TimedOut) {
				policy.Time = 2 * time.Millisecond
			}
			err := newRig(t, t.TempDir(), policy).load(test.module, true)
			require.ErrorIs(t, err, test.code)
			assert.Regexp(t, test.says, err.Error())
		})
	}
}

func TestMisbehaviourFailsTheCallOnEitherEngine(t *testing.T) {
	for name, test := range map[string]struct {
		guest wasmtest.Guest
		code  error
	}{
		"loop":           {wasmtest.Guest{Dispatch: wasmtest.Loop}, wasm.TimedOut},
		"recursion":      {wasmtest.Guest{Dispatch: wasmtest.Recurse}, wasm.TimedOut},
		"bulk memory":    {wasmtest.Guest{Dispatch: wasmtest.FillMemory}, wasm.TimedOut},
		"trap":           {wasmtest.Guest{Dispatch: wasmtest.Trap}, wasm.Trapped},
		"stack overflow": {wasmtest.Guest{Dispatch: wasmtest.Overflow}, wasm.Trapped},
		"stray write":    {wasmtest.Guest{Dispatch: wasmtest.Scribble}, wasm.Trapped},
		"memory":         {wasmtest.Guest{Dispatch: wasmtest.EatMemory}, wasm.OutOfMemory},
		"no frames":      {wasmtest.Guest{Raw: "what?"}, wasm.BadMessage},
		"unknown frame":  {wasmtest.Guest{Raw: "shout 1 0 - {}\n"}, wasm.BadMessage},
		"bad reply":      {wasmtest.Guest{Reply: `{"valve":1}`}, wasm.BadMessage},
	} {
		for _, interpreted := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", interpreted), func(t *testing.T) {
				policy := wasm.Policy{MemoryMb: 40}
				if errors.Is(test.code, wasm.TimedOut) {
					policy.Time = 100 * time.Millisecond
				}
				r := newRig(t, t.TempDir(), policy)
				test.guest.Manifest = oneTool
				require.NoError(t, r.load(test.guest.Bytes(), interpreted))
				_, err := r.call("{}")
				require.ErrorIs(t, err, test.code)
				assert.ErrorContains(t, err, "plugin guest")
			})
		}
	}
}

func TestClosingTheHostStopsALoopingGuest(t *testing.T) {
	r := newRig(t, t.TempDir(), wasm.Policy{Time: time.Hour}).with(wasmtest.Guest{Manifest: oneTool, Dispatch: wasmtest.Recurse}.Bytes())
	defer time.AfterFunc(50*time.Millisecond, func() { _ = r.Close() }).Stop()
	_, err := r.call("{}")
	require.ErrorContains(t, err, "shut down")
}

func TestRepeatedCrashesBackOffUntilASwap(t *testing.T) {
	r := newRig(t, t.TempDir(), wasm.Policy{}).with(wasmtest.Guest{Manifest: oneTool, Dispatch: wasmtest.Trap}.Bytes())
	var err error
	crashes := -1
	for ; !errors.Is(err, wasm.BackingOff); crashes++ {
		_, err = r.call("{}")
		require.Less(t, crashes, 20)
	}
	assert.GreaterOrEqual(t, crashes, 4)
	assert.ErrorContains(t, err, "unreachable")
	dshtest.Eventually(t, func() bool { _, err := r.call("{}"); return errors.Is(err, wasm.Trapped) }, "it is tried again")
	r.with(tiny("mended").Bytes()).expect("mended", "{}")
	_, lastError := r.guest.Notes()
	assert.NoError(t, lastError)
}

func TestAGoGuestGetsAFreshInstanceAfterEachFailure(t *testing.T) {
	r := newRig(t, sharedCache(t), wasm.Policy{MemoryMb: 32, Time: time.Minute}).with(probe(t))
	_, err := r.call(`{"do":"eat"}`)
	require.ErrorIs(t, err, wasm.OutOfMemory)
	r.expect("v1", "{}")
	_, err = r.call(`{"do":"exit"}`)
	require.ErrorIs(t, err, wasm.Trapped)
	assert.ErrorContains(t, err, "last words")
	dshtest.WriteFile(t, r.path, "an incompatible upgrade")
	r.expect("v1", "{}")
}

func TestTheTimeLimitCountsOnlyComputation(t *testing.T) {
	t.Parallel()
	r := newRig(t, sharedCache(t), wasm.Policy{Time: 500 * time.Millisecond}).with(probe(t))
	r.expect("v1", `{"do":"sleep","n":20}`)
	r.expect("v1", `{"do":"nap","n":20}`)
	for _, minute := range []string{`{"do":"sleep","n":1200}`, `{"do":"nap","n":60000}`} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := r.callWith(ctx, minute)
		cancel()
		require.Regexp(t, "deadline exceeded|canceled", err)
		r.expect("v1", "{}")
	}
	_, err := r.call(`{"do":"loop"}`)
	require.ErrorIs(t, err, wasm.TimedOut)
	assert.ErrorContains(t, err, "500 ms")
	r.expect("v1", "{}")
}

func TestAGuestReachesOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("SECRET", "sesame")
	allow := func(context.Context) error { return nil }
	r := newRig(t, sharedCache(t), wasm.Policy{Grants: []string{"given"}},
		method("given", wasm.Access{Service: "tools", Grant: "given"}, allow), method("kept", wasm.Access{Grant: "vault"}, allow),
		method("foreign", wasm.Access{Service: "sessions"}, allow), method("faulty", wasm.Access{}, func(context.Context) error { panic("oops") }),
	).with(probe(t))
	r.expect("v1", fmt.Sprintf(`{"do":"look","text":%q}`, r.path))
	r.expect("v1", `{"do":"call","text":"given"}`)
	for name, says := range map[string]string{"kept": "grants: [vault]", "foreign": "service sessions", "absent": "may need a newer dsh", "faulty": "oops"} {
		_, err := r.call(fmt.Sprintf(`{"do":"call","text":%q}`, name))
		assert.ErrorContains(t, err, says)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the guest reached the server") }))
	defer server.Close()
	_, err := r.call(fmt.Sprintf(`{"do":"fetch","text":%q}`, server.URL))
	assert.ErrorContains(t, err, "http.fetch, with the grant http:HOST")
}

func TestPayloadsCrossWholeUpToTheLimit(t *testing.T) {
	r := newRig(t, sharedCache(t), wasm.Policy{Time: time.Minute}).with(probe(t))
	for _, repeats := range []int{1, 2, 3, 4, 5, 6, 7, 8, 10_000} {
		text := strings.Repeat("界\n ", repeats)
		r.expect("v1"+text, fmt.Sprintf(`{"text":%q}`, text))
	}
	_, err := r.call(`"` + strings.Repeat("x", 32<<20) + `"`)
	require.ErrorIs(t, err, wasm.BadMessage)
	r.expect("v1", "{}")
}

func TestADamagedOrUnwritableCacheCostsOnlyTime(t *testing.T) {
	cache, module := t.TempDir(), tiny("whole").Bytes()
	start := func(cache string) {
		r := newRig(t, cache, wasm.Policy{}).with(module)
		r.expect("whole", "{}")
		r.stop()
	}
	start(cache)
	var files []string
	require.NoError(t, filepath.WalkDir(cache, func(path string, entry os.DirEntry, err error) error {
		if !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	require.GreaterOrEqual(t, len(files), 4)
	for _, file := range files {
		whole, err := os.ReadFile(file)
		require.NoError(t, err)
		scrambled := append([]byte(nil), whole...)
		for at := min(16, len(whole)/2); at < min(64, len(whole)); at++ {
			scrambled[at] = 0xff
		}
		flipped := append([]byte(nil), whole...)
		if len(whole) > 0 {
			flipped[len(whole)/2] ^= 1
		}
		for _, damaged := range [][]byte{whole[:len(whole)/2], scrambled, flipped} {
			dshtest.WriteFile(t, file, damaged)
			start(cache)
		}
		require.NoError(t, os.Remove(file))
		start(cache)
	}
	start(filepath.Join(files[len(files)-1], "under a file"))
}

// settle waits until the file is old enough for its times to reveal any change.
func settle(t testing.TB, path string) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	dshtest.Eventually(t, func() bool { return time.Since(info.ModTime()) > 30*time.Millisecond }, "time passes")
}

func TestABrokenFileIsNotRunAgainUntilSomethingChanges(t *testing.T) {
	cache, runs := t.TempDir(), 0
	path := filepath.Join(t.TempDir(), "broken.wasm")
	start := func(policy wasm.Policy) {
		r := newRig(t, cache, policy)
		r.path = path
		r.WithAdapter(func(json.RawMessage, []string) wasm.Adapted { runs++; return wasm.Adapted{} })
		_, err := r.prepare(false)
		require.ErrorIs(t, err, wasm.Unloadable)
		require.ErrorContains(t, err, "gave no manifest")
	}
	for touch := range 2 {
		dshtest.WriteFile(t, path, tiny(1).Bytes()[:8])
		settle(t, path)
		start(wasm.Policy{})
		start(wasm.Policy{})
		assert.Equal(t, touch+1, runs)
	}
	start(wasm.Policy{MemoryMb: 512})
	assert.Equal(t, 3, runs)
}

func TestGuestThatFallsBehindFails(t *testing.T) {
	item := strings.Repeat("x", 17<<20) // a guest reads smaller ones as fast as they are made
	flood := wasm.BindStream(abi.Stream[abi.None, string, abi.None]("flood"), wasm.Access{},
		func(ctx context.Context, _ wasm.Caller, _ abi.None, send func(string)) (abi.None, error) {
			for ctx.Err() == nil {
				send(item)
			}
			return abi.None{}, nil
		})
	r := newRig(t, sharedCache(t), wasm.Policy{MemoryMb: 16, Time: time.Minute}, flood).with(probe(t))
	_, err := r.call(`{"do": "call", "text": "flood"}`)
	require.ErrorContains(t, err, "behind in reading its messages")
	r.expect("v1", "{}")
}

func TestAGuestCannotPileUpWorkInTheHost(t *testing.T) {
	hold := wasm.Bind(abi.Method[string, abi.None]("hold"), wasm.Access{}, func(ctx context.Context, _ wasm.Caller, _ string) (abi.None, error) {
		<-ctx.Done()
		return abi.None{}, nil
	})
	r := newRig(t, sharedCache(t), wasm.Policy{MemoryMb: 12, Time: time.Minute}, hold).with(probe(t))
	_, err := r.call(`{"do": "hoard", "text": "hold"}`)
	require.ErrorContains(t, err, "open host calls hold over 12 MiB")

	r = newRig(t, t.TempDir(), wasm.Policy{Time: time.Minute})
	require.NoError(t, r.load(wasmtest.Guest{Manifest: oneTool, Raw: strings.Repeat("\n", 100_001)}.Bytes(), true))
	_, err = r.call("{}")
	require.ErrorContains(t, err, "frames at once")
}
