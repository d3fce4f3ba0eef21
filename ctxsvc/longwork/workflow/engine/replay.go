package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// step is a call of the script whose result goes in the journal.
type step struct {
	key   string
	reply script.Reply
	// newest is the position of the newest result that the script awaited on the way here.
	newest int
	// outdated, if set, picks out stored values that no longer hold.
	outdated func(json.RawMessage) bool

	rerun    string // why its stored result was not used, if it had one
	place    int    // of its first result in the journal; 0 until it has one
	position int    // of the result that the script gets
	ready    bool
	value    json.RawMessage
	changes  *wire.Changes
	err      *fault.Error
}

// stepRequest is what the hooks send with every step.
type stepRequest struct {
	Newest  int             `json:"newest"`
	Prompt  string          `json:"prompt"`  // agent() only
	Options json.RawMessage `json:"options"` // agent() only
	Branch  string          `json:"branch"`  // merge() and discard() only
}

// replay gives the script its results in the order of the journal. A resumed
// script thus takes the path that it took before, even where that depends on which
// child finished first.
type replay struct {
	journal  *journal.Journal
	resumed  bool
	readings []json.RawMessage // of the clock, in earlier runs

	// These belong to the goroutine that runs the script.
	stored map[string]journal.Result // those that no call has claimed
	counts map[[12]byte]int

	mu     sync.Mutex
	placed []*step // undelivered, by place
	// busy is set while a resumed script works on its last result, since it may
	// yet make the call that comes next in the journal.
	busy bool
}

func newReplay(log *journal.Journal, past *journal.History, resumed bool) *replay {
	return &replay{
		journal:  log,
		resumed:  resumed,
		busy:     resumed,
		readings: past.Clock,
		stored:   past.Results,
		counts:   map[[12]byte]int{},
	}
}

// begin names a step by what it asks for and by how often that has been asked. If
// it has a stored result, that is on its way to the script, and is returned.
func (p *replay) begin(s *step, reply script.Reply, identity ...any) (journal.Result, bool) {
	sum := sha256.Sum256(jsonx.Must(identity))
	digest := [12]byte(sum[:])
	p.counts[digest]++
	s.key, s.reply = fmt.Sprintf("%x#%d", digest, p.counts[digest]), reply
	result, found := p.stored[s.key]
	if !found {
		return result, false
	}
	delete(p.stored, s.key)
	p.mu.Lock()
	defer p.mu.Unlock()
	s.rerun = s.whyRerun(result)
	usable := s.rerun == ""
	s.value, s.changes, s.position = result.Value, result.Changes, result.Position
	s.ready = usable
	p.put(s, result.Place) // One that runs again keeps its old place.
	p.deliver()
	return result, usable
}

// whyRerun is empty if a stored result still holds. Comparing positions covers what
// this resume has run, and also what an earlier one ran before it was cut short.
func (s *step) whyRerun(stored journal.Result) string {
	switch {
	case stored.Cause != nil:
		return wire.RerunFailed
	case stored.Position < s.newest, s.outdated != nil && s.outdated(stored.Value):
		return wire.RerunOutdated
	}
	return ""
}

func (p *replay) put(s *step, place int) {
	byPlace := func(s *step, place int) int { return cmp.Compare(s.place, place) }
	at, _ := slices.BinarySearchFunc(p.placed, place, byPlace)
	s.place = place
	p.placed = slices.Insert(p.placed, at, s)
}

// store makes a step's result durable.
func (p *replay) store(s *step, result journal.Result) error {
	result.Key = s.key
	p.mu.Lock()
	s.position = journal.Add(p.journal, journal.Finished, result)
	if s.place == 0 { // A retried step keeps its old place.
		p.put(s, s.position)
	}
	p.mu.Unlock()
	return p.journal.Flush()
}

// finish lets the script have a step's outcome when its turn comes.
func (p *replay) finish(s *step, value json.RawMessage, changes *wire.Changes, err *fault.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.value, s.changes, s.err, s.ready = value, changes, err, true
	p.deliver()
}

// idle is the script saying that it has done all it can with its last result.
func (p *replay) idle(json.RawMessage) (json.RawMessage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy = false
	p.deliver()
	return nil, nil
}

func (p *replay) deliver() {
	for !p.busy && len(p.placed) > 0 && p.placed[0].ready {
		s := p.placed[0]
		p.placed[0] = nil
		p.placed = p.placed[1:]
		p.busy = p.resumed
		if s.value == nil {
			s.value = json.RawMessage("null")
		}
		const answer = `{"key":%q,"position":%d,"value":%s,"error":%s%s}`
		s.reply(fmt.Appendf(nil, answer, s.key, s.position, s.value, jsonx.Must(s.err), s.isolated()), nil)
	}
}

// isolated returns the fields that an answer has if it concerns changes.
func (s *step) isolated() []byte {
	if s.changes == nil {
		return nil
	}
	return fmt.Appendf(nil, `,"changes":%s,"conflict":%s`, jsonx.Must(s.changes), jsonx.Must(conflictOf(s.changes)))
}

// seed returns the state that Math.random starts from after one step of this run.
func (p *replay) seed(key json.RawMessage) (json.RawMessage, error) {
	sum := sha256.Sum256(append([]byte(p.journal.ID()), key...))
	var words [4]int32
	_, err := binary.Decode(sum[:], binary.BigEndian, &words)
	return jsonx.Must(words), err
}

// storeReadings notes what the script has read from the clock.
func (p *replay) storeReadings(arg json.RawMessage) (json.RawMessage, error) {
	readings, err := jsonx.Decode[[]json.RawMessage](arg)
	journal.Add(p.journal, journal.Clocked, readings)
	return nil, err
}

func (p *replay) storedReadings(json.RawMessage) (json.RawMessage, error) {
	return jsonx.Marshal(append([]json.RawMessage{}, p.readings...)) // The script needs an array, never null.
}
