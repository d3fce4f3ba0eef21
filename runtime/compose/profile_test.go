package compose

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testProfile(t *testing.T, name string) Profile {
	return Profile{Name: name, Home: t.TempDir(), Shipped: fstest.MapFS{
		"profiles/plain/profile.yml": {Data: []byte("bundles: [base]")},
		"bundles/base.yml":           {Data: []byte("- insert: [{id: a, name: alpha}]")},
	}}
}

func TestLayerOrder(t *testing.T) {
	p := testProfile(t, "plain")
	own, shared := p.UserFiles()
	p.Patches = []string{filepath.Join(p.Home, "z.yml"), filepath.Join(p.Home, "a.yml")}
	write(t, filepath.Join(p.Home, "profiles/plain/profile.yml"), "\ufeffbundles:\r\n  - '@deepseek-ai/dsh-base'\r\n  - mine\r\n")
	write(t, filepath.Join(p.Home, "bundles/base.yml"), "a shipped bundle wins")
	write(t, filepath.Join(p.Home, "bundles/mine.yml"), "- {id: a, config: mine}")
	files := append([]string{own, shared}, p.Patches...)
	for _, file := range files {
		write(t, file, "- {id: a, config: "+file+"}")
	}
	layers, err := p.Read()
	require.NoError(t, err)
	tree, err := Compose(slices.Concat(layers.Bundles, layers.User)...)
	require.NoError(t, err)
	assert.Equal(t, append([]string{"mine"}, files...), tree.Rows[0].PatchedBy)

	write(t, shared, "broken: [")
	_, err = p.ComposeBundles()
	assert.NoError(t, err)
}

func TestReadNamesEveryBadFileAndStillSaysWhatToWatch(t *testing.T) {
	p := testProfile(t, "mine")
	own, shared := p.UserFiles()
	pipe := filepath.Join(p.Home, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	p.Patches = []string{filepath.Join(p.Home, "absent.yml"), pipe}
	write(t, filepath.Join(p.Home, "profiles/mine/profile.yml"), "bundles:\n  - nope\n  - ../up\n")
	write(t, shared, "a: 1")
	layers, err := p.Read()
	for _, want := range []string{`profile.yml:2: there is no bundle "nope"`, "profile.yml:3: ", shared + ":1: ", "absent.yml", "pipe is a pipe"} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), own)
	assert.Subset(t, layers.Files, []string{own, shared, filepath.Join(p.Home, "bundles/nope.yml")})
}

func TestBadProfiles(t *testing.T) {
	for _, name := range []string{"", ".", "..", "node_modules", "a/b", `a\b`} {
		_, err := testProfile(t, name).Read()
		assert.ErrorContains(t, err, "cannot be the name of a profile")
	}
	p := testProfile(t, "mine")
	_, err := p.Read()
	assert.ErrorContains(t, err, "to make one")
	for manifest, want := range map[string]string{"": "is empty", "- base": ":1: ", "bundle: [base]": "bundles", "bundles: base": ":1: ", "bundles:": ":1: "} {
		write(t, filepath.Join(p.Home, "profiles/mine/profile.yml"), manifest)
		_, err = p.Read()
		assert.ErrorContains(t, err, want, manifest)
	}
}

func FuzzProfile(f *testing.F) {
	for _, seed := range []string{"bundles: [base]", "\ufeffbundles:\r\n- '@deepseek-ai/dsh-base'\r\n- ../x", "bundles: [!!js a, 1, [b]]", "a: &a {bundles: []}\n<<: *a"} {
		f.Add(seed)
	}
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, manifest string) {
		write(t, filepath.Join(home, "profiles/mine/profile.yml"), manifest)
		layers, err := Profile{Name: "mine", Home: home}.Read()
		if err != nil {
			assert.ErrorContains(t, err, home, "it names a file")
		}
		for _, file := range layers.Files {
			assert.True(t, strings.HasPrefix(file, home+"/"), file)
		}
	})
}
