package loader_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestADroppedFileNeverStopsBoot(t *testing.T) {
	r := newRig(t)
	r.write("plugins/good.wasm", guest("good", "first"))
	r.write("more/good.wasm", guest("good", "later"))
	r.write("plugins/broken.wasm", "junk")
	r.write("plugins/needy.wasm", guest("needy", 1, "nope"))
	r.write("plugins/say.wasm", guest("say", 1))
	r.write("plugins/.hidden.wasm", "junk")
	r.boot()
	assert.Equal(t, "later", r.ask("good"))
	assert.Len(t, r.Rows(), 3)
	assert.Equal(t, cordis.Failed, r.row("broken").State)
	assert.Equal(t, []string{"nope"}, r.row("needy").Waiting)
	assert.Regexp(t, `(?s)built-in plugin.*broken.wasm: it is not a WebAssembly module.*needy is waiting for nope`, r.logged())
	logged := r.logged()
	assert.Empty(t, r.Reload())
	assert.Equal(t, logged, r.logged(), "nothing is said twice")
}

func TestADroppedPolicyIsRequiredUnlessItsRowSaysOtherwise(t *testing.T) {
	r := newRig(t)
	r.write("plugins/guard.wasm", "junk")
	r.write("extra.yml", "- {id: guard, grants: [veto]}")
	require.ErrorContains(t, r.tryBoot(), "row guard is granted the right to enforce a policy")
	for _, fields := range []string{"grants: [veto], optional: true", "grants: [veto], disabled: true", "grants: [other]"} {
		r.write("extra.yml", "- {id: guard, "+fields+"}")
		require.NoError(t, r.tryBoot(), fields)
	}
}

func TestABadVersionLeavesTheLastGoodOneServing(t *testing.T) {
	r := newRig(t)
	r.write("plugins/other.wasm", guest("other", "other"))
	r.write("plugins/g.wasm", guest("g", 1))
	r.boot()
	for bad, says := range map[string]string{
		"":                 "not a WebAssembly module",
		guest("g", 2)[:99]: "cut short",
		string(wasmtest.Guest{Manifest: `{"abi":99}`}.Bytes()): "ABI 99",
		guest("other", 2):           "the name other is taken",
		guest("other", 2, "loader"): "the name other is taken",
	} {
		require.NoError(t, r.change("plugins/g.wasm", bad).Err)
		assert.Equal(t, "1", r.ask("g"))
		assert.Equal(t, "other", r.ask("other"))
		assert.Equal(t, wasm.Hash([]byte(guest("g", 1))), r.row("g").Hash)
		assert.Contains(t, r.row("g").Error, says)
	}
	assert.Len(t, r.change("plugins/g.wasm", guest("renamed", 3)).Changes, 1)
	assert.Equal(t, []string{"", "3", ""}, []string{r.ask("g"), r.ask("renamed"), r.row("g").Error})
	require.NoError(t, os.Remove(r.path("plugins/g.wasm")))
	assert.Equal(t, []string{"removed g"}, r.Reload().Changes)
	assert.Empty(t, r.ask("renamed"))
}

func TestNewCodeIsFoundThoughSizeAndTimeAreTheSame(t *testing.T) {
	r := newRig(t)
	r.write("plugins/g.wasm", guest("g", 1))
	before, err := os.Stat(r.path("plugins/g.wasm"))
	require.NoError(t, err)
	settle := func() { // only a file that has been left alone for a while can skip being hashed
		since := time.Now()
		dshtest.Eventually(t, func() bool { return time.Since(since) > 30*time.Millisecond }, "time passes")
	}
	settle()
	assert.Equal(t, "1", r.boot().ask("g"))

	require.Len(t, guest("g", 2), int(before.Size()))
	r.write("plugins/g.wasm", guest("g", 2))
	require.NoError(t, os.Chtimes(r.path("plugins/g.wasm"), before.ModTime(), before.ModTime()))
	settle()
	require.NoError(t, r.Reload().Err)
	assert.Equal(t, "2", r.ask("g"))
	assert.Equal(t, wasm.Hash([]byte(guest("g", 2))), r.row("g").Hash)
}

func TestAGuestThatLostAClashMountsOnceItIsOver(t *testing.T) {
	r := newRig(t)
	r.write("plugins/a.wasm", guest("same", "a"))
	r.boot().change("plugins/b.wasm", guest("same", "b"))
	assert.Equal(t, "a", r.ask("same"))
	assert.Equal(t, cordis.Failed, r.row("b").State)
	require.NoError(t, r.patch(`- {id: a, disabled: true}`).Err)
	assert.Equal(t, "b", r.ask("same"))
}

