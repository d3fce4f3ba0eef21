package terminal

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// The reasons for which a send stops waiting.
const (
	stdinRead    = "stdin_read"
	inferredIdle = "inferred_idle"
	timeout      = "timeout"
	sessionExit  = "session_exit"
)

// How often a silent terminal is asked whether it waits for input. The pause doubles, since
// each look may cross a network.
const (
	firstLook = 10 * time.Millisecond
	lastLook  = 250 * time.Millisecond
)

// maxLineBytes is what Linux keeps of a line that a terminal in canonical mode collects.
const maxLineBytes = 4095

// reply is what came of a send.
type reply struct {
	Viewport      string `json:"viewport"`
	WaitReason    string `json:"waitReason" enum:"stdin_read,inferred_idle,timeout,session_exit"`
	SessionStatus Status `json:"sessionStatus"`
	Truncated     bool   `json:"truncated"`
	// DeniedUnder is the terminal's mode, if the output reads like a denial of the sandbox.
	DeniedUnder sandbox.Mode `json:"deniedUnder,omitzero"`
	// Undone lists what the sandbox did about changes that would run code later.
	Undone []string `json:"undone,omitzero"`
}

// send is input whose effect is being waited for. A terminal has one at a time.
type send struct {
	*Session
	watch sandbox.Watch
	typed chan struct{} // typed is closed once the terminal has taken all the input.
}

// begin starts to type. The caller must wait for the send.
func (t *Session) begin(keys string) (*send, error) {
	if err := t.checkRunning(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	busy := t.sending
	if !busy {
		t.sending = true
		t.line = (t.line + keys)[strings.LastIndexAny(t.line+keys, "\r\x03")+1:]
	}
	t.mu.Unlock()
	if busy {
		return nil, SendActive.Errorf("terminal %s is busy with an earlier send: wait for its job, or kill it", t.ID)
	}
	s := &send{Session: t, watch: t.policy.Watch(), typed: make(chan struct{})}
	// An earlier send may have given up on input that the program never read.
	_ = t.conn.Input.SetDeadline(time.Time{})
	go func() {
		defer close(s.typed)
		if keys != "" {
			_, _ = t.conn.Write([]byte(keys)) // A failure means that the shell has ended, which the wait reports.
		}
	}()
	return s, nil
}

// unfinishedLine returns what has been typed and not yet entered.
func (t *Session) unfinishedLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.line
}

// mayCut reports whether keys make a line too long for a program without a line editor.
// An editor vouches only for the first line, which may start another program.
func (t *Session) mayCut(keys string) bool {
	lines := strings.Split(t.unfinishedLine()+keys, "\r")
	if t.screen.hasEditor() {
		lines = lines[1:]
	}
	return slices.ContainsFunc(lines, func(line string) bool { return len(line) > maxLineBytes })
}

// wait returns why it ended. A limit of zero is none. If ctx ends, the job in the foreground is interrupted.
func (s *send) wait(ctx context.Context, silence, limit time.Duration) (reason string, err error) {
	defer s.end()
	began := time.Now()
	lastOutput, pause, wasReading := time.Time{}, firstLook, false
	look := time.NewTimer(pause)
	defer look.Stop()
	for limit == 0 || time.Since(began) < limit {
		select {
		case <-ctx.Done():
			_ = s.conn.Signal("SIGINT") // It fails only if nothing is left to interrupt.
			return "", context.Cause(ctx)
		case <-s.ended:
			return sessionExit, nil
		case <-s.output:
			lastOutput, pause, wasReading = time.Now(), firstLook, false
		case <-look.C:
			// One look is not enough: the keys may still be on their way to the program.
			isReading := s.isReading(!lastOutput.IsZero())
			if isReading && wasReading && len(s.output) == 0 {
				return stdinRead, nil
			}
			if silence > 0 && !isReading && min(time.Since(began), time.Since(lastOutput)) >= silence {
				return inferredIdle, nil
			}
			wasReading, pause = isReading, min(2*pause, lastLook)
		}
		look.Reset(pause)
	}
	return timeout, nil
}

func (s *send) isReading(hasOutput bool) bool {
	select {
	case <-s.typed:
	default:
		return false
	}
	job := s.foreground()
	if job.Session != 0 {
		s.mu.Lock()
		s.pid = job.Session
		s.mu.Unlock()
	}
	if job.Reading != nil {
		return *job.Reading
	}
	return hasOutput && s.screen.showsPrompt()
}

func (s *send) end() {
	select {
	case <-s.typed:
	default: // What the program has not read must not reach the next one.
		_ = s.conn.Input.SetDeadline(time.Now())
	}
	undone := s.watch.End()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending, s.undone = false, append(s.undone, undone...)
}

// exchange types, and returns what came of it within the configured limits.
func (t *Session) exchange(ctx context.Context, keys string) (reply, error) {
	s, err := t.begin(keys)
	if err != nil {
		return reply{}, err
	}
	silence := time.Duration(t.service.IdleSilenceMs) * time.Millisecond
	reason, err := s.wait(ctx, silence, time.Duration(t.service.TimeoutMs)*time.Millisecond)
	if err != nil {
		return reply{}, err
	}
	return t.reply(reason), nil
}

// reply takes all that the owner has yet to be told.
func (t *Session) reply(reason string) reply {
	r := reply{WaitReason: reason, SessionStatus: t.Status()}
	r.Viewport, r.Truncated = t.fit(t.screen.news())
	shown := strings.ToLower(r.Viewport)
	if slices.ContainsFunc(t.denials, func(denial string) bool { return strings.Contains(shown, strings.ToLower(denial)) }) {
		r.DeniedUnder = t.policy.Mode
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Undone, t.undone = slices.Compact(t.undone), nil
	return r
}

func (t *Session) fit(lines []string, lost bool) (text string, truncated bool) {
	text, count := tail(lines, t.service.MaxResultBytes)
	return text, lost || count < len(lines)
}
