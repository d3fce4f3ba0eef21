package loader_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

const granted = "# policy\n- {id: guard, grants: [veto]}\n"

func (r *rig) link(name, to string) {
	require.NoError(r.t, os.Symlink(to, r.path(name+".new")))
	require.NoError(r.t, os.Rename(r.path(name+".new"), r.path(name)))
}

func TestADanglingLinkStopsTheBoot(t *testing.T) {
	for _, name := range []string{compose.PatchFile, "profiles/p/" + compose.PatchFile, "plugins", "more/guard.wasm"} {
		r := newRig(t)
		r.write("more/other", "")
		r.write("extra.yml", granted)
		r.link(name, "gone")
		if err := r.tryBoot(); name == "plugins" {
			assert.ErrorContains(t, err, "extra.yml:2: row guard has no plugin")
		} else {
			assert.ErrorContains(t, err, r.path(name)+" is a link to gone, which does not exist: restore")
		}
	}
	r := newRig(t)
	require.NoError(t, os.RemoveAll(r.path("profiles")))
	r.link("profiles", "gone")
	assert.ErrorContains(t, r.tryBoot(), r.path("profiles")+" is a link to gone")
	assert.ErrorContains(t, compose.EditPatch(r.path("profiles"), "a", nil), "is a link to gone")
}

func TestAPolicyThatLostItsFileGoesOnAndStopsTheNextBoot(t *testing.T) {
	r := newRig(t)
	r.write("plugins/guard.wasm", guest("guard", "no"))
	r.write("extra.yml", granted)
	r.boot()
	require.NoError(t, os.Remove(r.path("plugins/guard.wasm")))
	assert.Empty(t, r.Reload())
	require.Error(t, r.patch(insert(`{name: say, config: {fail: true}}`)).Err)
	assert.Equal(t, "no", r.ask("guard"))
	require.NoError(t, r.patch("").Err)
	assert.Equal(t, []string{"removed guard"}, r.change("extra.yml", "").Changes)

	r.write("extra.yml", granted)
	assert.Regexp(t, `extra.yml:2: row guard has no plugin: there is no guard.wasm in .*\n.*restore`, r.tryBoot())
	assert.NotContains(t, r.logged(), "skipped")
	for _, later := range []string{"optional: true", "disabled: true", "grants: []"} {
		r.write("extra.yml", granted+"- {id: guard, "+later+"}")
		assert.NoError(t, r.tryBoot(), later)
	}
}

func TestSteadyFailsWhileAPolicyIsNotRunning(t *testing.T) {
	r := newRig(t, `{id: s, name: store}`)
	r.write("plugins/guard.wasm", guest("guard", "no", "store"))
	r.write("extra.yml", granted)
	moved, err := r.boot().Steady(t.Context())
	require.NoError(t, err)
	r.Reload()
	assert.False(t, moved())

	require.NoError(t, r.patch("- {id: s, disabled: true}").Err)
	assert.True(t, moved())
	_, err = r.Steady(t.Context())
	require.ErrorContains(t, err, "row guard enforces a policy and is not running")
	require.NoError(t, r.patch("").Err)
	_, err = r.Steady(t.Context())
	assert.NoError(t, err)
}

func TestASwappedDirectoryLinkIsNoticed(t *testing.T) {
	r := newRig(t, `{id: a, name: say}`)
	r.write("volume/on/patch.yml", "[]")
	r.write("volume/off/patch.yml", "- {id: a, disabled: true}")
	r.link("volume/..data", "on")
	r.link("volume/patch.yml", "..data/patch.yml")
	r.link(compose.PatchFile, "volume/patch.yml")
	require.NoError(t, r.boot().Watch())
	for range 2 {
		r.link("volume/..data", "off")
		dshtest.Eventually(t, func() bool { return r.row("a").State == loader.Disabled }, "the new directory counts")
		r.link("volume/..data", "on")
		dshtest.Eventually(t, func() bool { return r.row("a").State == cordis.Active }, "the old one counts again")
	}
}

func TestAnotherModuleCannotTakeThePlaceOfAPolicy(t *testing.T) {
	r := newRig(t)
	r.write("plugins/guard.wasm", guest("guard", "no"))
	r.write("extra.yml", granted)
	r.boot()
	other := string(wasmtest.Guest{Reply: `"ok"`,
		Manifest: `{"abi":1,"name":"h","registrations":[{"method":"answer","payload":"guard"}]}`}.Bytes())
	r.change("plugins/guard.wasm", other)
	assert.Equal(t, "no", r.ask("guard"))
	assert.ErrorIs(t, r.row("guard").Err, loader.Stranger)

	accepted := loader.WithGrantee(nil, "guard", wasm.Hash([]byte(other)), &abi.Manifest{Name: "h"})
	r.change("plugin-grantees.json", string(accepted))
	assert.Equal(t, "ok", r.ask("guard"))

	r.write("plugins/guard.wasm", guest("guard", "no"))
	assert.ErrorIs(t, r.tryBoot(), loader.Stranger)
}
