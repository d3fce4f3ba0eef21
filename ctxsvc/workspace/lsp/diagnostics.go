package lsp

import (
	"context"
	"slices"
	"time"
)

// The protocol does not say when a server has published all that follows from a change.
const (
	// quiet is the silence that ends a burst of publications for several files.
	quiet = 60 * time.Millisecond
	// A server that names no versions may publish nothing if nothing is new. It gets longer while it loads.
	usualSilence, firstSilence = time.Second, 10 * time.Second
)

type publication struct {
	Version     *int
	Diagnostics []diagnostic
	number      int
}

// record needs the lock on the state.
func (c *client) record(path string, p publication) {
	c.publications++
	p.number = c.publications
	c.published[path] = p
	c.isVersioned = c.isVersioned || p.Version != nil
}

// diagnose returns the diagnostics, by path, that hold for a document's latest version. They are those of
// all open documents, or of whatever the server chooses to publish.
func (c *client) diagnose(ctx context.Context, d *document) (map[string][]diagnostic, error) {
	if c.hasCommand(tsserverRequest) {
		return c.pullEach(ctx, c.pullFromTsserver)
	}
	isPulled, err := c.awaitPublication(ctx, d)
	if err != nil {
		return nil, err
	} else if isPulled {
		return c.pullEach(ctx, c.pull)
	}
	all := map[string][]diagnostic{}
	c.state.Lock()
	defer c.state.Unlock()
	for path, p := range c.published {
		all[path] = p.Diagnostics
	}
	return all, nil
}

// awaitPublication returns early if the server turns out to be one that is asked instead.
func (c *client) awaitPublication(ctx context.Context, d *document) (isPulled bool, err error) {
	var seen int
	var limit time.Duration
	hasCome := func() bool {
		p := c.published[d.path]
		isPulled, seen = c.isPulled, c.publications
		return isPulled || p.number > d.sentAt && (p.Version == nil || *p.Version >= d.version)
	}
	c.state.Lock()
	wasThere := hasCome()
	if !c.isVersioned {
		limit = usualSilence
		if d.version == 1 {
			limit = firstSilence
		}
	}
	c.state.Unlock()
	if wasThere && d.isDiagnosed || isPulled {
		return isPulled, nil
	}
	more, err := c.await(ctx, limit, hasCome)
	for more && !isPulled {
		more, err = c.await(ctx, quiet, func() bool {
			isNew := c.publications > seen
			seen = c.publications
			return isNew
		})
	}
	d.isDiagnosed = err == nil
	return isPulled, err
}

func (c *client) hasCommand(name string) bool {
	provider, _ := c.capabilities["executeCommandProvider"].(object)
	commands, _ := provider["commands"].([]any)
	return slices.Contains(commands, any(name))
}

func (c *client) pullEach(
	ctx context.Context, pull func(context.Context, string) ([]diagnostic, error),
) (_ map[string][]diagnostic, err error) {
	all := map[string][]diagnostic{}
	for _, d := range c.documents {
		if all[d.path], err = pull(ctx, d.path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (c *client) pull(ctx context.Context, path string) ([]diagnostic, error) {
	var report struct{ Items []diagnostic }
	err := c.ask(ctx, "textDocument/diagnostic", object{"textDocument": documentID(path)}, &report)
	return report.Items, err
}
