package bridge

import (
	"context"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func compactionAPI() family {
	return family{
		bindings: []wasm.Binding{bindHook(wire.ProvideCompaction, provideCompaction)},
		grants: []GrantKind{{
			Syntax: "compaction", Code: "MAY_COMPACT",
			May: "read each conversation that is compacted, and write what the agent remembers of it",
		}},
	}
}

// provideCompaction passes the job on if the guest fails, since a conversation that cannot be compacted cannot go on.
func provideCompaction(
	guest wasm.Caller, spec wire.CompactionStrategy,
	call func(context.Context, wire.CompactionRequest) (wire.Checkpoint, error),
) error {
	subscribed := subscription{guest, wire.Listener{TimeoutMs: spec.TimeoutMs}, string(wire.ProvideCompaction)}
	l := listener[wire.CompactionRequest, wire.Checkpoint]{subscribed, call}
	summarize := func(ctx context.Context, job compaction.Job) (summary *compaction.Summary, _ error) {
		request := wire.CompactionRequest{Agent: describeAgent(job.Agent), Tokens: job.Tokens()}
		for _, message := range job.Messages() {
			request.Messages = append(request.Messages, withoutOpaque(*message))
		}
		checkpoint, err := l.ask(ctx, request)
		if err == nil && strings.TrimSpace(checkpoint.Text) != "" {
			summary, err = job.Summary(serviceOf(guest), checkpoint.Text, checkpoint.Keep)
		}
		report(ctx, guest, "compaction", err)
		return summary, context.Cause(ctx)
	}
	return compaction.Summarizing.On(guest.Context, summarize)
}

// withoutOpaque drops what is only for the provider that wrote a message.
func withoutOpaque(message llm.Message) *llm.Message {
	message.Content = slices.Clone(message.Content)
	for i := range message.Content {
		message.Content[i].Opaque = nil
	}
	return &message
}
