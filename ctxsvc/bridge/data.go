package bridge

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func dataAPI() family {
	oneAtATime := &limiter{width: 1}
	return family{
		bindings: []wasm.Binding{
			bindData(oneAtATime, wire.ReadData, readData),
			bindData(oneAtATime, wire.ListData, listData),
			bindData(oneAtATime, wire.StatData, statData),
			bindData(oneAtATime, wire.WriteData, writeData),
			bindData(oneAtATime, wire.WriteDataAt, writeDataAt),
			bindData(oneAtATime, wire.MakeDataDir, makeDataDir),
			bindData(oneAtATime, wire.ChmodData, chmodData),
			bindData(oneAtATime, wire.AppendData, appendData),
			bindData(oneAtATime, wire.RemoveData, removeData),
		},
		grants: []GrantKind{{
			Syntax: "data:MIB", Code: "MAY_KEEP_DATA",
			May:   "keep up to %s MiB of files in a private directory",
			check: checkCount,
		}},
	}
}

// bindData exposes a method of the guest's private directory.
func bindData[Request, Reply any](
	l *limiter, method abi.Method[Request, Reply], serve func(context.Context, plugindata.Dir, Request) (Reply, error),
) wasm.Binding {
	return bindLimited(l, method, func(ctx context.Context, guest wasm.Caller, request Request) (none Reply, _ error) {
		quotas := countsOf(guest, "data")
		if quotas == nil {
			return none, needsGrant(string(method), "data:10")
		}
		reply, err := serve(ctx, plugindata.DirOf(guest.Context, guest.Module, int64(slices.Min(quotas))<<20), request)
		return reply, withErrnoName(err)
	})
}

func readData(_ context.Context, dir plugindata.Dir, path string) ([]byte, error) {
	file, err := dir.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBody(file, path)
}

func listData(_ context.Context, dir plugindata.Dir, path string) ([]wire.DirEntry, error) {
	return dir.List(path)
}

func statData(_ context.Context, dir plugindata.Dir, path string) (wire.FileInfo, error) {
	return dir.Stat(path)
}

func writeData(ctx context.Context, dir plugindata.Dir, file wire.File) (abi.None, error) {
	return abi.None{}, dir.Write(ctx, file)
}

func appendData(ctx context.Context, dir plugindata.Dir, file wire.File) (abi.None, error) {
	return abi.None{}, dir.Append(ctx, file)
}

func writeDataAt(ctx context.Context, dir plugindata.Dir, part wire.FilePart) (none abi.None, _ error) {
	if err := checkOffset(part.Offset); err != nil {
		return none, err
	}
	return none, dir.WriteAt(ctx, part)
}

func makeDataDir(ctx context.Context, dir plugindata.Dir, made wire.FileMode) (int, error) {
	return dir.MakeDir(ctx, made.Path, made.Mode)
}

func chmodData(ctx context.Context, dir plugindata.Dir, file wire.FileMode) (abi.None, error) {
	return abi.None{}, dir.Chmod(ctx, file.Path, file.Mode)
}

func removeData(ctx context.Context, dir plugindata.Dir, path string) (abi.None, error) {
	return abi.None{}, dir.Remove(ctx, path)
}
