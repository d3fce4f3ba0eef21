package owned

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Allowance is a number of tokens, in all or for each day.
type Allowance struct {
	Tokens int
	Daily  bool
}

// Ledger counts the tokens of one plugin, across restarts and across the processes of a home.
type Ledger struct {
	plugin     string
	allowances []Allowance // Each of them holds.
	place      plugindata.Place

	mu      sync.Mutex
	unsaved int
}

type spending struct {
	Total int    `json:"total"`
	Day   string `json:"day"`
	Today int    `json:"today"`
}

func (s *spending) add(tokens int) {
	if day := time.Now().Format(time.DateOnly); s.Day != day {
		s.Day, s.Today = day, 0
	}
	s.Total += tokens
	s.Today += tokens
}

// NewLedger returns the ledger of a plugin.
func NewLedger(c *cordis.Context, plugin string, allowances []Allowance) *Ledger {
	return &Ledger{plugin: plugin, allowances: allowances, place: plugindata.At(c, plugin, ".tokens")}
}

// Check fails with [budget.Spent] once an allowance is used up. It also fails while tokens cannot be recorded.
func (l *Ledger) Check() error {
	if err := l.save(0); err != nil {
		return fmt.Errorf("cannot record the tokens of the plugin %s: %w", l.plugin, err)
	}
	spent, err := plugindata.Read[spending](l.place)
	if err != nil {
		return err
	}
	spent.add(0)
	for _, allowed := range l.allowances {
		const advice = "only the user can raise its tokens grant"
		if allowed.Daily && spent.Today >= allowed.Tokens {
			return budget.Spent.Errorf("the plugin %s has spent its %d tokens for today (%d used); %s",
				l.plugin, allowed.Tokens, spent.Today, advice)
		} else if !allowed.Daily && spent.Total >= allowed.Tokens {
			return budget.Spent.Errorf("the plugin %s has spent its %d tokens (%d used); %s",
				l.plugin, allowed.Tokens, spent.Total, advice)
		}
	}
	return nil
}

// Charge records tokens. If that fails, the next [Ledger.Check] tries again.
func (l *Ledger) Charge(tokens int) { _ = l.save(tokens) }

func (l *Ledger) save(tokens int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsaved += tokens; l.unsaved == 0 {
		return nil
	}
	err := plugindata.Update(context.Background(), l.place, func(spent *spending) { spent.add(l.unsaved) })
	if err == nil {
		l.unsaved = 0
	}
	return err
}
