package compose

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func change(path, value string) Change {
	return Change{Path: strings.FieldsFunc(path, func(r rune) bool { return r == '.' }), Value: value}
}

func write(t *testing.T, file, content string) string {
	require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)))
	return file
}

func read(t *testing.T, file string) string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

const commented = `# top

# about a
- id: a # on a
  # above config
  config: # on config
    x: 1 # one
    y: !!js process.env.Y ?? 'y'
    z:
      # inner
      - 1 # item
  disabled: true # off

- {id: b, disabled: true} # flow

# about c
- id: c
  merge:
    k: 1 # k

# end
`

func TestEditPatch(t *testing.T) {
	const off = "- id: a\n  disabled: true\n"
	disable := change("disabled", "true")
	for name, test := range map[string]struct {
		before string
		change Change
		after  string
	}{
		"empty":        {"", disable, off},
		"comments":     {"# mine", disable, "# mine\n" + off},
		"brackets":     {"# mine\n[] # none yet\n", disable, "# mine\n# none yet\n" + off},
		"windows":      {"\ufeff# mine\r\n- id: a\r\n", disable, "# mine\r\n- id: a\r\n  disabled: true\r\n"},
		"json":         {`[{"id": "b"}]`, disable, `- {"id": "b"}` + "\n" + off},
		"one value":    {commented, change("config.x", "2"), strings.Replace(commented, "x: 1", "x: 2", 1)},
		"last entry":   {off + off, change("disabled", "false"), off + "- id: a\n  disabled: false\n"},
		"after insert": {"- id: a\n- insert: [{id: a, name: x}]\n", disable, "- id: a\n- insert: [{id: a, name: x}]\n" + off},
		"anchor": {"- {id: a, merge: &m {x: 1}}\n- {id: b, merge: *m}\n", change("merge.x", "2"),
			"- {id: a, merge: &m {x: 1}}\n- {id: b, merge: *m}\n- id: a\n  merge:\n    x: 2\n"},
		"expression":     {"", change("merge.p.q", "!!js f(1)"), "- id: a\n  merge:\n    p:\n      q: !!js f(1)\n"},
		"remove all":     {"# mine\n" + off + off, change("disabled", ""), "# mine\n"},
		"remove nested":  {off + "  merge: {p: {q: 1}}\n", change("merge.p.q", ""), off},
		"empty config":   {"- {id: a, config: {x: 1}}\n", change("config.x", ""), "- {id: a, config: {}}\n"},
		"remove nothing": {"-   id:   a\n", change("grants", ""), "-   id:   a\n"},
		"remove entry":   {off + "- id: b\n", change("", ""), "- id: b\n"},
	} {
		file := write(t, filepath.Join(t.TempDir(), PatchFile), test.before)
		require.NoError(t, EditPatch(file, "a", nil, test.change), name)
		assert.Equal(t, test.after, read(t, file), name)
	}
}

func TestEditPatchLosesNoComment(t *testing.T) {
	for _, id := range []string{"a", "b", "c", "d"} {
		for _, path := range []string{"config", "config.x", "config.x.deep", "config.z", "merge", "merge.k"} {
			for _, value := range []string{"", "{n: 1}", `{"text": "a\nb # c"}`} {
				after, err := rewrite([]byte(commented), id, []Change{change(path, value), change("disabled", "")})
				require.NoError(t, err)
				_, err = composeText(string(after))
				require.NoError(t, err, "%s", after)
				for _, comment := range regexp.MustCompile(`# .*\n`).FindAllString(commented, -1) {
					require.Contains(t, string(after), comment)
				}
			}
		}
	}
}

