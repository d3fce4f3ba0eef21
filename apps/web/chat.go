package web

import (
	"cmp"
	"context"
	"strings"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/fault"
)

// ref names a session.
type ref struct {
	Session string `json:"session"`
}

// with calls use with a session's conversation, resuming it unless it is open.
func (s *server) with(named ref, use func(*conversation.Conversation) error) (none, error) {
	return none{}, s.conversations.With(conversation.Target{Mode: conversation.Resume, ID: named.Session}, use)
}

type choosing struct {
	ref
	conversation.Choice
}

func (s *server) choose(_ context.Context, in choosing) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.Choose(in.Choice) })
}

// creating may name the session, which makes it safe to ask again.
type creating struct {
	ref
	conversation.Choice
	Cwd string `json:"cwd"`
}

func (s *server) create(ctx context.Context, in creating) (ref, error) {
	cwd, err := s.workspace(ctx, in.Cwd)
	if err != nil {
		return ref{}, err
	}
	target := conversation.Target{Mode: conversation.ResumeOrCreate, ID: cmp.Or(in.Session, session.NewID()), Cwd: cwd}
	err = s.conversations.With(target, func(conv *conversation.Conversation) error { return conv.Choose(in.Choice) })
	return ref{target.ID}, err
}

// workspace checks a directory, or a HOST:DIR, that a person typed.
func (s *server) workspace(ctx context.Context, place string) (string, error) {
	return world.Find(ctx, s.c(), cmp.Or(strings.TrimSpace(place), s.info().Place()))
}

type sending struct {
	ref
	conversation.Input
	Uploads []string `json:"images"` // These are hashes.
}

// send returns when a message is stored, or a command has ended.
func (s *server) send(ctx context.Context, in sending) (none, error) {
	if strings.TrimSpace(in.Text) == "" && len(in.Uploads) == 0 {
		return none{}, fault.Code("EMPTY_MESSAGE").Errorf("the message is empty")
	}
	var err error
	if in.Images, err = s.attached(in.ref, in.Uploads); err != nil {
		return none{}, err
	}
	return s.with(in.ref, func(conv *conversation.Conversation) error {
		_, err := conv.Submit(ctx, in.Input) // A command's output is in the log.
		return err
	})
}

// stop keeps what is queued, which the person typed and may still want.
func (s *server) stop(_ context.Context, in ref) (none, error) {
	s.conversations.Stop(in.Session, conversation.KeepQueue)
	return none{}, nil
}

type unqueuing struct {
	ref
	ID    string `json:"id"`
	Steer bool   `json:"steer"` // deliver it at the next step, rather than drop it
}

func (s *server) unqueue(_ context.Context, in unqueuing) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.Unqueue(in.ID, in.Steer) })
}

type queuedRef struct {
	ref
	ID string `json:"id"`
}

// queued returns the whole of a message that is waiting.
func (s *server) queued(_ context.Context, in queuedRef) (whole document, err error) {
	_, err = s.with(in.ref, func(conv *conversation.Conversation) (err error) {
		whole.Text, err = conv.QueuedText(in.ID)
		return err
	})
	return whole, err
}

type requeuing struct {
	queuedRef
	Text string `json:"text"`
}

func (s *server) requeue(_ context.Context, in requeuing) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.EditQueued(in.ID, in.Text) })
}

func (s *server) delete(_ context.Context, in ref) (none, error) {
	return none{}, s.conversations.Delete(in.Session)
}

type renaming struct {
	ref
	Title string `json:"title"`
}

func (s *server) rename(_ context.Context, in renaming) (none, error) {
	return s.with(in.ref, func(conv *conversation.Conversation) error { return conv.Rename(in.Title) })
}

type forking struct {
	ref
	Seq int `json:"seq"` // of the last event to copy
}

func (s *server) fork(_ context.Context, in forking) (ref, error) {
	id, err := s.conversations.Fork(in.Session, in.Seq)
	return ref{id}, err
}
