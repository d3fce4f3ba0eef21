package slots_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type blocks = []wire.PanelBlock

// boot runs a native plugin called mine.
func boot(t testing.TB, add func(*cordis.Context, *slots.Service) error) (*dshtest.Tree, *slots.Service) {
	mine := plugin.Simple("mine", func(c *cordis.Context) error { return add(c, slots.Key.Use(c)) }, slots.Key)
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{settings.Plugin(), slots.Plugin(), mine}})
	return tree, dshtest.Service(tree, slots.Key)
}

// screen looks again whenever its viewer says to, as a front end does. It needs a bubble's clock.
type screen struct {
	*slots.Viewer
	service *slots.Service
	focus   slots.Focus
	woken   wake.Signal
}

func inBubble(t *testing.T, service *slots.Service, test func(*testing.T, *screen)) {
	synctest.Test(t, func(t *testing.T) {
		s := &screen{service: service, focus: slots.Focus{Panel: "mine/p"}, woken: wake.New()}
		s.Viewer = slots.NewViewer(t.Context(), s.woken.Send)
		test(t, s)
	})
}

func (s *screen) after(d time.Duration) slots.Screen {
	for end := time.After(d); ; {
		s.Look(s.service, s.focus)
		select {
		case <-s.woken:
		case <-end:
			return s.Look(s.service, s.focus)
		}
	}
}

func panelOf(given blocks) func(context.Context, wire.Scene) (blocks, error) {
	return func(context.Context, wire.Scene) (blocks, error) { return given, nil }
}

func TestASlowOrBrokenSlotFailsAloneAndIsTriedAgain(t *testing.T) {
	var mended atomic.Bool
	_, service := boot(t, func(c *cordis.Context, s *slots.Service) error {
		add := func(name string, work func()) error {
			return s.AddStatus(c, wire.StatusItem{Name: name}, func(context.Context, wire.Scene) (wire.StatusText, error) {
				if !mended.Load() {
					work()
				}
				return wire.StatusText{Text: "fine\n\x1b[31m", Tone: "approval"}, nil
			})
		}
		return errors.Join(
			add("slow", func() { time.Sleep(time.Minute) }), add("broken", func() { panic("oops") }), add("fine", func() {}))
	})
	inBubble(t, service, func(t *testing.T, s *screen) {
		status := s.after(time.Second).Status
		require.Len(t, status, 2)
		assert.Contains(t, status[0].Problem.Text, "oops")
		assert.Equal(t, wire.StatusText{Text: "fine \uFFFD[31m"}, status[1].StatusText)
		assert.Equal(t, slots.TooSlow, s.after(10 * time.Second).Status[0].Problem.Code)
		mended.Store(true)
		for _, item := range s.after(time.Minute).Status {
			assert.Empty(t, item.Problem)
		}
	})
}

func TestASlotIsDrawnOnlyWhenDueAndNeverTooOften(t *testing.T) {
	var still, ticking, restless, closed, metered atomic.Int32
	_, service := boot(t, func(c *cordis.Context, s *slots.Service) error {
		counting := func(n *atomic.Int32) func(context.Context, wire.Scene) (wire.StatusText, error) {
			return func(_ context.Context, scene wire.Scene) (wire.StatusText, error) {
				assert.Equal(t, n == &metered, scene.Usage != nil)
				n.Add(1)
				return wire.StatusText{}, nil
			}
		}
		return errors.Join(
			s.AddStatus(c, wire.StatusItem{Name: "still"}, counting(&still)),
			s.AddStatus(c, wire.StatusItem{Name: "ticking", EveryMs: 1}, counting(&ticking)),
			s.AddStatus(c, wire.StatusItem{Name: "metered", Usage: true}, counting(&metered)),
			s.AddPanel(c, wire.Panel{Name: "closed", EveryMs: 1}, func(context.Context, wire.Scene) (blocks, error) {
				closed.Add(1)
				return nil, nil
			}),
			s.AddPanel(c, wire.Panel{Name: "restless"}, func(context.Context, wire.Scene) (blocks, error) {
				restless.Add(1)
				s.Refresh(c)
				return nil, nil
			}))
	})
	inBubble(t, service, func(t *testing.T, s *screen) {
		tokens := 0
		s.focus.Usage = func() *wire.SceneUsage { return &wire.SceneUsage{ContextTokens: tokens} }
		s.after(5 * time.Second)
		tokens++
		s.after(4500 * time.Millisecond)
		assert.Equal(t, []int32{1, 10, 2, 0}, []int32{still.Load(), ticking.Load(), metered.Load(), closed.Load()})
		s.focus.Panel = "mine/restless"
		s.after(9900 * time.Millisecond)
		assert.EqualValues(t, 40, restless.Load())
	})
}

