package compaction

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// noticeCutOff turns a reply that ran into the end of the window into an overflow.
// Servers end such a reply just as one that has reached its output cap.
func (s *Service) noticeCutOff(
	ctx context.Context, request *llm.Request, next cordis.Next[llm.Stream],
) (llm.Stream, error) {
	stream, err := next(ctx)
	if err != nil {
		return nil, err
	}
	return func(yield func(llm.Chunk) bool) {
		var whole llm.Reply
		for chunk := range stream {
			if chunk.Type == llm.BlockEnd || chunk.Type == llm.UsageReport {
				whole.Add(chunk)
			}
			if chunk.Type == llm.Finish && chunk.Reason.Kind == llm.MaxTokens && s.filledWindow(request, &whole) {
				failure := llm.FailureOf(llm.ContextWindowExceeded.Errorf("the context window filled up in mid-reply"))
				chunk.Reason = &llm.Reason{Kind: llm.Errored, Failure: failure}
			}
			if !yield(chunk) {
				return
			}
		}
	}, nil
}

// filledWindow reports whether a shorter history would have let a reply go on.
func (s *Service) filledWindow(request *llm.Request, reply *llm.Reply) bool {
	hasHistory := slices.ContainsFunc(request.Messages, func(m *llm.Message) bool { return m.Role == llm.Assistant })
	route, err := s.llm.Resolve(request.Config)
	if err != nil || route.ContextWindow == 0 || !hasHistory {
		return false
	}
	usage := reply.Usage
	if usage == nil {
		usage = estimateUsage(request, reply)
	}
	threshold, _ := s.config.policyFor(route.Config).budget(route)
	reachedCap := request.Config.MaxTokens > 0 && usage.OutputTokens >= request.Config.MaxTokens
	return usage.Total() >= threshold && !reachedCap
}

func estimateUsage(request *llm.Request, reply *llm.Reply) *llm.Usage {
	usage := &llm.Usage{
		InputTokens:  meter.Estimate(request.System) + meter.Estimate(jsonx.Must(request.Tools)),
		OutputTokens: meter.EstimateMessage(&llm.Message{Content: reply.Blocks()}),
	}
	for _, m := range request.Messages {
		usage.InputTokens += meter.EstimateMessage(m)
	}
	return usage
}
