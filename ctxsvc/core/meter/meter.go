// Package meter says how much of a model's context window a session fills.
package meter

import (
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "tokenMeter"

// Measurement is the size of a session's next request, before any new input.
type Measurement struct {
	TotalTokens   int  `json:"totalTokens"`            // the estimate, corrected by the last reported usage
	ContextWindow int  `json:"contextWindow,omitzero"` // of the model last used; zero if unknown
	HeaderTokens  int  `json:"headerTokens"`           // estimated for the system prompt and tools
	SurfaceTokens int  `json:"surfaceTokens"`          // estimated for the messages
	Reported      bool `json:"reported"`               // whether there was usage to correct by
	LogRevision   int  `json:"logRevision"`            // how many events were measured

	Surface session.Surface `json:"-"`
	Nodes   []int           `json:"-"` // the estimate for each of the surface's nodes
}

// Service measures sessions.
type Service struct {
	sessions *session.Service
	gauges   sync.Map // *session.Session to *gauge, while it is live
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("token-meter", func(c *cordis.Context) error {
		m := &Service{sessions: session.Key.Use(c)}
		forget := func(s *session.Session) error {
			m.gauges.Delete(s)
			return nil
		}
		if err := session.Disposed.On(c, forget); err != nil {
			return err
		}
		return Key.Provide(c, m)
	}, session.Key)
}

// Measure works only on what has been logged since it last measured s. It must not
// be called with the session locked.
func (m *Service) Measure(s *session.Session) (measured Measurement) {
	found, ok := m.gauges.Load(s)
	if !ok {
		found, _ = m.gauges.LoadOrStore(s, new(gauge))
		if m.sessions.Get(s.ID()) != s { // no notice will come to remove it
			m.gauges.Delete(s)
		}
	}
	s.View(func(tx *session.Tx) { measured = found.(*gauge).measure(view{tx.Events(), tx.Surface(), tx.Seqs}) })
	return measured
}

// Stored measures a log that is not live, as far as it is readable.
func Stored(events []session.Event) Measurement {
	seqs := map[string][]int{}
	for i, e := range events {
		seqs[e.Type] = append(seqs[e.Type], i)
	}
	return new(gauge).measure(view{events, surfaceOf(events), func(eventType string) []int { return seqs[eventType] }})
}

func surfaceOf(events []session.Event) (surface session.Surface) {
	for _, e := range events {
		if surface.Fold(e) != nil {
			break
		}
	}
	return surface
}

// view is a log, live or stored.
type view struct {
	events  []session.Event
	surface session.Surface
	seqs    func(eventType string) []int
}

// lastBefore returns the seq of the last event of a type before seq, or -1.
func (v view) lastBefore(seq int, eventType string) int {
	seqs := v.seqs(eventType)
	if at, _ := slices.BinarySearch(seqs, seq); at > 0 {
		return seqs[at-1]
	}
	return -1
}

// gauge is what is remembered of one session. It is guarded by the session's lock.
type gauge struct {
	Measurement
	headerSeq, routeSeq int
	anchor              anchor
}

// anchor is the last reply that came with usage.
type anchor struct{ seq, reported, estimated int }

func (g *gauge) measure(v view) Measurement {
	if g.LogRevision == len(v.events) {
		return g.Measurement
	}
	g.weighSurface(v.surface)
	if seq := v.lastBefore(len(v.events), string(session.RequestHeader)); seq >= g.LogRevision {
		g.headerSeq, g.HeaderTokens = seq, Estimate(v.events[seq].Data)
	}
	if seq := v.lastBefore(len(v.events), string(session.RequestContext)); seq >= g.LogRevision {
		route, _ := session.RequestContext.Read(v.events[seq])
		g.routeSeq, g.ContextWindow = seq, route.ContextWindow
	}
	g.moveAnchor(v)
	g.LogRevision, g.TotalTokens = len(v.events), g.HeaderTokens+g.SurfaceTokens
	// What one model counted says little about another, and some servers report zero
	// or leave out what they had cached.
	g.Reported = g.anchor.seq > g.routeSeq && g.anchor.reported >= g.anchor.estimated/2
	if g.Reported {
		g.TotalTokens = g.anchor.correct(g.TotalTokens)
	}
	return g.Measurement
}

// correct shifts an estimate by the error that it had at the anchor.
func (a anchor) correct(estimate int) int {
	shifted := estimate + a.reported - a.estimated
	if a.reported < a.estimated { // the excess that was estimated for compacted messages has gone with them
		return max(shifted, estimate*a.reported/a.estimated)
	}
	return shifted
}

func (g *gauge) weighSurface(surface session.Surface) {
	var known map[int]int
	if surface.Generation != g.Surface.Generation {
		known = make(map[int]int, len(g.Nodes))
		for i, tokens := range g.Nodes {
			known[g.Surface.Nodes[i].Seq] = tokens
		}
		g.Nodes, g.SurfaceTokens = nil, 0
	}
	for _, node := range surface.Nodes[len(g.Nodes):] {
		tokens, ok := known[node.Seq]
		if !ok {
			tokens = EstimateMessage(node.Message)
		}
		g.Nodes, g.SurfaceTokens = append(g.Nodes, tokens), g.SurfaceTokens+tokens
	}
	g.Surface = surface
}

func (g *gauge) moveAnchor(v view) {
	const replies session.Type[struct {
		Usage *llm.Usage `json:"usage"`
	}] = "assistant/message"
	for _, seq := range slices.Backward(v.seqs(string(replies))) {
		if seq < g.LogRevision {
			return
		}
		if reply, err := replies.Read(v.events[seq]); err == nil && reply.Usage != nil {
			g.anchor = anchor{seq, reply.Usage.Total(), g.estimateAt(v, seq)}
			return
		}
	}
}

// estimateAt returns the estimate as it stood when the message at seq was logged.
func (g *gauge) estimateAt(v view, seq int) int {
	tokens := g.HeaderTokens
	if header := v.lastBefore(seq, string(session.RequestHeader)); header >= 0 && header != g.headerSeq {
		tokens = Estimate(v.events[header].Data)
	}
	if slices.ContainsFunc(v.events[seq:], session.Rewrites) {
		for _, node := range surfaceOf(v.events[:seq+1]).Nodes {
			tokens += EstimateMessage(node.Message)
		}
		return tokens
	}
	tokens += g.SurfaceTokens
	for i := len(g.Nodes) - 1; i >= 0 && g.Surface.Nodes[i].Seq > seq; i-- {
		tokens -= g.Nodes[i]
	}
	return tokens
}
