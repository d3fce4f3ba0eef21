package acp

import (
	"context"
	"fmt"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// prompt lasts until no goal round or background subagent is left, so that the
// editor shows the work as running and its stop button reaches all of it.
func (t *thread) prompt(ctx context.Context, blocks []acp.ContentBlock) (acp.StopReason, error) {
	line, err := textOf(blocks)
	if err != nil {
		return "", err
	}
	images, err := imagesOf(blocks)
	if err != nil {
		return "", badParams.Errorf("%w", err)
	}
	if strings.TrimSpace(line) == "" && len(images) == 0 {
		return "", badParams.Errorf("the prompt is empty")
	}
	t.busy.Lock() // The connection has cancelled any earlier prompt.
	defer t.busy.Unlock()
	conv, err := t.open(ctx, conversation.ResumeOrCreate)
	if ctx.Err() != nil {
		return acp.StopReasonCancelled, nil
	} else if err != nil {
		return "", err
	}
	t.feed.awaited.Store(true)
	defer t.feed.awaited.Store(false)
	task, err := conv.Run(ctx, line, nil, images...) // A command's output is in the log.
	cancelled := ctx.Err() != nil
	if cancelled {
		t.stop()
	}
	t.feed.catchUp(conv.Agent())
	t.offerCommands(conv.Agent())
	switch ending := task.Ending(); {
	case cancelled || t.closed.Load():
		return acp.StopReasonCancelled, nil
	case err != nil || ending == nil:
		return acp.StopReasonEndTurn, err
	default:
		return stopReason(*ending)
	}
}

func stopReason(ending session.Ending) (acp.StopReason, error) {
	switch {
	case ending.Kind == session.Completed:
		return acp.StopReasonEndTurn, nil
	case ending.Kind == session.MaxTokens:
		return acp.StopReasonMaxTokens, nil
	case ending.Kind == session.Blocked:
		return acp.StopReasonRefusal, nil
	case ending.Error != nil:
		return "", ending.Error
	case ending.Cause != nil && ending.Cause.Kind == agent.ByDisposal:
		const hint = "send another prompt to carry on"
		return "", agent.NotLive.Errorf("a reload stopped a plugin that the agent needs: %s", hint)
	}
	return acp.StopReasonCancelled, nil
}

// textOf joins a prompt's text and links in their order. The files that the editor
// embedded follow them.
func textOf(blocks []acp.ContentBlock) (string, error) {
	var line, attached strings.Builder
	for i, block := range blocks {
		switch {
		case block.Text != nil:
			if i > 0 && blocks[i-1].Text != nil {
				line.WriteString("\n")
			}
			line.WriteString(block.Text.Text)
		case block.ResourceLink != nil:
			fmt.Fprintf(&line, "[%s](%s)", block.ResourceLink.Name, block.ResourceLink.Uri)
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			fmt.Fprintf(&line, "<%s>", file.Uri)
			fmt.Fprintf(&attached, "\n\nThe contents of <%s>:\n%s", file.Uri, fenced("", file.Text))
		case imageIn(block) != nil:
		default:
			const why = "dsh takes no audio or other binary files"
			return "", badParams.Errorf("prompt[%d] is not text, an image, a link or a text resource: %s", i, why)
		}
	}
	return line.String() + attached.String(), nil
}

// imageIn returns the Base64 of a pasted image or an embedded image file, or nil.
func imageIn(block acp.ContentBlock) *string {
	if block.Image != nil {
		return &block.Image.Data
	}
	if block.Resource == nil {
		return nil
	}
	file := block.Resource.Resource.BlobResourceContents
	if file == nil || file.MimeType == nil || !strings.HasPrefix(*file.MimeType, "image/") {
		return nil
	}
	return &file.Blob
}

func imagesOf(blocks []acp.ContentBlock) (images []conversation.Image, err error) {
	for i, block := range blocks {
		if encoded := imageIn(block); encoded != nil {
			if images, err = conversation.AppendImage(images, fmt.Sprintf("prompt[%d]", i), *encoded); err != nil {
				return nil, err
			}
		}
	}
	return images, nil
}
