package js

import "github.com/dop251/goja"

// awaitTracker shows a prelude the flow of control through await and then.
// It calls the prelude's functions directly, since a [goja.Callable] would run the
// queued promise jobs from inside one of them.
type awaitTracker struct{ woke, suspend, resume, exit native }

// trackAwaits is the prelude's host.trackAwaits({woke, suspend, resume, exit}).
// woke is called before an asynchronous call is settled. suspend is called when code
// begins to wait for a promise, resume gets its result before that code goes on, and
// exit follows.
func (vm *VM) trackAwaits(call goja.FunctionCall) goja.Value {
	hooks := call.Argument(0).ToObject(vm.runtime)
	hook := func(name string) native { return hooks.Get(name).Export().(native) }
	vm.awaits = &awaitTracker{hook("woke"), hook("suspend"), hook("resume"), hook("exit")}
	vm.runtime.SetAsyncContextTracker(vm.awaits)
	return goja.Undefined()
}

func withArguments(arguments ...goja.Value) goja.FunctionCall {
	return goja.FunctionCall{This: goja.Undefined(), Arguments: arguments}
}

// Grab implements [goja.AsyncContextTracker].
func (t *awaitTracker) Grab() any { return t.suspend(withArguments()) }

// Resumed implements [goja.AsyncContextTracker].
func (t *awaitTracker) Resumed(grabbed any) {
	if wait, ok := grabbed.(goja.Value); ok { // A wait from before the tracking began has none.
		t.resume(withArguments(wait))
	}
}

// Exited implements [goja.AsyncContextTracker].
func (t *awaitTracker) Exited() { t.exit(withArguments()) }
