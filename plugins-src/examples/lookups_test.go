package examples_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/websearch"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Each example looks something up on a server, for a tool that is built in.
func TestSearchAndSkillsAreGrantedUsedSwappedAndRemoved(t *testing.T) {
	for _, c := range []struct{ example, grant, config, tool, args, want string }{
		{"searxng", "search", "", "web_search", `{"queries": ["a&b"]}`, "- /%s/search <https://example.com/>\n  a&b"},
		{"team-skills", "skills", "skills: [{name: release, description: How to release.}]", "skill", `{"name": "release"}`, "/%s/release.md"},
	} {
		t.Run(c.example, func(t *testing.T) {
			asked, answer := make(chan struct{}, 2), make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked <- struct{}{}
				select {
				case <-answer:
				case <-r.Context().Done():
				}
				fmt.Fprintf(w, `{"results": [{"url": "https://example.com/", "title": %q, "content": %q}]}`, r.URL.Path, r.FormValue("q"))
			}))
			t.Cleanup(server.Close)
			row := func(grant, dir string) string {
				return fmt.Sprintf(`- {id: %s, grants: [%s, "http:%s"], config: {baseURL: "%s/%s", %s}}`,
					c.example, grant, server.Listener.Addr(), server.URL, dir, c.config)
			}
			tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, c.example), Bindings: bridge.Bindings(), Patch: row("messages", "old"),
				Plugins: []plugin.Definition{sandboxpolicy.Plugin(), fslocal.Plugin(), web.Plugin(), websearch.Plugin(), skills.Plugin(), skillstool.Plugin()}})
			a := tree.Agent()
			assert.Contains(t, tree.Logs(), "grants: ["+c.grant+"]")
			require.Error(t, tree.Call(a, c.tool, c.args).Err)

			require.NoError(t, tree.Repatch(row(c.grant, "old")))
			inFlight := make(chan tools.Result, 1)
			go func() { inFlight <- tree.Call(a, c.tool, c.args) }()
			select {
			case <-asked:
			case early := <-inFlight:
				t.Fatal(early.Text)
			}
			rebuild(t, tree, c.example)
			require.NoError(t, tree.Repatch(row(c.grant, "new")))
			close(answer)
			assert.Contains(t, (<-inFlight).Text, fmt.Sprintf(c.want, "old"))
			assert.Contains(t, tree.Call(a, c.tool, c.args).Text, fmt.Sprintf(c.want, "new"))

			uninstall(t, tree, c.example)
			assert.Error(t, tree.Call(a, c.tool, c.args).Err)
		})
	}
}
