package bridge_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// extismRow mounts the modules that come with the Extism SDK.
type extismRow struct {
	*dshtest.Tree
	wasm.Guest
	host *wasm.Host
	dir  string
}

func newExtismRow(t *testing.T) *extismRow {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/extism/go-sdk").Output()
	require.NoError(t, err)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	row := &extismRow{Tree: dshtest.Boot(t, dshtest.Options{}), dir: filepath.Join(strings.TrimSpace(string(dir)), "wasm"),
		host: wasm.NewHost(filepath.Join(cache, "dsh-tests", "extism"), bridge.Bindings()...).WithAdapter(bridge.Extism)}
	require.NoError(t, row.Defer("host", row.host.Close))
	require.NoError(t, row.load("hello", `{"tools":[{"export":"run_test","description":""}]}`))
	_, err = row.Mount(cordis.Plugin{Name: "extism", Inject: []string{"tools"}, Apply: func(c *cordis.Context) error { return row.Apply(c, nil) }})
	require.NoError(t, err)
	row.Settle()
	return row
}

func (row *extismRow) load(name, config string) error {
	module, err := row.host.Open(filepath.Join(row.dir, name+".wasm"))
	if err != nil {
		return err
	}
	policy := wasm.Policy{}
	if name == "sleep" {
		policy.Time = 200 * time.Millisecond
	}
	version, err := row.host.Prepare(module, []byte(config), policy, true)
	if err != nil {
		return err
	}
	return row.Swap(version)
}

func TestExtismModulesBecomeTools(t *testing.T) {
	const runTest = `"tools":[{"export":"run_test","name":"t","description":"A test."}]`
	row := newExtismRow(t)
	for _, test := range []struct {
		module, config, args string
		says                 []string // a pattern for each call in turn
		fails                bool
	}{
		{module: "hello", config: runTest, says: []string{"^Hello, world!$"}},
		{module: "count_vowels", config: `"config":{"vowels":"lo"},"tools":[{"export":"count_vowels","name":"t","description":"","input":"text","output":"json"}]`,
			args: `"text":"hello world"`, says: []string{`"count":5,"total":5`, `"count":5,"total":10`}},
		{module: "count_vowels", config: `"tools":[{"export":"count_vowels","name":"t","description":""}]`, args: `"a":"e"`, says: []string{`"count":2`}},
		{module: "config", config: `"config":{"thing":42},` + runTest, says: []string{`"config": "42"`}},
		{module: "hello_haskell", config: `"config":{"greeting":"Howdy"},"tools":[{"export":"testing","name":"t","description":"","input":"who"}]`,
			args: `"who":"Ada"`, says: []string{"Howdy, Ada"}},
		{module: "std_command", config: `"tools":[{"export":"_start","name":"t","description":"","input":"who"}]`, args: `"who":"Ada"`, says: []string{"Ada", "Ada"}},
		{module: "input_offset", config: `"tools":[{"export":"input_offset_length","name":"t","description":"","input":"text"}]`, args: `"text":"hello"`, says: []string{"^\x05"}},
		{module: "fail", config: runTest, says: slices.Repeat([]string{"Some error message"}, 6), fails: true},
		{module: "hello", config: `"tools":[{"export":"run_test","name":"t","description":"","output":"json"}]`, says: []string{"did not give JSON"}, fails: true},
		{module: "sleep", config: `"config":{"duration":"60"},` + runTest, says: []string{"over 200 ms", "over 200 ms"}, fails: true},
		{module: "fs", config: runTest, says: []string{"."}, fails: true},
		{module: "log", config: runTest, says: []string{""}},
	} {
		require.NoError(t, row.load(test.module, "{"+test.config+"}"), test.module)
		for _, says := range test.says {
			result := row.Call(nil, "t", "{"+test.args+"}")
			assert.Regexp(t, says, result.Text, test.module)
			assert.Equal(t, test.fails, result.Err != nil, "%s: %s", test.module, result.Text)
		}
	}
	logs, _ := row.Notes()
	assert.Subset(t, logs, []string{"debug: this is a debug log", "error: this is an error log"})
}

func TestABadExtismRowSaysWhatToWrite(t *testing.T) {
	row := newExtismRow(t)
	for config, says := range map[string]string{
		`{}`: "tools: .*it exports .*run_test",
		`{"tools":[{"export":"walk","description":""}]}`:                                 `no export "walk".*run_test`,
		`{"tools":[{"export":"run_test"}]}`:                                              "description",
		`{"tools":[{"export":"run_test","description":"","output":"xml"}]}`:              "output",
		`{"tools":[{"export":"run_test","description":"","input":"x","parameters":{}}]}`: `"x" is not a property`,
	} {
		err := row.load("hello", config)
		require.ErrorAs(t, err, new(wasm.ConfigError))
		assert.Regexp(t, says, err)
	}
	assert.ErrorContains(t, row.load("host", "{}"), "extism:host/user")
	assert.Equal(t, "Hello, world!", row.Call(nil, "run_test", "{}").Text)
}
