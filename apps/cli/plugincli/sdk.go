package plugincli

import (
	"errors"
	"strings"

	"github.com/dsh-go/dsh"
	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
)

// sdkDir is where a Go or Rust project keeps its copy of the SDK.
const sdkDir = "dsh-sdk"

// sdkFiles returns the files that dsh owns in a project of one language, by path.
type sdkFiles func(apps.Launcher) (map[string][]byte, error)

func goSDK(apps.Launcher) (map[string][]byte, error) {
	files := map[string][]byte{sdkDir + "/go.mod": []byte("module github.com/dsh-go/dsh\n\ngo 1.26\n")}
	return files, eachFile(dsh.GoSDK, ".", func(path string, data []byte) {
		if !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "testdata/") {
			files[sdkDir+"/"+path] = data
		}
	})
}

// rustSDK has the types of this very dsh, which may have methods of its own.
func rustSDK(launcher apps.Launcher) (map[string][]byte, error) {
	license, err := dsh.GoSDK.ReadFile("LICENSE")
	files := map[string][]byte{sdkDir + "/LICENSE": license, sdkDir + "/src/api/mod.rs": []byte(launcher.API().Rust())}
	return files, errors.Join(err, eachFile(dsh.RustSDK, "plugins-src/rust-sdk", func(path string, data []byte) {
		files[sdkDir+"/"+path] = data
	}))
}

// typeScriptSDK is only types, since dsh supplies what a script imports.
func typeScriptSDK(launcher apps.Launcher) (map[string][]byte, error) {
	api := launcher.API().TypeScript()
	return map[string][]byte{"dsh.d.ts": []byte(jsplugin.Declarations), "dsh-api.d.ts": []byte(api)}, nil
}
