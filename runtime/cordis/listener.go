package cordis

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// topic holds the listeners of one event.
type topic struct {
	layers
	signature reflect.Type // of their functions
}

type listener struct {
	entry // Its value is the listener itself.
	fn    any
	once  bool
	spent atomic.Bool
}

func (c *Context) listen(event string, fn any, options []Option) error {
	found, _ := c.tree().topics.LoadOrStore(event, &topic{signature: reflect.TypeOf(fn)})
	topic := found.(*topic)
	if topic.signature != reflect.TypeOf(fn) {
		return fmt.Errorf("event %q is declared elsewhere with another mode or payload", event)
	}
	if slices.Contains(options, Global) {
		c = c.In(nil)
	}
	l := &listener{fn: fn, once: slices.Contains(options, Once)}
	l.value = l
	return topic.add(c, "listener "+event, &l.entry, slices.Contains(options, Prepend))
}

// audience is the listeners that one dispatch has yet to call.
type audience []*entry

func (c *Context) audience(event string) audience {
	found, ok := c.tree().topics.Load(event)
	if !ok {
		return nil
	}
	entries, copied := found.(*topic).chain(c.scope)
	if copied {
		slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.order, b.order) })
	}
	return entries
}

// next returns the listener to call, or nil, and those after it.
func (a audience) next() (*listener, audience) {
	for i, e := range a {
		l := e.value.(*listener)
		if !l.once {
			return l, a[i+1:]
		}
		if !l.spent.Swap(true) {
			l.effect.Dispose()
			return l, a[i+1:]
		}
	}
	return nil, nil
}

// askInTurn stops at the first listener that answers or fails.
func (a audience) askInTurn(ask func(fn any) (answered bool, _ error)) (err error) {
	defer Recover(&err)
	for l, rest := a.next(); l != nil; l, rest = rest.next() {
		if answered, err := ask(l.fn); answered || err != nil {
			return err
		}
	}
	return nil
}

// tellInTurn logs each failure under the plugin that listens.
func (a audience) tellInTurn(tell func(fn any) error) {
	for l, rest := a.next(); l != nil; l, rest = rest.next() {
		l.effect.run.instance.report(l.effect.label, attempt(func() error { return tell(l.fn) }))
	}
}

func (a audience) tellAtOnce(tell func(fn any) error) error {
	errs := make([]error, len(a))
	var running sync.WaitGroup
	for l, rest := a.next(); l != nil; l, rest = rest.next() {
		fn, err := l.fn, &errs[len(a)-len(rest)-1]
		running.Go(func() {
			ReserveStack()
			*err = attempt(func() error { return tell(fn) })
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
