package loader_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

func TestGroupsPassOnWhatTheySay(t *testing.T) {
	r := newRig(t,
		`{id: off, name: "cordis:group", group: true, disabled: true, config: [{id: a, name: say, config: {value: a}}]}`,
		`{id: late, name: "cordis:group", group: true, inject: [store], optional: true, config: [{id: b, name: say, config: {value: b}}]}`,
	).boot()
	assert.Empty(t, r.happened())
	assert.Equal(t, loader.Disabled, r.row("a").State)
	assert.Equal(t, []string{"store"}, r.row("b").Waiting)
	require.NoError(t, r.patch("- {id: off, disabled: false}\n"+insert(`{id: s, name: store}`)).Err)
	assert.ElementsMatch(t, []string{"+a", "+b"}, r.happened())
}

func TestIsolatedRowsSeeTheirOwnProvider(t *testing.T) {
	r := newRig(t, `{id: s, name: store, config: {value: public}}`, `{id: a, name: reader, config: {value: a}}`,
		`{id: g, name: "cordis:group", group: true, isolate: {store: true}, config: [
			{name: store, config: {value: private}}, {name: reader, config: {value: b}}]}`,
		`{name: store, isolate: {store: club}, config: {value: club}}`, `{name: reader, isolate: {store: club}, config: {value: c}}`,
	).boot()
	assert.ElementsMatch(t, []string{"+a read public", "+b read private", "+c read club"}, r.happened())
	require.NoError(t, r.patch(`- {id: a, isolate: {store: club}}`).Err)
	assert.Equal(t, []string{"-a read public", "+a read club"}, r.happened())
}

func TestExpressionsReadTheEnvironmentAndInjectedServices(t *testing.T) {
	r := newRig(t, `{id: s, name: store, config: {value: !!js "process.env.WORD + process.cwd()"}}`,
		`{id: a, name: say, inject: [store], config: {value: !!js "ctx.store.value.toUpperCase()"}}`,
		`{id: b, name: say, disabled: !!js "process.env.WORD"}`, `{id: c, name: say, disabled: !!js "process.env.UNSET", config: {value: !!js "dshHomePath('x')"}}`,
	).boot()
	assert.ElementsMatch(t, []string{"+HELLO/HERE", "+" + r.path("x")}, r.happened())
	require.NoError(t, r.patch(`- {id: s, config: {value: new}}`).Err)
	assert.Equal(t, []string{"-HELLO/HERE", "+NEW"}, r.happened())
}

func TestAnExpressionThatCannotBeInterruptedIsLeftBehind(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{}) // like a regular expression that backtracks, but costs no time
	defer close(stuck)
	r := newRig(t, `{id: a, name: say, inject: [wait], config: {value: !!js "ctx.wait()"}}`)
	root := cordis.New(nil)
	defer root.Instance().Dispose()
	require.NoError(t, cordis.Key[func()]("wait").Provide(root, func() { <-stuck }))
	err := loader.New(loader.Options{Profile: compose.Profile{Name: "p", Home: r.home}, Native: r.natives()}).Boot(root)
	assert.Regexp(t, `b.yml:2: the !!js expression failed: it ran for over 2s`, err)
}

func TestTheAuditNamesEachRowAndItsCause(t *testing.T) {
	for row, says := range map[string]string{
		`{id: x, name: reader}`:                                 `b.yml:2.*row x is waiting for store.*optional: true`,
		`{id: x, name: say, config: {fail: true}}`:              `b.yml:2.*row x failed: out of order`,
		`{id: x, name: nope}`:                                   `b.yml:2.*"nope", which is neither built in nor a .wasm file in .*plugins`,
		`{id: x, name: say, config: {valve: 1}}`:                `b.yml:2.*config of row x.*valve`,
		`{id: x, name: say, config: {value: !!js "a.b"}}`:       `b.yml:2.*a is not defined`,
		`{id: x, name: say, config: {value: !!js "ctx.store"}}`: `b.yml:2.*store`,
		`{id: x, name: say, grants: [files]}`:                   `b.yml:2.*apply only to WASM`,
		`{id: x, name: ./absent.wasm}`:                          `bundles/absent.wasm.*no such file`,
	} {
		assert.Regexp(t, says, newRig(t, row).tryBoot(), row)
		r := newRig(t, row[:len(row)-1]+", optional: true}", `{id: y, name: say}`).boot()
		assert.Equal(t, cordis.Active, r.row("y").State)
		assert.NotEqual(t, cordis.Active, r.row("x").State)
		assert.Contains(t, r.logged(), "WARN")
	}
	err := newRig(t, `{id: x, name: nope}`, `{id: y, name: say, config: {fail: true}}`).tryBoot()
	assert.Regexp(t, `(?s)row x .*row y `, err)
}

