package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/internal/wake"
)

// client speaks to one run of a server's program. One goroutine uses it at a time.
type client struct {
	*rpc
	server *server
	conn   *subprocess.Conn
	stderr subprocess.Tail
	heard  wake.Signal // heard follows each change to what state guards.

	capabilities object      // capabilities is nil until the server is initialised.
	documents    []*document // The least recently used comes first.
	lastVersion  int
	surveyed     *survey
	tooLarge     map[string]bool // tooLarge has the ignored directories that are not scanned again.
	scannedAt    int64           // scannedAt is the service's activity at the last scan.

	state        sync.Mutex
	settings     object
	published    map[string]publication // published is keyed by path.
	publications int
	isVersioned  bool // isVersioned says that publications name the version that they are for.
	isPulled     bool // isPulled says that diagnostics can be asked for.
	isLoading    bool
	isListing    bool // See [client.awaitListing].
}

func (c *client) initialize(ctx context.Context) error {
	if c.capabilities != nil {
		return nil
	}
	c.surveyed = c.survey(ctx) // It comes first, so that no change falls between it and the server's own reading.
	settings := c.findSettings(ctx)
	c.update(func() { c.settings, c.isListing = settings, c.server.id == "pyright" })
	root := c.server.policy.Workspace
	var result struct {
		Capabilities object
		ServerInfo   struct{ Name string }
	}
	err := c.call(ctx, "initialize", object{
		"processId":             nil, // The sandbox may hide dsh, which a server would take for its death.
		"clientInfo":            object{"name": "dsh"},
		"rootUri":               uriOf(root),
		"workspaceFolders":      c.folders(),
		"capabilities":          json.RawMessage(clientCapabilities),
		"initializationOptions": c.server.InitializationOptions,
	}, &result)
	if refusal, ok := errors.AsType[*rpcError](err); ok {
		return Unavailable.Errorf("it did not start: %s", text.Line(refusal.Message, 500))
	} else if err != nil {
		return err
	} else if result.Capabilities == nil {
		return MalformedResponse.Errorf("it named no capabilities")
	}
	if encoding, ok := result.Capabilities["positionEncoding"]; ok && encoding != nil && encoding != "utf-16" {
		return Unavailable.Errorf("it counts positions in %v, and not in utf-16", encoding)
	}
	c.capabilities = result.Capabilities
	c.update(func() {
		c.isPulled = c.isPulled || c.supports("diagnosticProvider")
		// It answers with nothing until it has loaded the workspace, and says when that is.
		c.isLoading = result.ServerInfo.Name == "rust-analyzer"
	})
	c.notify("initialized", object{})
	if settings != nil {
		c.notify("workspace/didChangeConfiguration", object{"settings": settings})
	}
	return nil
}

const clientCapabilities = `{
"general":{"positionEncodings":["utf-16"]},
"workspace":{"configuration":true,"workspaceFolders":true,"didChangeWatchedFiles":{"dynamicRegistration":true}},
"textDocument":{"synchronization":{"didSave":true},"hover":{"contentFormat":["markdown","plaintext"]},
"definition":{"linkSupport":true},"implementation":{"linkSupport":true},"references":{},
"publishDiagnostics":{"versionSupport":true},"diagnostic":{"dynamicRegistration":true}},
"experimental":{"serverStatusNotification":true}}`

func (c *client) folders() []object {
	root := c.server.policy.Workspace
	return []object{{"uri": uriOf(root), "name": filepath.Base(root)}}
}

func (c *client) supports(capability string) bool {
	return c.capabilities[capability] != nil && c.capabilities[capability] != false
}

func (c *client) update(change func()) {
	c.state.Lock()
	defer c.state.Unlock()
	change()
	c.heard.Send()
}

// handle answers the server. It refuses to change any file.
func (c *client) handle(method string, raw json.RawMessage) (result any, _ *rpcError) {
	var params struct {
		publication
		URI, Message  string
		Quiescent     bool
		Items         []struct{ Section string }
		Registrations []struct{ Method string }
	}
	_ = decode(raw, &params) // The parameters of other methods may have other forms.
	switch method {
	case "textDocument/publishDiagnostics":
		c.update(func() { c.record(pathOf(params.URI), params.publication) })
	case "window/logMessage":
		c.update(func() { c.isListing = c.isListing && !endsListing(params.Message) })
	case "experimental/serverStatus":
		c.update(func() { c.isLoading = !params.Quiescent })
	case "client/registerCapability":
		for _, registration := range params.Registrations {
			c.update(func() { c.isPulled = c.isPulled || registration.Method == "textDocument/diagnostic" })
		}
	case "workspace/configuration":
		sections := []any{}
		for _, item := range params.Items {
			sections = append(sections, c.section(item.Section))
		}
		return sections, nil
	case "workspace/workspaceFolders":
		return c.folders(), nil
	case "workspace/applyEdit":
		return object{"applied": false, "failureReason": "this client changes no files for a server"}, nil
	case "client/unregisterCapability", "window/workDoneProgress/create", "window/showMessageRequest",
		"workspace/diagnostic/refresh":
	default:
		return nil, &rpcError{methodNotFound, "this client has no " + method}
	}
	return nil, nil
}

// section returns the settings under a dotted name. Settings that do not start with it are taken to be that section.
func (c *client) section(name string) any {
	c.state.Lock()
	defer c.state.Unlock()
	keys := strings.Split(name, ".")
	if c.settings == nil {
		return nil
	} else if c.settings[keys[0]] == nil {
		return c.settings
	}
	var value any = c.settings
	for _, key := range keys {
		section, _ := value.(object)
		value = section[key]
	}
	return value
}

// await waits until a condition on the state holds, and reports whether it did before the limit, if there is one.
func (c *client) await(ctx context.Context, limit time.Duration, holds func() bool) (bool, error) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	for {
		c.state.Lock()
		done := holds()
		c.state.Unlock()
		if done {
			return true, nil
		}
		select {
		case <-c.heard:
		case <-expired:
			return false, nil
		case <-c.broken:
			return false, c.cause
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// ask makes a request once the server is ready for it, and again while it says that it was interrupted.
func (c *client) ask(ctx context.Context, method string, params, result any) error {
	const attempts, pause = 20, 50 * time.Millisecond
	for attempt := 1; ; attempt++ {
		if _, err := c.await(ctx, 0, func() bool { return !c.isLoading }); err != nil {
			return err
		}
		err := c.call(ctx, method, params, result)
		refusal, _ := errors.AsType[*rpcError](err)
		if refusal == nil || refusal.Code != contentModified && refusal.Code != serverCancelled || attempt == attempts {
			return err
		}
		if _, err := c.await(ctx, pause, func() bool { return false }); err != nil {
			return err
		}
	}
}

// close ends the program, and returns what it last said of itself.
func (c *client) close() string {
	_ = c.conn.Close() // Wait gives the same.
	<-c.broken
	exit, err := c.conn.Wait()
	if err != nil {
		return err.Error()
	}
	return cmp.Or(text.Line(c.stderr.String(), c.stderr.Limit), exit.Signal, fmt.Sprint("exit code ", exit.Code))
}
