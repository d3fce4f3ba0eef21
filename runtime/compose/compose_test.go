package compose

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

var update = flag.Bool("update", false, "rewrite the outcomes in testdata")

const outcomeMark = "-- outcome --\n"

// A case is a sentence, its layers from the lowest, each under "-- name --", and the outcome.
func readCase(t testing.TB, file string) (input, outcome string, sections [][2]string) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	input, outcome, _ = strings.Cut(string(data), outcomeMark)
	for _, section := range regexp.MustCompile(`(?m)^-- `).Split(input, -1)[1:] {
		name, body, _ := strings.Cut(section, " --\n")
		sections = append(sections, [2]string{name, body})
	}
	return input, outcome, sections
}

func caseFiles(t testing.TB) []string {
	files, _ := filepath.Glob("testdata/*.txt")
	require.NotEmpty(t, files)
	return files
}

func parseSections(sections [][2]string) (layers []Layer, err error) {
	for _, section := range sections {
		layer, layerErr := ParseLayer(section[0], section[0], []byte(section[1]))
		if name, dropped := strings.CutSuffix(section[0], ".wasm"); dropped {
			layer = FileLayer(section[0], name)
		}
		layers, err = append(layers, layer), errors.Join(err, layerErr)
	}
	return layers, err
}

func composeText(source string) (*Tree, error) {
	layer, err := ParseLayer("patch", "patch", []byte(source))
	if err != nil {
		return nil, err
	}
	return Compose(layer)
}

func dump(t testing.TB, tree *Tree) string {
	var out strings.Builder
	require.NoError(t, tree.Dump(&out))
	return out.String()
}

func outcome(t testing.TB, sections [][2]string) string {
	layers, err := parseSections(sections)
	tree, composeErr := Compose(layers...)
	if err = errors.Join(err, composeErr); err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), "\n", "\nerror: ") + "\n"
	}
	requireLoadsBack(t, tree)
	untouched, _ := parseSections(sections)
	require.Equal(t, untouched, layers, "composing changed its inputs")
	var warnings strings.Builder
	for _, warning := range tree.Warnings {
		fmt.Fprintln(&warnings, "warning:", warning)
	}
	return dump(t, tree) + warnings.String()
}

func requireLoadsBack(t testing.TB, tree *Tree) {
	dumped := dump(t, tree)
	rows, err := parse("dump", []byte(dumped))
	require.NoError(t, err, dumped)
	again, err := Compose(Layer{items: []*Value{{kind: mapping, keys: []string{"insert"}, items: []*Value{rows}}}})
	require.NoError(t, err, dumped)
	all := func(*Row) bool { return true }
	before, after := tree.Find(all), again.Find(all)
	require.Len(t, after, len(before), dumped)
	for i, row := range before {
		require.True(t, row.Config.Equal(after[i].Config) && row.fields.with("config", nil).Equal(after[i].fields.with("config", nil)), "row %s of\n%s", row.ID, dumped)
	}
}

func TestCases(t *testing.T) {
	for _, file := range caseFiles(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			input, want, sections := readCase(t, file)
			got := outcome(t, sections)
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(input+outcomeMark+got), 0o644))
				return
			}
			assert.Equal(t, want, got)
			for i := range sections {
				sections[i][1] = strings.ReplaceAll(sections[i][1], "\n", "\r\n")
			}
			assert.Equal(t, want, outcome(t, sections), "with CRLF")
		})
	}
}

func FuzzCompose(f *testing.F) {
	for _, file := range caseFiles(f) {
		_, _, sections := readCase(f, file)
		f.Add(sections[0][1], sections[len(sections)-1][1])
	}
	f.Fuzz(func(t *testing.T, lower, upper string) {
		if result := outcome(t, [][2]string{{"lower", lower}, {"upper", upper}}); strings.HasPrefix(result, "error: ") {
			require.Regexp(t, `^error: (lower|upper)(:\d+)?: `, result)
		}
	})
}