func TestEveryLayerReloadsWholeOrNotAtAll(t *testing.T) {
	rows := []string{`{id: a, name: say, config: {value: old}}`, `{id: still, name: say, config: {value: still}}`}
	for file, start := range map[string]string{"bundles/b.yml": insert(rows...), "profiles/p/" + compose.PatchFile: "", compose.PatchFile: "", "extra.yml": ""} {
		t.Run(file, func(t *testing.T) {
			r := newRig(t, rows...).boot()
			r.happened()
			assert.Contains(t, r.Files(), r.path(file))
			edit := start + "- {id: a, config: {value: new}}\n"
			for _, bad := range []string{"- {id: [", insert(`{id: b, name: nope}`), insert(`{id: b, name: say, config: {valve: 1}}`), insert(`{id: a, name: say}`)} {
				assert.ErrorContains(t, r.change(file, edit+bad).Err, file)
				assert.Empty(t, r.happened(), "nothing is disturbed by %s", bad)
			}
			report := r.change(file, edit+insert(`{id: b, name: say, config: {fail: true}}`))
			assert.ErrorContains(t, report.Err, "out of order")
			assert.Empty(t, report.Changes)
			assert.Equal(t, []string{"-old", "+new", "-new", "+old"}, r.happened())
			assert.Len(t, r.Rows(), 2)
			assert.Contains(t, r.logged(), "the last good configuration stays in force")
			assert.Equal(t, loader.Report{Changes: []string{"updated a"}}, r.change(file, edit))
			assert.Equal(t, []string{"-old", "+new"}, r.happened())
		})
	}
}

func TestAProviderCanMoveToANewIDOrGo(t *testing.T) {
	r := newRig(t, `{id: s, name: store, config: {value: old}}`, `{id: a, name: reader, config: {value: a}}`).boot()
	r.happened()
	report := r.patch("- {id: s, disabled: true}\n" + insert(`{id: s2, name: store, config: {value: new}}`))
	assert.Equal(t, loader.Report{Changes: []string{"stopped s", "started s2"}}, report)
	assert.Equal(t, []string{"-a read old", "+a read new"}, r.happened())
	require.NoError(t, r.patch("- {id: s, disabled: true}").Err)
	assert.Equal(t, cordis.Pending, r.row("a").State)
	assert.Contains(t, r.logged(), "row a is waiting for store")
}

func TestWatchingFindsFilesThatDidNotExist(t *testing.T) {
	r := newRig(t, `{id: a, name: say}`).boot()
	require.NoError(t, r.Watch())
	r.write(compose.PatchFile, `- {id: a, disabled: true}`)
	dshtest.Eventually(t, func() bool { return r.row("a").State == loader.Disabled }, "the patch applies")
	r.write("plugins/g.wasm", guest("g", 1))
	dshtest.Eventually(t, func() bool { return r.row("g").State == cordis.Active }, "the plugin loads")
	require.NoError(t, os.Remove(r.path(compose.PatchFile)))
	dshtest.Eventually(t, func() bool { return r.row("a").State == cordis.Active }, "the patch is undone")
}

func TestTwoLayersThatInsertOneIDAreBothNamed(t *testing.T) {
	r := newRig(t)
	r.write(compose.PatchFile, insert(`{id: picker, name: say, config: {value: first}}`))
	r.boot().happened()
	clash := `extra.yml:2: the id "picker" is already used at .*cordis.patch.yml:2`
	assert.Regexp(t, clash, r.change("extra.yml", insert(`{id: picker, name: say}`)).Err)
	assert.Empty(t, r.happened(), "what runs is left alone")
	assert.Equal(t, cordis.Active, r.row("picker").State)

	options := loader.Options{Profile: compose.Profile{Name: "p", Home: r.home, Patches: []string{r.path("extra.yml")}}, Native: r.natives()}
	layers, err := options.Profile.Read()
	require.NoError(t, err)
	assert.Regexp(t, clash, loader.Check(options, layers).Err)
	assert.Regexp(t, clash, r.tryBoot())
	assert.Empty(t, r.happened(), "neither starts anything")
}