func TestAPanelThatCannotBeDrawnSaysWhy(t *testing.T) {
	var given blocks
	_, service := boot(t, func(c *cordis.Context, s *slots.Service) error {
		return s.AddPanel(c, wire.Panel{Name: "p"}, func(context.Context, wire.Scene) (blocks, error) { return given, nil })
	})
	button := wire.Button{Action: "go"}
	for want, bad := range map[string]blocks{
		"64 KiB":                     {{Markdown: strings.Repeat("x", 64<<10)}},
		"more than 64 blocks":        make(blocks, 65),
		"blocks[1]: a row has 1":     {{}, {Table: &wire.Table{Columns: []string{"a", "b"}, Rows: [][]string{{"1"}}}}},
		"only one of":                {{Markdown: "x", Buttons: []wire.Button{button}}},
		"kind":                       {{Chart: &wire.Chart{Kind: "pie"}}},
		"negative":                   {{Chart: &wire.Chart{Points: []wire.ChartPoint{{Value: -1}}}}},
		"NaN":                        {{Chart: &wire.Chart{Points: []wire.ChartPoint{{Value: math.NaN()}}}}},
		"a name of its own":          {{Form: &wire.Form{Fields: []wire.FormField{{Name: "a"}, {Name: "a"}}}}},
		`buttons have the action "g`: {{Buttons: []wire.Button{button}}, {Form: &wire.Form{Submit: button}}},
	} {
		given = bad
		inBubble(t, service, func(t *testing.T, s *screen) {
			open := s.after(time.Second).Open
			assert.Contains(t, open.Problem.Text, want)
			assert.Empty(t, open.Blocks)
		})
	}
}

func TestAPressActsOnceAndOnlyAsTheScreenShows(t *testing.T) {
	var calls []wire.ActionCall
	form := &wire.Form{Submit: wire.Button{Action: "save"}, Fields: []wire.FormField{
		{Name: "id", Kind: wire.NumberField}, {Name: "none", Kind: wire.NumberField}, {Name: "text", Value: "kept"},
		{Name: "size", Kind: wire.ChoiceField, Options: []string{"s"}}, {Name: "key", Kind: wire.SecretField, Value: "hunter2"},
	}}
	_, service := boot(t, func(c *cordis.Context, s *slots.Service) error {
		act := func(_ context.Context, call wire.ActionCall) (string, error) {
			calls = append(calls, call)
			time.Sleep(time.Duration(len(calls)-1) * time.Second)
			return "done\a", nil
		}
		return errors.Join(s.AddPanel(c, wire.Panel{Name: "p"}, panelOf(blocks{{Form: form}})),
			s.AddAction(c, "save", act), s.AddAction(c, "unshown", act))
	})
	inBubble(t, service, func(t *testing.T, s *screen) {
		assert.NotContains(t, string(jsonx.Must(s.after(time.Second).Open.Blocks)), "hunter2")
		for want, bad := range map[string]slots.Press{
			"no longer has":    {Panel: "mine/p", Action: "unshown"},
			"has that button":  {Panel: "mine/p", Action: "save", Session: "another"},
			"must be a number": {Panel: "mine/p", Action: "save", Typed: map[string]string{"id": "NaN"}},
			"its options":      {Panel: "mine/p", Action: "save", Typed: map[string]string{"size": "xl"}},
		} {
			_, err := s.Press(t.Context(), bad)
			assert.ErrorContains(t, err, want)
		}
		press := slots.Press{Panel: "mine/p", Action: "save", Typed: map[string]string{"id": "9007199254740993", "extra": "x"}}
		said, err := s.Press(t.Context(), press)
		require.NoError(t, err)
		assert.Equal(t, "done\uFFFD", said)
		_, err = s.Press(t.Context(), press)
		require.ErrorIs(t, err, slots.Repeated)
		require.Len(t, calls, 1)
		assert.Equal(t, `{"id":9007199254740993,"key":"","size":"","text":"kept"}`, string(calls[0].Fields))

		time.Sleep(time.Second)
		finished := make(chan error)
		go func() { _, err := s.Press(t.Context(), press); finished <- err }()
		time.Sleep(900 * time.Millisecond)
		_, err = s.Press(t.Context(), press)
		require.ErrorIs(t, err, slots.Repeated, "it is still under way")
		require.NoError(t, <-finished)
		assert.Len(t, calls, 2)
	})
}

