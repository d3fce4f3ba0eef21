package goal

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
)

// progress notices rounds that change nothing, since a goal was last armed.
type progress struct {
	mu        sync.Mutex
	round     int    // the last that was looked at
	replies   uint64 // the digest of that round's replies
	workspace string // empty unless that round repeated the one before
	unchanged int
}

// after returns how many rounds in a row have changed nothing, given the events of
// the latest. The workspace is looked at only while the agent repeats itself.
func (p *progress) after(ctx context.Context, a *agent.Agent, round int, events []session.Event) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if round <= p.round {
		return p.unchanged
	}
	replies, workspace := digestReplies(events), ""
	if replies == p.replies {
		var err error
		if workspace, err = verify.Workspace(ctx, a); err != nil {
			return 0 // The question to the driver has been cancelled.
		}
	}
	if workspace != "" && workspace == p.workspace {
		p.unchanged++
	} else {
		p.unchanged = 0
	}
	p.round, p.replies, p.workspace = round, replies, workspace
	return p.unchanged
}

// digestReplies digests what the agent said and which calls it made.
func digestReplies(events []session.Event) uint64 {
	digest := fnv.New64a()
	for _, e := range events {
		if !session.AssistantMessage.Is(e) {
			continue
		}
		if reply, err := session.AssistantMessage.Read(e); err == nil {
			for _, block := range reply.Message.Content {
				if block.Type != llm.Reasoning {
					fmt.Fprintln(digest, block.Text, block.Name, block.Arguments)
				}
			}
		}
	}
	return digest.Sum64()
}