func TestTypedCommentsAreSavedOnce(t *testing.T) {
	const stated = "- id: a\n  merge:\n    x: 1\n"
	for _, test := range []struct{ before, typed, after string }{
		{stated, "# above\nx: 1 # beside\n", "- id: a\n  merge:\n    # above\n    # beside\n    x: 1\n"},
		{stated, "x: 1\np:\n  q: [1] # from below\n", "# p.q: from below\n" + stated},
		{stated, "x: '# text'\n", stated},
		{"- id: a\n  config:\n    x: 1\n", "x: 1 # why", "- id: a\n  config:\n    # why\n    x: 1\n"},
		{"- {id: a, merge: {x: 1}}\n", "x: 1 # why", "- id: a\n  merge:\n    # why\n    x: 1\n"},
		{"", "# x: 1\n", "# x: 1\n- id: a\n"},
	} {
		file := write(t, filepath.Join(t.TempDir(), PatchFile), test.before)
		for range 2 {
			require.NoError(t, EditPatch(file, "a", nil, Comments(nil, test.typed)...))
			assert.Equal(t, test.after, read(t, file), test.typed)
		}
	}
}

func TestEditPatchLeavesTheFileAloneAfterAnError(t *testing.T) {
	for _, test := range []struct {
		before string
		change Change
		want   string
	}{
		{"[]\n- id: a\n", change("disabled", "true"), ":1: not valid YAML"},
		{commented, change("disabled", "maybe"), "disabled must be"},
		{commented, change("colour", "1"), "not a field"},
		{commented, change("config", "{"), "not a YAML value"},
		{"- {id: a, config: &c 1}\n- {id: b, config: *c}\n", change("config", ""), "unknown anchor"},
		{commented, change("disabled", "false"), "the check"},
	} {
		file := write(t, filepath.Join(t.TempDir(), PatchFile), test.before)
		assert.ErrorContains(t, EditPatch(file, "a", func(Layer) error { return errors.New("the check") }, test.change), test.want)
		assert.Equal(t, test.before, read(t, file))
	}
}

func TestEditPatchKeepsALinkAndItsMode(t *testing.T) {
	target, link := write(t, filepath.Join(t.TempDir(), "dotfile"), ""), filepath.Join(t.TempDir(), PatchFile)
	require.NoError(t, errors.Join(os.Chmod(target, 0o640), os.Symlink(target, link)))
	require.NoError(t, EditPatch(link, "a", nil, change("disabled", "true")))
	assert.Contains(t, read(t, target), "disabled")
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.EqualValues(t, 0o640, info.Mode())
}

func TestConcurrentEditsAllLand(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new", PatchFile)
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() { assert.NoError(t, EditPatch(file, "a", nil, change(fmt.Sprint("merge.k", i), "1"))) })
	}
	writers.Wait()
	assert.Equal(t, 10, strings.Count(read(t, file), ": 1\n"))
}

// FuzzRewrite checks that an edit of one row changes nothing else that the file says.
func FuzzRewrite(f *testing.F) {
	for _, seed := range []string{"", "- {id: b, config: {unset: }}", "# mine\n[]", "- id: a # why\n  merge: {x: 1}\n\n- id: b\n  config:\n    y: |\n      text\n", "- &e {id: b, config: !!js 1}\r\n- *e\r\n"} {
		f.Add(seed)
	}
	base, err := ParseLayer("base", "base", []byte("- insert: [{id: a, name: a}, {id: b, name: b}]"))
	require.NoError(f, err)
	composed := func(source []byte) (*Tree, error) {
		layer, err := ParseLayer("user", "user", source)
		tree, composeErr := Compose(base, layer)
		return tree, errors.Join(err, composeErr)
	}
	f.Fuzz(func(t *testing.T, source string) {
		before, err := composed([]byte(source))
		if err != nil || strings.ContainsAny(source, "\ufeff\x00") || !utf8.ValidString(source) { // reading the file removes these
			return
		}
		edited, err := rewrite([]byte(source), "a", []Change{change("disabled", "true")})
		if err != nil {
			return
		}
		after, err := composed(edited)
		if err != nil {
			return // EditPatch then leaves the file as it was
		}
		require.True(t, after.Rows[0].Disabled.is("true"), "%q", edited)
		require.Len(t, after.All(), len(before.All()))
		for i, row := range before.All() {
			require.True(t, row.fields.with("disabled", nil).Equal(after.All()[i].fields.with("disabled", nil)), "row %s in %q", row.ID, edited)
		}
	})
}