func TestAThemeIsCheckedAndItsChoiceOutlastsItsPlugin(t *testing.T) {
	good := wire.Palette{
		Page: "#ffffff", Surface: "#eeeeee", Text: "#000000", Muted: "#555555",
		Accent: "#0000ff", Good: "#006600", Warn: "#884400", Bad: "#cc0000",
	}
	tree, service := boot(t, func(c *cordis.Context, s *slots.Service) error {
		return s.AddTheme(c, wire.Theme{Name: "day", Light: &good})
	})
	for colour, want := range map[string]string{
		"red": "#rrggbb", "#fff;x:": "#rrggbb", "#+12345": "#rrggbb", "": "#rrggbb", "#fafafa": "light.warn is hard to read on page",
	} {
		bad := good
		bad.Warn = colour
		assert.ErrorContains(t, service.AddTheme(tree.Context, wire.Theme{Name: "bad", Light: &bad}), want)
	}
	viewer := slots.NewViewer(t.Context(), func() {})
	chosen := func() *slots.ShownTheme { return viewer.Look(service, slots.Focus{}).Theme }
	assert.Nil(t, chosen())
	require.ErrorIs(t, service.ChooseTheme("mine/other"), slots.Gone)
	require.NoError(t, service.ChooseTheme("mine/day"))
	assert.Equal(t, &good, chosen().Light)
	require.NoError(t, tree.Repatch("- {id: mine, disabled: true}"))
	assert.Nil(t, chosen())
	require.NoError(t, tree.Repatch(""))
	assert.NotNil(t, chosen())
	require.NoError(t, service.ChooseTheme(""))
	assert.Nil(t, chosen())
}

func TestACardIsCheckedWhenItIsMadeAndWhenItIsRead(t *testing.T) {
	var mine *cordis.Context
	boot(t, func(c *cordis.Context, _ *slots.Service) error { mine = c; return nil })
	logged := func(data []byte) *slots.Card {
		var meta any
		require.NoError(t, json.Unmarshal(data, &meta))
		return slots.CardOf(meta)
	}
	card := logged(jsonx.Must(slots.WithCard(mine, blocks{{Markdown: "hi"}})))
	assert.Equal(t, &slots.Card{Plugin: "mine", Blocks: blocks{{Markdown: "hi"}}}, card)
	card = logged(jsonx.Must(slots.WithCard(mine, blocks{{Buttons: []wire.Button{{Label: "Allow once", Action: "a"}}}})))
	assert.Equal(t, "a card cannot have forms or buttons", card.Problem)
	assert.Empty(t, card.Blocks)
	card = logged([]byte(`{"card": {"plugin": "x", "blocks": [{"table": {"columns": ["a"], "rows": [[]]}}]}}`))
	assert.Contains(t, card.Problem, "a row has 0 cells")
	assert.Nil(t, logged([]byte(`{"card": 7}`)))
}

// BenchmarkLook is what each frame of a front end pays for ten status items that have not changed.
func BenchmarkLook(b *testing.B) {
	_, service := boot(b, func(c *cordis.Context, s *slots.Service) (err error) {
		for name := range strings.SplitSeq("abcdefghij", "") {
			draw := func(context.Context, wire.Scene) (wire.StatusText, error) { return wire.StatusText{Text: name}, nil }
			err = errors.Join(err, s.AddStatus(c, wire.StatusItem{Name: name}, draw))
		}
		return err
	})
	viewer := slots.NewViewer(b.Context(), func() {})
	for b.Loop() {
		viewer.Look(service, slots.Focus{})
	}
}