func TestAnyTextSurvivesADump(t *testing.T) {
	pieces := []string{"a", " ", "\n", "\r", "\t", "#", ":", "-", "'", `"`, `\`, "<<", "~", "1", "---", "?", "{", "é", "😀", "\x1b", "\u0085", "\u2028", "\ufeff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		tree, err := composeText(fmt.Sprintf("- insert: [{name: a, config: {%+q: [%+[1]q, !!js %+[1]q]}}, {name: b, config: %+[1]q}]", text.String()))
		require.NoError(t, err)
		requireLoadsBack(t, tree)
	}
}

func repeat(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

func TestLimits(t *testing.T) {
	laughs := []byte("- &a0 [x, x]\n")
	for i := range 60 {
		laughs = fmt.Appendf(laughs, "- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, test := range map[string]struct{ source, want string }{
		"size":          {strings.Repeat("# comment\n", 110_000), "limit of 1 MiB"},
		"aliases":       {string(laughs), "past the limit"},
		"aliased text":  {"- &a " + strings.Repeat("x", 100_000) + "\n" + strings.Repeat("- *a\n", 1000), "past the limit"},
		"aliased keys":  {"- &a {" + strings.Repeat("x", 1000) + ": 1}\n" + strings.Repeat("- *a\n", 1500), "past the limit"},
		"cycle":         {"- &a [*a]", "past the limit"},
		"depth":         {strings.Repeat("[", 200) + strings.Repeat("]", 200), "past the limit"},
		"large mapping": {"- {" + repeat(maxValues, "k%d,") + "}", "past the limit"},
		"entries":       {repeat(maxEntries+1, "- id: r%d\n"), "patch:2001: a patch file holds at most"},
		"not UTF-8":     {"- id: a\n- id: caf\xe9 x\n", "patch:2: "},
		"control":       {"- id: a\n- id: \x1b\n", "patch:2: "},
	} {
		_, err := composeText(test.source)
		assert.ErrorContains(t, err, test.want, name)
	}
	_, err := composeText(strings.Repeat("- 1\n", 1000))
	assert.Len(t, strings.Split(err.Error(), "\n"), maxErrors)
}

func largePatch(n int) string {
	return "- insert: [{id: a, name: alpha, config: {" + repeat(n, "a%d: 1,") + "}}]\n" +
		"- {id: a, merge: {" + repeat(n, "b%d: 1,") + "}}\n" +
		"- {id: a, config: {" + repeat(n, "b%d: 2,") + "}}\n"
}

func TestLargeMappings(t *testing.T) {
	tree, err := composeText(largePatch(20_000))
	require.NoError(t, err)
	assert.Len(t, tree.Rows[0].Config.keys, 20_000)
}

func BenchmarkLargeMappings(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for source := largePatch(n); b.Loop(); {
				_, err := composeText(source)
				require.NoError(b, err)
			}
		})
	}
}

func TestRowsWithoutAnIDKeepTheirIdentity(t *testing.T) {
	first, err := composeText("- insert: [{name: x}, {name: x}]")
	require.NoError(t, err)
	second, err := composeText("- insert: [{name: x, config: 1}, {name: x}, {name: x}]")
	require.NoError(t, err)
	assert.NotEqual(t, first.Rows[0].ID, first.Rows[1].ID)
	assert.Equal(t, []string{first.Rows[0].ID, first.Rows[1].ID}, []string{second.Rows[1].ID, second.Rows[2].ID})
}

func TestConfigIsEvaluatedAndBlamedWhereItWasWritten(t *testing.T) {
	tree, err := composeText("- insert:\n    - id: a\n      name: alpha\n      config:\n        set: !!js one\n        unset: !!js none\n" +
		"- id: a\n  merge:\n    list:\n      - 1\n      - 2\n")
	require.NoError(t, err)
	row := tree.Rows[0]
	config, err := row.Config.JSON(func(source string, at Place) (json.RawMessage, error) {
		if source == "none" {
			return nil, nil
		}
		return jsonx.Must(at.String()), nil
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"set": "patch:5", "list": [1, 2]}`, string(config))
	err = row.Blame(schema.Violations{{Path: schema.Path{"list", 1}, Problem: "is odd"}, {Path: schema.Path{"missing"}, Problem: "is required"}})
	assert.Regexp(t, `^patch:11: .*is odd\npatch:4: .*is required$`, err)
}
