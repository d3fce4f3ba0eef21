// Package observe lets an agent change only the version of a file that it has seen.
package observe

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type policy struct {
	seen  peragent.State[map[string]fs.Version]
	texts peragent.State[texts]
}

// Plugin turns what each agent last saw into the guards of its writes and edits.
func Plugin() plugin.Definition {
	return plugin.Simple("fs-observation-policy", func(c *cordis.Context) error {
		p := new(policy)
		return errors.Join(
			p.seen.Attach(c),
			p.texts.Attach(c),
			fs.LastSeen.On(c, p.lastText),
			fs.Observed.On(c, p.record),
			fs.WriteIntent.On(c, p.write),
			fs.EditIntent.On(c, p.edit),
		)
	})
}

func (p *policy) record(o fs.Observation) error {
	if o.Agent == nil {
		return nil
	}
	p.keepText(o)
	seen, unlock := p.seen.Lock(o.Agent)
	defer unlock()
	if *seen == nil {
		*seen = map[string]fs.Version{}
	}
	(*seen)[o.Key] = o.Version
	return nil
}

func (p *policy) last(access fs.Access) (version fs.Version, observed bool) {
	seen, unlock := p.seen.Lock(access.Agent)
	defer unlock()
	version, observed = (*seen)[access.Key]
	return version, observed
}

func (p *policy) write(_ context.Context, access fs.Access, _ cordis.Next[fs.Guard]) (fs.Guard, error) {
	version, _ := p.last(access)
	return fs.Guard{IfAbsent: version == "", IfVersion: version}, nil
}

func (p *policy) edit(_ context.Context, access fs.Access, _ cordis.Next[fs.Guard]) (fs.Guard, error) {
	switch version, observed := p.last(access); {
	case !observed:
		const unread = "%s has not been read in this session: read the file, then retry"
		return fs.Guard{}, fs.NotObserved.Errorf(unread, access.Path)
	case version == "":
		const missing = "%s was not found when it was last read: create it with write, or read it again"
		return fs.Guard{}, fs.NotFound.Errorf(missing, access.Path)
	default:
		return fs.Guard{IfVersion: version}, nil
	}
}
