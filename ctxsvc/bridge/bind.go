package bridge

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Each of these gives one kind of descriptor its handler. The rest comes from the declaration in package wire.

func bind[Request, Reply any](
	method abi.Method[Request, Reply], serve func(context.Context, wasm.Caller, Request) (Reply, error),
) wasm.Binding {
	return asDeclared(wasm.Bind(method, wasm.Access{}, serve))
}

func bindStream[Request, Item, Reply any](
	method abi.Stream[Request, Item, Reply],
	serve func(context.Context, wasm.Caller, Request, func(Item)) (Reply, error),
) wasm.Binding {
	return asDeclared(wasm.BindStream(method, wasm.Access{}, serve))
}

func bindPaced[Request, Item, Reply any](
	method abi.Paced[Request, Item, Reply],
	serve func(context.Context, wasm.Caller, Request, func(Item) error) (Reply, error),
) wasm.Binding {
	return asDeclared(wasm.BindPaced(method, wasm.Access{}, serve))
}

func bindHook[Spec, Request, Reply any](
	hook abi.Hook[Spec, Request, Reply],
	register func(wasm.Caller, Spec, func(context.Context, Request) (Reply, error)) error,
) wasm.Binding {
	return asDeclared(wasm.BindHook(hook, wasm.Access{}, register))
}

func bindStreamHook[Spec, Request, Item, Reply any](
	hook abi.StreamHook[Spec, Request, Item, Reply],
	register func(wasm.Caller, Spec, func(context.Context, Request, io.Writer) (Reply, error)) error,
) wasm.Binding {
	return asDeclared(wasm.BindStreamHook(hook, wasm.Access{}, register))
}

// declaration is what the comment of a descriptor says.
type declaration struct {
	goName, service, grant, checks, doc string
}

func asDeclared(binding wasm.Binding) wasm.Binding {
	d := declared(binding.Name)
	if d.goName == "" { // It must not be served without its grant.
		panic(binding.Name + " is not in declared.go: run go generate ./ctxsvc/bridge")
	}
	binding.Access = wasm.Access{Service: d.service, Grant: d.grant}
	binding.About = wasm.About{Doc: d.doc, GoName: "wire." + d.goName, Checks: d.checks}
	return binding
}
