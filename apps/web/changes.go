package web

import (
	"context"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/runtime/fault"
)

// turnRef names a turn of a session, or with 0 all of them.
type turnRef struct {
	ref
	Turn int `json:"turn"`
}

type changeList struct {
	Turns []snapshot.Turn     `json:"turns"`
	Turn  int                 `json:"turn"` // It is 0 if the turn that was asked for has no changes any more.
	Files []snapshot.FileDiff `json:"files"`
}

func (s *server) changeHistory() (snapshot.History, error) {
	history, ok := snapshot.HistoryKey.Get(s.c())
	if !ok {
		return nil, fault.Code("NO_UNDO").Errorf("changes are not recorded, because the undo row is off")
	}
	return history, nil
}

func (s *server) changes(_ context.Context, in turnRef) (list changeList, err error) {
	history, err := s.changeHistory()
	if err != nil {
		return list, err
	}
	header, events, err := s.inspect(in.Session)
	if err != nil {
		return list, err
	}
	live := conversation.Live(s.c(), in.Session)
	if list.Turns, err = history.Turns(live, header, events); err != nil {
		return list, err
	}
	for _, turn := range list.Turns {
		if turn.Number == in.Turn {
			list.Turn = in.Turn
		}
	}
	list.Files, err = history.Diff(live, header, events, list.Turn)
	return list, err
}

type reverting struct {
	turnRef
	Name string `json:"name"`
}

func (s *server) revert(ctx context.Context, in reverting) (none, error) {
	history, err := s.changeHistory()
	if err != nil {
		return none{}, err
	}
	return s.with(in.ref, func(conv *conversation.Conversation) error {
		return history.Revert(ctx, conv.Agent(), in.Turn, in.Name)
	})
}
