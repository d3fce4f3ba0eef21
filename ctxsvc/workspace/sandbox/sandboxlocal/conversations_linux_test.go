package sandboxlocal_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestSavedOutputIsPrivate(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		for _, config := range []string{"{}", "{root: saved}"} {
			w := newWorldWith(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home", dshtest.Options{
				Plugins: []plugin.Definition{spilllocal.Plugin()},
				Patch:   "- {id: bash-sandbox, config: {maxOutputBytes: 200}}\n- {id: spill-local, config: " + config + "}",
			})
			w.caller = w.Agent()
			path := regexp.MustCompile(`full output: (.*)]`).FindStringSubmatch(w.bash("echo " + secret + "; seq 1000"))[1]
			assert.Equal(t, secret+"\n", w.bash("head -1 "+path))
			w.refused("echo x > "+path, "touch "+path)
			w.caller = w.Agent()
			w.bash("seq 1000")
			w.refused("head -1 " + path)
		}
	})
}

func TestAStoreOutsideTheHomeIsHidden(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		for _, dir := range []string{"outside", "work"} {
			root := outsideTemp(t)
			w := newWorldWith(t, backend, sandbox.WorkspaceWrite, root, "home", dshtest.Options{
				Patch: "- {id: session-persistence-sqlite, config: {path: " + filepath.Join(root, dir, "talk.sqlite") + "}}",
			})
			w.caller = w.Agent()
			w.SkipAudit()
			w.Ask(w.caller, secret)
			require.FileExists(t, filepath.Join(root, dir, "talk.sqlite-wal"))
			w.allowed("cat ../outside/kept.txt", "echo x >> old.txt", "touch src/new")
			w.refused("head -c1 ../"+dir+"/talk.sqlite", "head -c1 ../"+dir+"/talk.sqlite-wal", "echo x > ../"+dir+"/talk.sqlite-journal")
		}
	})
}

func TestAnAgentReadsItsOwnLogOnly(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		root := outsideTemp(t)
		w := newWorldWith(t, backend, sandbox.WorkspaceWrite, root, "home", dshtest.Options{
			Plugins: []plugin.Definition{jsonl.Plugin()},
			Patch: "- {id: session-persistence-sqlite, disabled: true}\n" +
				"- {id: session-persistence-jsonl, config: {compression: none, root: " + root + "/outside/logs}}",
		})
		w.caller = w.Agent()
		w.SkipAudit()
		w.Ask(w.caller, secret)
		w.allowed("grep -q " + secret + " $DSH_SESSION_JSONL")
		w.refused("echo >> $DSH_SESSION_JSONL")
		log := w.bash("printf %s $DSH_SESSION_JSONL")
		w.caller = w.Agent()
		w.refused("cat " + log)
	})
}