func TestTheFirstFileByNameWinsAClashAtBoot(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"c", "a", "b"} {
		r.write("plugins/"+name+".wasm", guest("same", name))
	}
	for range 20 {
		assert.Equal(t, "a", r.boot().ask("same"))
		r.root.Instance().Dispose()
	}
}

func TestAFileReplacesAShippedModuleUntilItGoes(t *testing.T) {
	r, module := newRig(t, `{id: row, name: builtin}`), []byte(guest("g", "shipped"))
	r.shipped = []loader.Shipped{{Grants: []string{"keys"},
		Module: wasm.Embedded("builtin", wasm.Hash(module), func() ([]byte, error) { return module, nil }, nil)}}
	r.write("plugins/builtin.wasm", guest("g", "needy", "nope"))
	assert.Equal(t, "shipped", r.boot().ask("g"))
	require.NoError(t, r.change("plugins/builtin.wasm", guest("g", "mine")).Err)
	assert.Equal(t, "mine", r.ask("g"))
	assert.Len(t, r.Rows(), 1)
	assert.Equal(t, []string{"keys"}, r.row("row").Grants)
	require.NoError(t, os.Remove(r.path("plugins/builtin.wasm")))
	require.NoError(t, r.Reload().Err)
	assert.Equal(t, "shipped", r.ask("g"))
}

func TestARowCanNameAPath(t *testing.T) {
	r := newRig(t, `{id: g, name: ../lib/g.wasm}`)
	r.write("lib/g.wasm", guest("g", 1))
	assert.Equal(t, "1", r.boot().ask("g"))
	assert.Contains(t, r.Files(), r.path("lib/g.wasm"))
	require.NoError(t, r.change("lib/g.wasm", guest("g", 2)).Err)
	assert.Equal(t, "2", r.ask("g"))
	require.NoError(t, os.Remove(r.path("lib/g.wasm")))
	require.NoError(t, r.Reload().Err)
	assert.Equal(t, "2", r.ask("g"))
	assert.Contains(t, r.row("g").Error, "no such file")
}

func TestAGuestFollowsItsServicesAndSurvivesARollback(t *testing.T) {
	r := newRig(t, `{id: s, name: store}`)
	r.write("plugins/g.wasm", guest("g", 1, "store"))
	r.boot().change("plugins/g.wasm", guest("g", 2, "store"))
	require.NoError(t, r.patch(`- {id: s, disabled: true}`).Err)
	assert.Empty(t, r.ask("g"))
	require.NoError(t, r.patch("- {id: g, config: {n: !!js ctx.store.value}}").Err)
	assert.Equal(t, "2", r.ask("g"))
	require.Error(t, r.patch("- {id: g, disabled: true}\n"+insert(`{name: say, config: {fail: true}}`)).Err)
	assert.Equal(t, "2", r.ask("g"))
}

func BenchmarkWarmStart(b *testing.B) {
	for _, dropped := range []int{0, 100} {
		b.Run(fmt.Sprint(dropped, " plugins"), func(b *testing.B) {
			r := newRig(b, `{id: s, name: store}`)
			for n := range dropped {
				r.write(fmt.Sprintf("plugins/g%d.wasm", n), guest(strconv.Itoa(n), n))
			}
			time.Sleep(50 * time.Millisecond) // a file that has only just been written is always hashed
			r.boot().root.Instance().Dispose()
			for b.Loop() {
				r.boot().root.Instance().Dispose()
			}
		})
	}
}

// BenchmarkFileToAnswer runs from writing a watched file to its new code answering.
func BenchmarkFileToAnswer(b *testing.B) {
	goGuest := string(dshtest.Guest(b, "runtime/wasm/testdata/answer"))
	for name, version := range map[string]func(text string) string{
		"small": func(text string) string { return guest("g", text) },
		"Go":    func(text string) string { return strings.Replace(goGuest, "version 00000000", text, 1) },
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b).boot()
			require.NoError(b, r.Watch())
			n := 0
			land := func() {
				n++
				text := fmt.Sprintf("version %08d", n)
				for r.write("plugins/g.wasm", version(text)); r.ask("g") != text; {
					time.Sleep(time.Millisecond)
				}
			}
			land()
			for b.Loop() {
				land()
			}
		})
	}
}
